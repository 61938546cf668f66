"""Each voxel's class, from its own views, its neighbours' and those of the thing it belongs to."""

from collections.abc import Sequence

import numpy as np

from depthsight.frame import Array
from depthsight.mapping.surfaces import Surfaces, batches
from depthsight.mapping.things import Thing
from depthsight.mapping.voxels import CERTAIN, cells_of
from depthsight.objects.class_names import classes_among
from depthsight.scene import PEOPLE

_SIDES = np.vstack([np.eye(3), -np.eye(3)]).astype(np.int32)[..., None]
_NEIGHBOUR = 0.4  # the weight of each one's views, against 1 for a voxel's own
_THING = 0.4  # the weight of the thing's classes, against 1 for the voxel's
_FLOORING = frozenset({"floor", "ground", "floormat", "mat", "rug", "carpet"})
_ON_FLOOR = 4  # times the odds of those classes, for a voxel that is measured on the floor


def label_voxels(surfaces: Surfaces, things: Sequence[Thing]) -> Array:
    """(N,) uint8 class ids from 1."""
    voxels, records = surfaces.voxels, surfaces.records
    owners = np.zeros(len(records), np.intp)
    for number, thing in enumerate(things, 1):
        owners[thing.members] = number
    none = np.zeros(len(surfaces.class_names[1:]))
    of_things = np.array([none, *(thing.classes for thing in things)], np.float32)
    is_person = classes_among(surfaces.class_names, PEOPLE)[1:]
    is_flooring = classes_among(surfaces.class_names, _FLOORING)[1:]
    labels = np.empty(len(records), np.uint8)
    for at in batches(len(records)):
        cells, weights = cells_of(records["place"][at]), records["views"][at].copy()
        sums = weights[:, None] * voxels.classes(surfaces.rows[at])
        for side in _SIDES:
            rows = voxels.grid.get(cells + side)
            weight = _NEIGHBOUR * voxels.field("views", rows)
            sums += weight[:, None] * voxels.classes(rows)
            weights += weight
        pull = _THING * CERTAIN * weights * records["found"][at]
        sums += pull[:, None] * of_things.take(owners[at], 0)
        sums[np.ix_(surfaces.is_floor[at], is_flooring)] *= _ON_FLOOR
        sums[:, is_person] = -1
        labels[at] = sums.argmax(1) + 1
    return labels
