"""All that a map holds, and how a frame changes it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.mapping.clearing import Viewpoint, clear
from depthsight.mapping.observation import Observation
from depthsight.mapping.parts import Parts
from depthsight.mapping.sparse import LIMIT
from depthsight.mapping.voxels import Voxels, fuse

_CLEARING_REACH = 1.1  # times the reach, so that noise at its end is cleared too


@dataclass(eq=False)
class Fusion:
    """A map's state.

    Attributes:
        class_names, world, origin: those of the first frame. `origin` is its cell in the world;
            places count from there, so that float32 is enough however large the poses' numbers.
        up: the sum of the frames'.
        skipped: how many scenes could not be used, for each reason.
        names: that a vocabulary gave, by the things' ids.
        inputs: keys of the frames that commands have fused, so that none is fused twice.
    """

    voxel: float
    reach: float
    class_names: tuple[str, ...] = ()
    world: str | None = None
    origin: Array = field(default_factory=lambda: np.zeros(3, np.int64))
    up: Array = field(default_factory=lambda: np.zeros(3))
    frames: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    voxels: Voxels = field(default_factory=lambda: Voxels(0))
    parts: Parts = field(default_factory=Parts)
    names: dict[int, str] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)

    def add(self, seen: Observation) -> None:
        """Take in a frame. One that is refused changes nothing."""
        if self.frames == 0:
            self.class_names, self.world, self.origin = seen.class_names, seen.world, seen.corner
            self.voxels = Voxels(len(seen.class_names) - 1)
        self._check(seen)
        self.frames += 1
        self.world, self.up = self.world or seen.world, self.up + seen.up
        cells = seen.cells + (seen.corner - self.origin).astype(np.int32)[:, None]
        rows = self.voxels.claim(cells)
        records = self.voxels.records(rows)
        self.parts.vote(records, seen)
        classes = fuse(records, self.voxels.classes(rows), seen, cells, self.frames)
        self.voxels.write(rows, records, classes)
        self.parts.lose(clear(self.voxels, self.viewpoint(seen), rows, self.frames))

    def viewpoint(self, seen: Observation) -> Viewpoint:
        """Where that frame's camera stands in this map."""
        eye = seen.sight.pose[:3, 3] / self.voxel - self.origin
        return Viewpoint(seen.sight, eye, self.voxel, _CLEARING_REACH * self.reach)

    def _check(self, seen: Observation) -> None:
        if seen.class_names != self.class_names:
            raise InputError(
                f"{seen.name}: its {len(seen.class_names) - 1} classes are not the map's "
                f"{len(self.class_names) - 1}; use a model with the same classes, or a new map."
            )
        if self.world and seen.world and self.world != seen.world:
            raise InputError(
                f"{seen.name}: its pose is in {seen.world}, and the map is in {self.world}; give "
                f"{self.world} as the world, or start a new map."
            )
        distance = np.abs(seen.corner.astype(float) - self.origin).max()
        if distance + np.abs(seen.cells).max(initial=0) >= LIMIT:
            raise InputError(
                f"{seen.name}: its pose lies {distance * self.voxel:.0f} m from the map's first, "
                f"past the limit of {LIMIT * self.voxel:.0f} m; check that poses are in metres."
            )
