"""What each kind of model needs to know to run. A card stores one as its `preprocessing`."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

HeightSource: TypeAlias = Literal["floor", "clusters", "none"]

MAPS = 8
"""A window has red, green, blue, four orientations of depth, and height."""


@dataclass(frozen=True)
class HeadShape:
    """The choices in a token model's head.

    Attributes:
        widths: channels at 1, 2 and 4 times the grid of patches.
        cues: which cues it reads; the others are for showing what each adds.
        joint: its first layer reads colour and geometry together, not in two halves.
        edge_passes: of `FollowEdges` over its scores, outside training.
    """

    widths: tuple[int, int, int] = (192, 80, 48)
    cues: Literal["all", "no height", "colour"] = "all"
    joint: bool = True
    edge_passes: int = 0


@dataclass(frozen=True)
class NetShape:
    """A token model's size.

    Attributes:
        tokens: about how many patches a frame is cut into.
        taps: the blocks, counted from 1, whose outputs the head reads. Later ones are not run.
    """

    tokens: int
    taps: tuple[int, ...]
    head: HeadShape = field(default_factory=HeadShape)


@dataclass(frozen=True)
class WindowSettings:
    """The choices that tell the `paper*` models apart.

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
    smoothing: Literal["none", "svm", "crf"] = "none"
    mean: tuple[float, ...] = (0.0,) * MAPS
    deviation: tuple[float, ...] = (1.0,) * MAPS


@dataclass(frozen=True)
class CropInputs:
    """What the object network reads: "rgbd" or "rgb", the crop's side, and depth's step."""

    inputs: str
    side: int
    metres_a_level: float


Preprocessing: TypeAlias = NetShape | WindowSettings | CropInputs
KINDS: dict[str, type[Preprocessing]] = {
    "tokens": NetShape,
    "windows": WindowSettings,
    "objects": CropInputs,
}
