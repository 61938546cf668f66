"""A map's voxels as they are now, in a fixed order, for the questions that are asked of it."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from depthsight.frame import Array
from depthsight.geometry.boxes import level_axes
from depthsight.mapping.ground import Ground
from depthsight.mapping.observation import dot, lies_on_floor, turned
from depthsight.mapping.sparse import LIMIT
from depthsight.mapping.voxels import CERTAIN, UNIT, Voxels, vectors

BATCH = 1 << 16
"""Voxels at a time, where each needs all its classes in float32."""

_SNAP = math.cos(math.radians(3))  # a world whose axis is so near to up was meant to be level
_ENOUGH_VIEWS = 3
_WITHIN = 1.25  # voxels: one away from a surface, and between that surface's points
_AROUND = np.array([step for step in product((0, -1, 1), repeat=3) if any(step)], np.int32)


class Surfaces:
    """Valid until the map changes. An index here counts the voxels in the order of `rows`.

    Attributes:
        origin: (3,) the map's, in the world.
    """

    def __init__(
        self, voxels: Voxels, voxel: float, origin: Array, up: Array, class_names: tuple[str, ...]
    ) -> None:
        self.voxels, self.voxel, self.origin, self.class_names = voxels, voxel, origin, class_names
        self.rows = voxels.grid.rows()
        self.records = voxels.records(self.rows)
        self._up = up

    @cached_property
    def level(self) -> Array:
        """Rows x, y and up in the world. They are its own axes if its z is up."""
        up = self._up / np.linalg.norm(self._up) if self._up.any() else np.array([0.0, 0, 1])
        axis = np.abs(up).argmax()
        return level_axes(np.eye(3)[axis] * np.sign(up[axis]) if abs(up[axis]) > _SNAP else up)

    @cached_property
    def level_points(self) -> Array:
        """(3, N) float32 metres from the origin, along the axes of `level`."""
        return turned((self.level * self.voxel).astype(np.float32), vectors(self.records, "place"))

    @cached_property
    def upward(self) -> Array:
        """(N,) the part of each normal that points up."""
        up = (self.level[2:] / UNIT).astype(np.float32)
        return np.asarray(turned(up, vectors(self.records, "normal"))[0])

    @cached_property
    def is_floor(self) -> Array:
        """(N,) whether the frames measured each voxel on their own floor."""
        return lies_on_floor(self.records["height"], self.upward, self.records["nearest"])

    @cached_property
    def least_views(self) -> float:
        """How often a thing or an obstacle has to show. A map of few frames cannot ask for much."""
        views = self.records["views"].astype(float)
        return min(_ENOUGH_VIEWS, float((views * views).sum() / max(views.sum(), 1e-9)) / 2)

    @cached_property
    def ground(self) -> Ground:
        """The floor's height everywhere."""
        floor = np.flatnonzero(self.is_floor)
        return Ground.fit(self.level_points[:, floor], self.records["sharpness"][floor])

    def world_points(self, members: Array | slice) -> Array:
        """(N, 3) float64."""
        return np.asarray(self.records["place"][members].astype(float) * self.voxel + self.origin)

    def chances(self, members: Array, classes: Array) -> Array:
        """(N,) the probability of the classes that are flagged, by id."""
        parts = (self.voxels.classes(self.rows[members[at]]) for at in batches(len(members)))
        sums = [part[:, classes[1:]].sum(1, dtype=np.float32) for part in parts]
        return np.concatenate([np.zeros(0), *sums]) / CERTAIN

    def mean_classes(self, members: Array, groups: Array) -> Array:
        """(groups, classes) probabilities, in which a voxel counts by its views."""
        sums = np.zeros((groups.max() + 1, len(self.class_names) - 1))
        for at in batches(len(members)):
            views = self.records["views"][members[at]]
            shares = csr_array(
                (views, (groups[at], np.arange(len(views)))), (len(sums), len(views))
            )
            sums += shares @ self.voxels.classes(self.rows[members[at]]).astype(np.float32)
        return np.asarray(sums / np.maximum(sums.sum(1, keepdims=True), 1e-9))

    @cached_property
    def index_of_row(self) -> Array:
        """-1 for row 0."""
        table = np.full(self.rows.max(initial=0) + 1, -1, np.int32)
        table[self.rows] = np.arange(len(self.rows))
        return table

    def values_at(self, values: Array, points: Array) -> Array:
        """For (N, 3) world points, the value of the voxel there or of the nearest one, or 0."""
        rows = self._rows_at(points)
        found, some = np.zeros(len(rows), values.dtype), rows != 0
        found[some] = values.take(self.index_of_row.take(rows[some]))
        return found

    def _rows_at(self, points: Array) -> Array:
        places = (points - self.origin).T / self.voxel
        places = np.nan_to_num(places, nan=2 * LIMIT).clip(-2 * LIMIT, 2 * LIMIT)
        cells = np.floor(places, order="C").astype(np.int32)
        rows = self.voxels.grid.get(cells)
        empty = np.flatnonzero(rows == 0)
        places, cells, least = places[:, empty], cells[:, empty], np.full(len(empty), _WITHIN**2)
        for step in _AROUND:
            near = self.voxels.grid.get(cells + step[:, None])
            some = np.flatnonzero(near != 0)
            apart = self.voxels.field("place", near[some]).T - places[:, some]
            squares = dot(apart, apart)
            nearer = some[squares < least[some]]
            least[some] = np.minimum(least[some], squares)
            rows[empty[nearer]] = near[nearer]
        return rows


def batches(count: int) -> Iterator[slice]:
    """Slices of at most BATCH, which cover `count`."""
    return (slice(start, start + BATCH) for start in range(0, count, BATCH))
