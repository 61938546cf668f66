"""The values that come out: the floor, objects, and the scene that holds them."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.boxes import OrientedBox, tight_box
from depthsight.geometry.crop import DepthCrop
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import height_map

__all__ = [
    "Change",
    "Features",
    "Floor",
    "ObjectFinder",
    "Scene",
    "SceneObject",
    "id_map",
    "softmax",
]

PEOPLE = frozenset({"person", "people", "human"})
"""The class names that mean a person."""

T = TypeVar("T")


class _when_read(cached_property[T]):
    """Before Python 3.12, `cached_property` has one lock for all scenes, so threads took turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()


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
        id: from a tracker or a map.
        rests_on: "floor", or the index of an object in the same list.
        height_above_support: from the surface that it is seen to stand on to its top.
        is_support: it is a table, shelf, cart or tray that goods stand on, and so not stock.
        crop: its part of the depth, from which `points` and `tight_box` are computed.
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
    id: int | None = None
    rests_on: Literal["floor"] | int | None = None
    height_above_support: float | None = field(default=None, repr=False)
    is_support: bool = field(default=False, repr=False)
    crop: DepthCrop | None = field(default=None, repr=False)

    @_when_read
    def mask(self) -> Array:
        """(H, W) bool, the object's pixels."""
        x0, y0, x1, y1 = self.box
        mask = np.zeros(self.frame_shape, bool)
        mask[y0:y1, x0:x1] = self.box_mask
        return mask

    @_when_read
    def points(self) -> Array | None:
        """(N, 3) float32 in the camera's frame, without the background at the mask's edges."""
        return None if self.crop is None else self.crop.points(self.box_mask)

    @_when_read
    def tight_box(self) -> OrientedBox | None:
        """The box around `points`, turned freely. It is the upright one if that is as tight."""
        if self.crop is None or self.points is None:
            return None
        return tight_box(self.points, self.crop.upright, self.crop.noise)


@dataclass(frozen=True, eq=False)
class Change:
    """A thing that was put down or taken away before a standing camera.

    Attributes:
        thing: as it is now if it was put, and as it was last seen if it was taken.
    """

    kind: Literal["put", "taken"]
    thing: SceneObject


@dataclass(frozen=True, eq=False)
class Features:
    """What a token model's head read, kept for the networks that run later.

    On CUDA the two are tensors, which stay on the device until the scene is pickled or copied.

    Attributes:
        tokens: (rows, columns, width), the encoder's.
        cues: (len(CUES), 8 * rows, 8 * columns) float32, as `model.inputs.cues` gives them.
        quarter_turns: of `np.rot90`, from the frame's picture to the one that these describe.
    """

    tokens: Array
    cues: Array
    quarter_turns: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        parts: tuple[Any, ...] = self.tokens, self.cues
        arrays = [x if isinstance(x, np.ndarray) else x.cpu().numpy() for x in parts]
        return Features, (*arrays, self.quarter_turns)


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
        features: of a token model, if it ran on this frame.
        windows: (N, 3) centre x, centre y and side of the windows that a `paper*` model used.
        is_fresh: the model ran on this frame. Otherwise a tracker carried its results here.
        changes: what a tracker found to be put or taken. Each is told once, when it has settled.
    """

    frame: Frame
    labels: Array = field(repr=False)
    class_names: tuple[str, ...] = field(repr=False)
    floor: Floor
    scores: Array = field(repr=False)
    finder: ObjectFinder = field(repr=False)
    features: Features | None = field(default=None, repr=False)
    windows: Array | None = field(default=None, repr=False)
    is_fresh: bool = field(default=True, repr=False)
    changes: tuple[Change, ...] = field(default=(), repr=False)

    @_when_read
    def probabilities(self) -> Array:
        """(h, w, classes) float32 on a coarse grid that covers the picture; id 1 comes first."""
        return softmax(self.scores)

    @_when_read
    def confidence(self) -> Array:
        """(H, W) float32, the probability of the most likely class."""
        return cv2.resize(_best(self.probabilities), self.frame.size)

    @_when_read
    def height(self) -> Array | None:
        """(H, W) float32 metres above the floor, NaN in holes; None if the floor is not known."""
        frame, floor = self.frame, self.floor
        if frame.depth is None or frame.camera is None:
            return None
        if floor.up is None or floor.camera_height is None:
            return None
        return height_map(frame.depth, frame.camera, floor.up, floor.camera_height)

    @_when_read
    def objects(self) -> list[SceneObject]:
        """The separate things in the scene."""
        return self.finder.find(self)

    @_when_read
    def instances(self) -> Array:
        """(H, W) uint16: 0, or 1 + the index into `objects`."""
        return id_map(self.objects, self.labels.shape)

    def with_objects(self, objects: Sequence[SceneObject]) -> "Scene":
        """This scene with other objects, such as those that a gallery has named."""
        return replace(self, finder=_GivenObjects(tuple(objects)))

    def keeping(self, flags: Sequence[bool] | Array) -> "Scene":
        """This scene with only the flagged objects. What rests on another gets its new index."""
        if len(flags) != len(self.objects):
            raise InputError(
                f"Got {len(flags)} flags for {len(self.objects)} objects; give one for each."
            )
        kept = np.flatnonzero(flags).tolist()
        moved: dict[str | int | None, Literal["floor"] | int] = {"floor": "floor"}
        moved.update({old: new for new, old in enumerate(kept)})
        things = (self.objects[index] for index in kept)
        return self.with_objects([replace(t, rests_on=moved.get(t.rests_on)) for t in things])


@dataclass(frozen=True, eq=False)
class _GivenObjects:
    objects: tuple[SceneObject, ...]

    def find(self, scene: Scene) -> list[SceneObject]:
        return list(self.objects)


def id_map(objects: Sequence[SceneObject], shape: tuple[int, ...]) -> Array:
    """(H, W) uint16: 0, or 1 + the index into `objects`."""
    ids = np.zeros(shape, np.uint16)
    for number, thing in enumerate(objects, 1):
        x0, y0, x1, y1 = thing.box
        np.copyto(ids[y0:y1, x0:x1], number, where=thing.box_mask)
    return ids


def softmax(scores: Array) -> Array:
    """(h, w, classes) scores as probabilities, none of them a slow denormal number."""
    odds: Array = np.subtract(scores, _best(scores), dtype=np.float32, order="C")
    flat = odds.reshape(len(odds), -1)
    cv2.exp(flat.clip(-60, 0, out=flat), flat)  # several times as quick as NumPy's
    odds *= 1 / np.einsum("hwc->hw", odds)[..., None]
    return odds


def _best(values: Array) -> Array:
    """Along a short last axis, `argmax` is several times as quick as `max`."""
    return np.take_along_axis(values, values.argmax(2)[..., None], 2)
