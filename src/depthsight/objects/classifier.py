"""Runs a trained 32x32 object network, and prepares its input for training and inference alike."""

from pathlib import Path

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.model.card import Card
from depthsight.model.folder import find_model, read_tensors
from depthsight.model.openvino.runtime import compile_graph
from depthsight.model.preprocessing import CropInputs

SIDE = 32
GRAPH = "graph.onnx"
CHANNELS = {"rgbd": 4, "rgb": 3}
METRES_A_LEVEL = 0.002
_BATCH = 256


def encode_view(frame: Frame, mask: Array | None = None) -> Array:
    """(4, 32, 32) uint8 red, green, blue and depth of a crop, or of the box around `mask`.

    Depth is 128 at the median of the crop's middle, one level for 2 mm from there, and 0 in holes.
    """
    window = _box(frame, mask) if mask is not None else np.s_[:, :]
    view = np.zeros((4, SIDE, SIDE), np.uint8)
    view[:3] = _shrink(frame.rgb[window]).transpose(2, 0, 1)
    if frame.depth is not None and frame.depth[window].any():
        view[3] = np.rint(_shrink(_depth_levels(frame.depth[window])))
    return view


def _box(frame: Frame, mask: Array) -> tuple[slice, slice]:
    if np.shape(mask) != frame.rgb.shape[:2] or not np.any(mask):
        raise InputError(
            f"{frame.name}: the mask is empty or not of shape {frame.rgb.shape[:2]}; "
            "give one that marks the object in this picture."
        )
    x, y, width, height = cv2.boundingRect((np.asarray(mask) != 0).astype(np.uint8))
    return np.s_[y : y + height, x : x + width]


def _shrink(image: Array) -> Array:
    return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _depth_levels(depth: Array) -> Array:
    top, left = depth.shape[0] // 4, depth.shape[1] // 4
    middle = depth[top : depth.shape[0] - top, left : depth.shape[1] - left]
    known = middle if middle.any() else depth
    levels = 128 + (depth - np.median(known[known > 0])) / METRES_A_LEVEL
    return np.clip(levels, 1, 255) * (depth > 0)


class ObjectClassifier:
    """A model folder that `depthsight objects train` wrote.

    Attributes:
        names: of the network's outputs, in order.
        channels: 4 with depth, 3 without.
    """

    def __init__(self, model: str | Path, *, threads: int | None = None) -> None:
        self.folder = find_model(model)
        self.card = Card.read(self.folder)
        remedy = "it is not an object network, so name a folder that `objects train` wrote"
        self.inputs = self.card.needs(CropInputs, remedy).inputs
        self.names = self.card.class_names[1:]
        self.channels = CHANNELS[self.inputs]
        self.tensors = read_tensors(self.folder)
        shapes = {"views": (-1, self.channels, SIDE, SIDE)}
        self._network = compile_graph(
            self.folder / GRAPH, lambda: self.tensors, shapes, threads=threads
        )

    def probabilities(self, views: Array) -> Array:
        """(N, classes) float32 for (N, 4, 32, 32) views from `encode_view`."""
        batches = (views[i : i + _BATCH, : self.channels] for i in range(0, len(views), _BATCH))
        logits = np.concatenate([self._network(b.astype(np.float32))[0] for b in batches])
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def classify(
        self, frame: Frame, mask: Array | None = None, top: int = 5
    ) -> list[tuple[str, float]]:
        """The likeliest names, with probabilities, for a crop or for the box around `mask`."""
        if self.channels == 4 and frame.depth is None:
            raise InputError(
                f"{frame.name}: has no depth, which this network needs; give depth, "
                "or train with --inputs rgb."
            )
        (chances,) = self.probabilities(encode_view(frame, mask)[None])
        return [(self.names[i], float(chances[i])) for i in np.argsort(-chances)[:top]]
