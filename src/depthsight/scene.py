"""The values that come out: the floor, objects, and the scene that holds them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import height_map

__all__ = ["Floor", "Scene", "SceneObject"]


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
class Scene:
    """What a model saw in a frame. `confidence`, `height` and `objects` are computed when read.

    Attributes:
        frame: the input.
        labels: (H, W) uint8 class ids, never 0.
        class_names: `class_names[id]` names a class; entry 0 is "void".
        floor: the floor, or the fact that it is not seen.
        windows: (N, 3) centre x, centre y and side of the windows that a `paper*` model used.
    """

    frame: Frame
    labels: Array = field(repr=False)
    class_names: tuple[str, ...] = field(repr=False)
    floor: Floor
    _confidence: Callable[[], Array] = field(repr=False)
    _objects: Callable[["Scene"], list[SceneObject]] = field(repr=False)
    windows: Array | None = field(default=None, repr=False)

    @cached_property
    def confidence(self) -> Array:
        """(H, W) float32, the probability of the most likely class."""
        return self._confidence()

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
        return self._objects(self)
