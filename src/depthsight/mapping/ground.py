"""The floor of a map: not a plane, since poses drift and long floors slope."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from depthsight.frame import Array

STOREY = 1.2
"""Metres above and below the floor that was seen most. A floor beyond that is another storey's."""

_PATCH = 0.25  # metres
_MOST_PATCHES = 2048  # along a side; a larger map gets larger patches
_LEAST_VOXELS = 3
_SMOOTHING = 1.0  # patches
_SAME_LEVEL = 0.04  # metres between a patch and the middle of those around it


@dataclass(frozen=True, eq=False)
class Ground:
    """Heights along up, on square patches. Past what was seen, the floor goes on as at its rim.

    Attributes:
        heights: (rows, columns) float32, with columns along x; NaN if no floor was seen.
        corner: x and y of the outer corner of `heights[0, 0]`.
    """

    heights: Array
    corner: Array
    patch: float

    @property
    def is_known(self) -> bool:
        """Some floor was seen."""
        return not np.isnan(self.heights[0, 0])

    @classmethod
    def fit(cls, points: Array, weights: Array) -> "Ground":
        """From (3, N) points of the floor, some of which are wrong."""
        unknown = cls(np.full((1, 1), np.nan, np.float32), np.zeros(2), _PATCH)
        if not len(weights):
            return unknown
        usual = np.partition(points[2], len(weights) // 2)[len(weights) // 2]
        is_storey = np.abs(points[2] - usual) < STOREY
        points, weights = points[:, is_storey], weights[is_storey]
        corner = points[:2].min(1)
        patch = max(_PATCH, float(np.ptp(points[:2], axis=1).max()) / _MOST_PATCHES)
        columns, rows = ((points[:2] - corner[:, None]) / patch).astype(np.intp)
        shape = rows.max() + 1, columns.max() + 1
        patches = rows * shape[1] + columns
        counts, total, sums = (
            np.bincount(patches, values, shape[0] * shape[1]).reshape(shape)
            for values in (None, weights, weights * points[2])
        )
        is_seen = counts >= _LEAST_VOXELS
        if not is_seen.any():
            return unknown
        means = (sums / np.maximum(total, 1e-9)).astype(np.float32)
        # The median keeps a step between two levels, and drops what some frame took for the floor.
        middle = cv2.medianBlur(_continued(means, is_seen), 5)
        weight = (is_seen & (np.abs(means - middle) < _SAME_LEVEL)) * np.sqrt(counts)
        above, below = (
            cv2.GaussianBlur(values, (0, 0), _SMOOTHING)
            for values in (weight * (means - middle), weight)
        )
        return cls((middle + above / np.maximum(below, 0.1)).astype(np.float32), corner, patch)

    def at(self, points: Array) -> Array:
        """(N,) heights under (2 or 3, N) points."""
        places = (points[1::-1] - self.corner[::-1, None]) / self.patch - 0.5
        return np.asarray(ndimage.map_coordinates(self.heights, places, order=1, mode="nearest"))


def _continued(values: Array, is_known: Array) -> Array:
    """Each unknown value replaced by the nearest known one."""
    nearest = ndimage.distance_transform_edt(~is_known, return_distances=False, return_indices=True)
    return np.asarray(values[tuple(nearest)])
