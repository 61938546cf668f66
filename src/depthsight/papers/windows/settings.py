"""The choices that tell the `paper*` models apart. A card stores them as its preprocessing."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

HeightSource: TypeAlias = Literal["floor", "clusters", "none"]
Smoothing: TypeAlias = Literal["none", "svm", "crf"]

GRAPH = "network.onnx"
MAPS = 8
"""Red, green, blue, four orientations of depth, and height."""
HOD = slice(3, 7)
HEIGHT = 7
INPUT_SIDE = 64
OUTPUT_SIDE = 16


@dataclass(frozen=True)
class WindowSettings:
    """How a frame becomes windows, and their outputs a prediction.

    Attributes:
        depth_normalised: a window's side falls with its depth.
        height: from the floor fit, from ten clusters of normals as published, or not at all.
        scales: each window is cut once at each of these multiples of its side.
        smoothing: over superpixels, by a linear SVM or by a CRF.
        mean, deviation: of each map over the training frames.
    """

    depth_normalised: bool = True
    height: HeightSource = "floor"
    scales: tuple[int, ...] = (1,)
    smoothing: Smoothing = "none"
    mean: tuple[float, ...] = (0.0,) * MAPS
    deviation: tuple[float, ...] = (1.0,) * MAPS
