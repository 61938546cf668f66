"""The map's voxels: running means of what the frames measured in each."""

import numpy as np

from depthsight.frame import Array
from depthsight.mapping.observation import Observation
from depthsight.mapping.sparse import SparseGrid, make_room

VOXEL = np.dtype(
    [
        (
            "place",
            "<f4",
            3,
        ),  # the mean point, in voxels from the map's origin; it stays in its cell
        ("sharpness", "<f4"),  # the weight of `place`: near views count more
        ("nearest", "<f4"),  # metres, the least depth that it was seen at
        ("height", "<f4"),  # as `Observation.heights`; NaN if no frame knew the floor
        ("belief", "<f4"),  # rises when it is seen, falls when it is seen through, and 0 ends it
        ("views", "<f4"),  # the weight of the classes
        ("found", "<f4"),  # the share of the views in which it belonged to an object
        ("lead", "<f4"),  # of its part's votes over those for all others
        ("part", "<i4"),  # see `parts`; 0 for none
        ("since", "<i4"),  # the first frame after which nothing spoke against it
        ("last", "<i4"),  # the last frame that saw it
        ("normal", "i1", 3),  # times UNIT
        ("toward", "i1", 3),  # the direction to the last camera that saw it, times UNIT
        ("colour", "u1", 3),
        ("spare", "u1", 3),  # 64 bytes are one cache line
    ]
)
UNIT = 127
CERTAIN = 65535
"""A probability of 1, as it is stored."""
FULL_BELIEF = 4

_MEMORY = 100  # views; older ones fade, so that a map that runs for days still learns
_SHORT_MEMORY = 8  # for whole numbers, which smaller steps would not move
_MOST_SHARPNESS = 20  # views from 1 m
_SHARPEST_DEPTH = 0.7  # metres; nearer, poses are the larger error
_INSIDE = 0.02  # of a voxel, between its mean point and its faces
_BYTES = np.dtype((np.void, VOXEL.itemsize))  # NumPy copies these far more quickly than fields


class Voxels:
    """A record and class probabilities for each voxel, by row. Row 0 is no voxel, and all zero."""

    def __init__(self, classes: int) -> None:
        self.grid = SparseGrid()
        self._records = np.zeros(1, _BYTES)
        self._classes = np.zeros((1, classes), np.uint16)
        self._rows = 1
        self._free: list[int] = []

    def __len__(self) -> int:
        return self._rows - 1 - len(self._free)

    def records(self, rows: Array) -> Array:
        """A copy, as VOXEL."""
        return self._records.take(rows).view(VOXEL)

    def field(self, name: str, rows: Array) -> Array:
        """A copy of one field."""
        return np.asarray(self._records.view(VOXEL)[name][rows])

    def classes(self, rows: Array) -> Array:
        """(N, classes) probabilities times CERTAIN; class id 1 comes first."""
        return self._classes.take(rows, 0)

    def write(self, rows: Array, records: Array, classes: Array | None = None) -> None:
        """Replace what these rows hold. A record's place must stay in its cell."""
        self._records.put(rows, records.view(_BYTES))
        if classes is not None:
            self._classes[rows] = classes

    def claim(self, cells: Array) -> Array:
        """The rows of distinct cells. A cell that had none gets a row of zeros."""
        rows = self.grid.get(cells)
        new = np.flatnonzero(rows == 0)
        kept = max(0, len(self._free) - len(new))
        reused, self._free[kept:] = np.array(self._free[kept:], np.int32), []
        first, self._rows = self._rows, self._rows + len(new) - len(reused)
        make_room(self._records, self._rows)
        make_room(self._classes, self._rows)
        rows[new] = np.concatenate([reused, np.arange(first, self._rows)])
        self.grid.put(cells.take(new, 1), rows[new])
        return rows

    def remove(self, rows: Array) -> None:
        """Forget these voxels."""
        self.grid.put(cells_of(self.field("place", rows)), 0)
        self.write(rows, np.zeros(1, VOXEL), np.zeros(1, np.uint16))
        self._free += rows.tolist()


def cells_of(places: Array) -> Array:
    """(3, N) int32 of (N, 3) places."""
    return np.floor(places.T, order="C").astype(np.int32)


def vectors(records: Array, name: str) -> Array:
    """(3, N) float32 of a field with three numbers."""
    return records[name].T.astype(np.float32, order="C")


def fuse(records: Array, classes: Array, seen: Observation, cells: Array, number: int) -> Array:
    """Take frame `number` into `records`, and return the new classes. `parts` does the votes."""
    is_new = records["belief"] == 0
    weight = np.maximum(seen.depths, _SHARPEST_DEPTH) ** -2
    sharpness = records["sharpness"] + weight
    rate = weight / sharpness
    corners = cells.astype(np.float32)
    offsets = (vectors(records, "place") - corners) * ~is_new
    offsets += rate * (seen.offsets - offsets)
    _put(records, "place", corners + offsets.clip(_INSIDE, 1 - _INSIDE))
    records["sharpness"] = np.minimum(sharpness, _MOST_SHARPNESS)
    records["nearest"] = np.where(is_new, seen.depths, np.minimum(records["nearest"], seen.depths))
    height = np.where(is_new, np.nan, records["height"])
    mean = height + rate * (seen.heights - height)
    records["height"] = np.where(mean == mean, mean, np.fmax(height, seen.heights))

    rate = np.maximum(rate, 1 / _SHORT_MEMORY)
    for name, value in (("normal", UNIT * seen.normals), ("colour", seen.colours)):
        old = vectors(records, name)
        _put(records, name, np.rint(old + rate * (value - old)))
    _put(records, "toward", np.rint(UNIT * seen.towards))
    records["belief"] = np.minimum(records["belief"] + 1, FULL_BELIEF)
    records["since"] = np.where(is_new, number, records["since"])
    records["last"] = number

    views = records["views"] + seen.trust
    rate = seen.trust / views
    records["views"] = np.minimum(views, _MEMORY)
    records["found"] += rate * ((seen.objects > 0) - records["found"])
    old = classes.astype(np.float32)
    change = seen.probabilities * np.float32(CERTAIN)
    change -= old
    change *= rate[:, None]
    change += old
    return np.rint(change, out=change).astype(np.uint16)


def _put(records: Array, name: str, values: Array) -> None:
    for axis, row in enumerate(values):  # several times quicker than three at a time
        records[name][:, axis] = row
