"""A map seen from above: free floor, obstacles and unknown space.

A voxel's height is known twice: above the map's floor, which errors in the poses spoil, and above
the floor of each frame that saw it, which errors in that floor spoil. A low obstacle needs both.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from depthsight.geometry.ground import HEIGHT_NOISE
from depthsight.mapping.ground import STOREY
from depthsight.mapping.observation import dot, turned
from depthsight.mapping.surfaces import Surfaces
from depthsight.mapping.voxels import UNIT, vectors

MOST_CELLS = 64_000_000

_DRIFT = 0.15  # metres by which poses may lift or sink a piece of floor
_STEEP = 0.7  # the sideways part of a normal, from which a low voxel is the foot of a wall
_GAP = 0.12  # metres; what lies on both sides of a narrower gap is taken to lie in it
_DROP_NOISE = 2 * HEIGHT_NOISE  # a floor that is hard to measure mostly reads too far
_EDGE_WIDTH = 0.3  # metres past the last free cell
_MARGIN = 0.5  # metres of unknown space around the map


@dataclass(frozen=True, eq=False)
class _Raster:
    """Cells of `resolution`, of which the first has its outer corner at `corner`."""

    corner: Array
    shape: tuple[int, int]
    resolution: float

    def total(self, points: Array, weights: Array | None = None) -> Array:
        """How many of (2, N) points each cell holds, or their weight."""
        columns, rows = np.floor((points - self.corner[:, None]) / self.resolution).astype(np.intp)
        inside = (columns >= 0) & (columns < self.shape[1]) & (rows >= 0) & (rows < self.shape[0])
        totals = np.zeros(self.shape, np.float32)
        added = np.float32(1) if weights is None else weights[inside]
        np.add.at(totals.ravel(), (rows * self.shape[1] + columns)[inside], added)
        return totals

    def square(self, metres: float) -> Array:
        """A kernel of about this side, with a middle cell."""
        side = 2 * round(metres / self.resolution / 2) + 1
        return np.ones((side, side), np.uint8)

    def closed(self, cells: Array, metres: float) -> Array:
        """The flagged cells, and the gaps between them that are narrower than this."""
        return cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_CLOSE, self.square(metres)).view(
            bool
        )

    def grown(self, cells: Array, metres: float) -> Array:
        """The flagged cells, and those within about so far of them."""
        return cv2.dilate(cells.view(np.uint8), self.square(2 * metres)).view(bool)


def drivable(
    surfaces: Surfaces, robot_height: float, resolution: float, step_height: float
) -> OccupancyGrid:
    """The grid along the first two axes of `surfaces.level`, with the world's origin as its own."""
    shift = (surfaces.level @ surfaces.origin)[:2]
    if not surfaces.ground.is_known:
        return OccupancyGrid(np.full((1, 1), UNKNOWN, np.int8), resolution, (0.0, 0.0))
    records, points, upward = surfaces.records, surfaces.level_points, surfaces.upward
    plan, heights = points[:2], points[2] - surfaces.ground.at(points)
    raster = _raster(plan[:, np.abs(heights) < max(robot_height, STOREY)], shift, resolution)
    least = np.maximum(step_height, HEIGHT_NOISE * records["nearest"])
    is_drifted = (np.abs(heights) < _DRIFT) & (np.abs(records["height"]) <= least)
    is_low = (np.abs(heights) <= least) | is_drifted

    raised = np.flatnonzero(~is_low & (heights > 0) & (heights <= robot_height))
    obstacles = raster.total(plan[:, raised], records["belief"][raised])
    occupied = obstacles >= surfaces.least_views
    if surfaces.voxel > resolution:  # a voxel is one point, and stands for several cells
        occupied = raster.grown(occupied, (surfaces.voxel + resolution / 2) / 2)

    normals = vectors(records, "normal") / UNIT
    sideways = dot(normals, normals) - upward**2
    floor = raster.total(plan[:, is_low & (sideways < _STEEP**2)]) > 0
    gap = max(_GAP, 2 * surfaces.voxel)
    free = raster.closed(floor, gap) & ~raster.closed(occupied, gap) & (obstacles == 0)

    # A ray that ends well below the floor has passed through a place that has none.
    lower = np.flatnonzero(~is_low & (heights < -_DROP_NOISE * records["nearest"]))
    towards = turned(surfaces.level / UNIT, vectors(records[lower], "toward"))
    crossings = plan[:, lower] - heights[lower] * towards[:2] / np.maximum(towards[2], 1 / UNIT)
    gaps = (raster.total(crossings[:, towards[2] > 0]) > 0) & ~raster.grown(floor, resolution)
    free &= floor | ~raster.grown(gaps, _GAP)
    occupied |= raster.grown(gaps, _EDGE_WIDTH) & raster.grown(free, _EDGE_WIDTH) & ~free

    cells = np.full(raster.shape, UNKNOWN, np.int8)
    cells[free], cells[occupied] = FREE, OCCUPIED
    x, y = (raster.corner + shift).tolist()
    return OccupancyGrid(cells, resolution, (round(x, 9), round(y, 9)))


def _raster(plan: Array, shift: Array, resolution: float) -> _Raster:
    """Around these points, with borders at whole multiples of `resolution` in the world."""
    first = np.floor((plan.min(1) + shift - _MARGIN) / resolution)
    columns, rows = (np.ceil((plan.max(1) + shift + _MARGIN) / resolution) - first).tolist()
    if columns * rows > MOST_CELLS:
        enough = resolution * math.sqrt(columns * rows / MOST_CELLS)
        raise InputError(
            f"Cells of {resolution:g} m make this map's grid {columns:.0f} by {rows:.0f}, which is "
            f"past the limit of {MOST_CELLS // 10**6} million; give a resolution of "
            f"{math.ceil(enough * 105) / 100:g} m or more."
        )
    return _Raster(first * resolution - shift, (int(rows), int(columns)), resolution)
