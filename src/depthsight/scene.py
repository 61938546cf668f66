"""The values that come out: the floor, objects, and the scene that holds them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import height_map

__all__ = ["Features", "Floor", "ObjectFinder", "Scene", "SceneObject", "softmax"]


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One separate thing in a scene. A measurement that is not known is None.

    Attributes:
        label: its class id, an index into `Scene.class_names`.
        confidence: of that class, from 0 to 1.
        box: x0, y0, x1, y1 in pixels; x1 and y1 lie just outside.
        box_mask: bool, the object's pixels inside `box`.
        frame_shape: height and width of the frame.
        position: the centre of its upright box, in the camera's frame.
        size: length, width and height of that box.
        up: the unit vector along which that box stands.
        yaw: radians about `up`, from the camera's right to the box's length.
        elevation: of its base above the floor.
        name: from a gallery.
    """

    label: int
    confidence: float
    box: tuple[int, int, int, int]
    box_mask: Array = field(repr=False)
    frame_shape: tuple[int, int] = field(repr=False)
    position: tuple[float, float, float] | None = None
    size: tuple[float, float, float] | None = None
    up: tuple[float, float, float] | None = field(default=None, repr=False)
    yaw: float | None = None
    elevation: float | None = None
    name: str | None = None

    @cached_property
    def mask(self) -> Array:
        """(H, W) bool, the object's pixels."""
        x0, y0, x1, y1 = self.box
        mask = np.zeros(self.frame_shape, bool)
        mask[y0:y1, x0:x1] = self.box_mask
        return mask


@dataclass(frozen=True, eq=False)
class Features:
    """What a token model's head read, kept for the networks that run later.

    Attributes:
        tokens: (rows, columns, width), the encoder's.
        cues: (len(CUES), 8 * rows, 8 * columns) float32, as `model.inputs.cues` gives them.
        quarter_turns: of `np.rot90`, from the frame's picture to the one that these describe.
    """

    tokens: Array
    cues: Array
    quarter_turns: int = 0


class ObjectFinder(Protocol):
    """Finds a scene's objects. It pickles, so that a scene does."""

    def find(self, scene: "Scene") -> list[SceneObject]:
        """The objects, the largest in the picture first. Their masks do not overlap."""
        ...


@dataclass(frozen=True, eq=False)
class Scene:
    """What a model saw in a frame. All that is not listed here is computed when first read.

    Attributes:
        frame: the input.
        labels: (H, W) uint8 class ids, never 0.
        class_names: `class_names[id]` names a class; entry 0 is "void".
        floor: the floor, or the fact that it is not seen.
        scores: the logarithms of `probabilities`, up to a constant a pixel.
        finder: what finds the objects.
        features: of a token model.
        windows: (N, 3) centre x, centre y and side of the windows that a `paper*` model used.
    """

    frame: Frame
    labels: Array = field(repr=False)
    class_names: tuple[str, ...] = field(repr=False)
    floor: Floor
    scores: Array = field(repr=False)
    finder: ObjectFinder = field(repr=False)
    features: Features | None = field(default=None, repr=False)
    windows: Array | None = field(default=None, repr=False)

    @cached_property
    def probabilities(self) -> Array:
        """(h, w, classes) float32 on a coarse grid that covers the picture; id 1 comes first."""
        return softmax(self.scores)

    @cached_property
    def confidence(self) -> Array:
        """(H, W) float32, the probability of the most likely class."""
        return cv2.resize(_best(self.probabilities), self.frame.size)

    @cached_property
    def height(self) -> Array | None:
        """(H, W) float32 metres above the floor, NaN in holes; None if the floor is not known."""
        frame, floor = self.frame, self.floor
        if frame.depth is None or frame.camera is None:
            return None
        if floor.up is None or floor.camera_height is None:
            return None
        return height_map(frame.depth, frame.camera, floor.up, floor.camera_height)

    @cached_property
    def objects(self) -> list[SceneObject]:
        """The separate things in the scene."""
        return self.finder.find(self)


def softmax(scores: Array) -> Array:
    """(h, w, classes) scores as probabilities, none of them a slow denormal number."""
    odds = np.exp(np.maximum(scores - _best(scores), -60))
    odds /= np.einsum("hwc->hw", odds)[..., None]
    return odds


def _best(values: Array) -> Array:
    """Along a short last axis, `argmax` is several times as quick as `max`."""
    return np.take_along_axis(values, values.argmax(2)[..., None], 2)
