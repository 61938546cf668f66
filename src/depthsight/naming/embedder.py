"""Describes small crops with the backbone of `fast`, as the hub has it.

The adapters of a segmentation model stay out, so a gallery means the same under every model.
"""

from functools import cached_property
from pathlib import Path

import numpy as np

from depthsight.frame import Array
from depthsight.model.backbone import PATCH, SMALL
from depthsight.model.openvino.runtime import Network, compile_graph
from depthsight.model.weights import for_grid, vit_weights

GRAPH = Path(__file__).with_name("embedder.onnx")
CROP = 112
GRID = CROP // PATCH
BLOCKS = 7, 11
"""Of the patches' tokens, which tell prints apart, and of the class token, which tells shapes."""


class Embedder:
    """Compiled on first use. `identity` changes whenever the embeddings would."""

    identity = f"{SMALL.name}@{SMALL.revision} {CROP} {BLOCKS}"

    def __init__(self, threads: int | None = None, backbone: str | Path | None = None) -> None:
        self.threads, self.backbone_folder = threads, backbone

    def embed(self, crops: Array) -> Array:
        """(N, 112, 112, 3) uint8 to (N, 65, 384) float32: the class token, then the patches."""
        rows = [self._network(np.ascontiguousarray(crop[None]))[0][0] for crop in crops]
        return np.array(rows, np.float32).reshape(len(crops), 1 + GRID**2, SMALL.width)

    @cached_property
    def _network(self) -> Network:
        return compile_graph(
            GRAPH,
            lambda: for_grid(vit_weights(SMALL, self.backbone_folder), (GRID, GRID)),
            {"picture": (1, CROP, CROP, 3)},
            threads=self.threads,
            cache_key=self.identity,
        )
