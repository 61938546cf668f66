"""One thing over time: samples of its surface, and a steady class and box."""

import math
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import OrientedBox
from depthsight.geometry.floor import Floor
from depthsight.geometry.motions import moved
from depthsight.mapping.tracking.carrying import moved_box, with_box
from depthsight.mapping.tracking.view import View
from depthsight.ros.poses import box_of
from depthsight.scene import SceneObject

SAMPLES = 96

# Evenly spread, with each shifted a little, as a fixed stride falls into columns.
_SPREAD = (np.arange(SAMPLES) + np.arange(SAMPLES) * (math.sqrt(5) - 1) / 2 % 1) / SAMPLES
_HISTORY = 7  # measurements, whose median is reported
_FADING = 0.85  # of the votes for a class, at each new one
_GROWN = 0.75  # of a sighting; if the last was smaller, more of the thing has come into view
_SAME_UP = math.cos(math.radians(15))


@dataclass(frozen=True, eq=False)
class Sighting:
    """An object as one frame shows it.

    Attributes:
        box: in the world.
        pixels: (SAMPLES,) flat indices into the view.
        points: (SAMPLES, 3) in the world.
        is_measured: which of those have depth.
        colours: (SAMPLES, 3) float32.
        area: square metres of its outline, seen from the camera.
        distance: its mean depth.
        is_lit: there was light enough to tell its colours.
    """

    label: int
    confidence: float
    box: OrientedBox | None
    pixels: Array
    points: Array
    is_measured: Array
    colours: Array
    area: float
    distance: float
    is_lit: bool

    @classmethod
    def from_object(cls, thing: SceneObject, view: View, pose: Array) -> "Sighting":
        """`view` is of the thing's frame, and `pose` is world_from_camera."""
        (height, width), mask = thing.frame_shape, thing.box_mask
        own = np.flatnonzero(mask)
        y, x = np.divmod(own[(_SPREAD * len(own)).astype(np.intp)], mask.shape[1])
        rows = (2 * (y + thing.box[1]) + 1) * view.size[1] // (2 * height)
        pixels = rows * view.size[0] + (2 * (x + thing.box[0]) + 1) * view.size[0] // (2 * width)
        points = view.points.reshape(-1, 3)[pixels]
        distance = float(points[:, 2].mean())
        in_view = len(own) * view.depth.size / (height * width)
        box = box_of(thing)
        return cls(
            thing.label,
            thing.confidence,
            box and moved_box(box, pose),
            pixels,
            moved(points, pose),
            view.depth.take(pixels) > 0,
            view.colour.reshape(-1, 3)[pixels].astype(np.float32),
            in_view * distance**2 / (view.camera.fx * view.camera.fy),
            distance,
            not view.is_dark,
        )


@dataclass(eq=False)
class Track:
    """What is known of one thing.

    Attributes:
        whole: its last sighting that nothing hid.
        id: None until it has been reported.
        missed: the model's runs in a row that did not find it.
        absent: the frames since then in which nothing hid it.
        is_moving: it had moved at its last sighting.
    """

    whole: Sighting
    id: int | None = None
    missed: int = 0
    absent: int = 0
    is_moving: bool = False
    _votes: dict[int, float] = field(default_factory=dict)
    _voters: float = 0.0
    _boxes: deque[OrientedBox] = field(default_factory=lambda: deque(maxlen=_HISTORY))
    _sizes: deque[Array] = field(default_factory=lambda: deque(maxlen=_HISTORY))

    @property
    def label(self) -> int:
        """The class with the most votes."""
        return max(self._votes, key=self._votes.__getitem__)

    def vote(self, sighting: Sighting, weight: float = 1.0) -> None:
        """Count the class that one frame gave it."""
        self._votes = {label: _FADING * votes for label, votes in self._votes.items()}
        earlier = self._votes.get(sighting.label, 0)
        self._votes[sighting.label] = earlier + weight * sighting.confidence
        self._voters = _FADING * self._voters + weight

    def measure(
        self, sighting: Sighting, *, is_cut: bool = False, is_changed: bool = False
    ) -> None:
        """Take in a sighting's box.

        Args:
            is_cut: a part of it is hidden, so it says nothing of the size.
            is_changed: some of its pixels are, so earlier places no longer count.
        """
        has_grown = is_changed and _GROWN * sighting.area > self.whole.area
        self.whole, box = sighting, sighting.box
        if box is None:
            return
        is_tilted = bool(self._boxes) and self._boxes[-1].axes[2] @ box.axes[2] < _SAME_UP
        if has_grown or is_tilted:
            self._sizes.clear()
        if is_changed or is_tilted:
            self._boxes.clear()
        self._boxes.append(box)
        if not (is_cut and self._sizes):
            self._sizes.append(box.size)

    def steadied(self, thing: SceneObject, camera_from_world: Array, floor: Floor) -> SceneObject:
        """The thing of one frame, with this track's id, class and box."""
        label = self.label
        thing = replace(
            thing, id=self.id, label=label, confidence=self._votes[label] / self._voters
        )
        if thing.size is None or not self._boxes:
            return thing
        size = _median(np.array(self._sizes))
        nearest = np.abs([box.size for box in self._boxes] - size).sum(1).argmin()
        centre = _median(np.array([box.centre for box in self._boxes]))
        box = OrientedBox(centre, self._boxes[nearest].axes, size)
        return with_box(thing, moved_box(box, camera_from_world), floor)


def _median(rows: Array) -> Array:
    ordered = np.sort(rows, 0)
    return np.asarray((ordered[len(rows) // 2] + ordered[(len(rows) - 1) // 2]) / 2)
