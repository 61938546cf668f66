"""The two networks of a token model, on OpenVINO."""

import threading
from collections.abc import Sequence

import numpy as np
from safetensors.numpy import load_file

from depthsight.frame import Array, Size
from depthsight.model.backbone import PATCH
from depthsight.model.cache import digest
from depthsight.model.inputs import Sight, cues
from depthsight.model.openvino.attention import HAS_INT8_SUMS
from depthsight.model.openvino.runtime import INT8_IS_NATIVE, Network, compile_graph
from depthsight.model.tokens import TokenEngine
from depthsight.model.weights import ENCODER_GRAPH, HEAD_GRAPH, ModelWeights, for_grid


class OpenVinoEngine(TokenEngine[Array]):
    """Compiles each network for a grid when it first meets one."""

    def __init__(self, weights: ModelWeights, threads: int | None, int8: bool) -> None:
        super().__init__(weights.shape.tokens)
        self.weights, self.threads, self.int8 = weights, threads, int8 and INT8_IS_NATIVE
        self._identity = digest(weights.identity(), weights.added_units)
        self._networks: dict[tuple[str, tuple[int, ...]], Network] = {}
        self._lock = threading.Lock()

    def encode(self, pictures: Array) -> tuple[Array, Array]:
        grid = pictures.shape[2] // PATCH, pictures.shape[1] // PATCH
        tokens, probe = self._network(ENCODER_GRAPH, grid, {"picture": pictures})(pictures)
        return tokens, probe

    def cues(self, sights: Sequence[Sight]) -> Array:
        maps = [cues(*sight) for sight in sights]
        return np.stack(maps) if len(maps) > 1 else maps[0][None]  # no copy

    def decode(self, tokens: Array, cues: Array) -> Array:
        grid = tokens.shape[2], tokens.shape[1]
        return self._network(HEAD_GRAPH, grid, {"tokens": tokens, "cues": cues})(tokens, cues)[0]

    def as_array(self, values: Array) -> Array:
        return values

    def _network(self, graph: str, grid: Size, inputs: dict[str, Array]) -> Network:
        def weights() -> dict[str, Array]:
            ranges = load_file(further) if further else {}
            if not HAS_INT8_SUMS:
                ranges = {name: x for name, x in ranges.items() if not name.endswith(".reaches")}
            if graph == HEAD_GRAPH:
                return self.weights.head() | ranges
            return for_grid(self.weights.encoder(int8=self.int8), grid) | ranges

        further = self.weights.further_ranges.get(graph) if self.int8 else None
        shapes = {name: value.shape for name, value in inputs.items()}
        key = graph, next(iter(shapes.values()))
        with self._lock:
            if key not in self._networks:
                self._networks[key] = compile_graph(
                    self.weights.folder / graph,
                    weights,
                    shapes,
                    threads=self.threads,
                    cache_key=digest(self._identity, self.int8, further, HAS_INT8_SUMS),
                )
            return self._networks[key]
