"""Where the floor really lies, as heights above the plane that stands for it.

A mount is a degree off, and a sensor bends a flat floor by centimetres. Both change slowly with
the place, whereas an obstacle begins with a step. So the floor is followed outward from the camera,
through patches that are bare and that continue what has been followed so far.
"""

import math

import cv2
import numpy as np

from depthsight.frame import Array, Camera
from depthsight.geometry.points import rays

PATCH = 0.25  # metres
PATCHES = 64
"""Along each side of the square around the camera. Farther out, the floor goes on as at its rim."""

HEIGHT_NOISE = 0.013
"""Metres of height a metre of depth that a sensor's noise can reach."""

_CENTRES = (np.arange(PATCHES, dtype=np.float32) + 0.5 - PATCHES / 2) * PATCH
_SAMPLES = 128 * 96
_UPRIGHT = 0.5  # metres of height a metre across the view; a wall before a level camera has 1
_LEAST_POINTS = 3
_OVERHEAD = 0.3  # metres; what is this far above the floor does not keep a patch from being bare
_ROUGHEST = 0.4  # of the least obstacle's height, the deviation of a bare patch
_GATE = 0.6  # of that height, by which a patch may differ from the floor so far
_WIDE_GATE = 0.9  # where no floor has been followed nearby
_LEAST_PATCHES = 3
_FIRST_REACH = 0.5  # metres past the nearest bare patch
_GROWTH = 1.3
_OFFSET, _TILT = 0.015, 0.035  # metres, and metres a metre: the most that the plane may be off
_FIRST_TILT = 0.021  # where the floor is first seen; more would be a pallet that fills the view
# Deviations of one patch, and of the height, two tilts and three curvatures before any is seen.
_PATCH_ERROR = 0.01
_PRIOR = np.diag((_PATCH_ERROR / np.array([0.01, 0.015, 0.015, 0.003, 0.004, 0.008])) ** 2)
_SMOOTHING = cv2.getGaussianKernel(9, 1.5, cv2.CV_32F)  # in patches
_LEAST_WEIGHT = 0.05
_NEGLIGIBLE = 0.003  # metres; the feet of obstacles lift their patches by as much


def follow_floor(
    depth: Array, camera: Camera, grid_from_camera: Array, step_height: float
) -> Array:
    """(PATCHES, PATCHES) float32 heights of the floor, with columns along x and rows along y."""
    points = _level_points(depth, camera, grid_from_camera)
    patches, heights, least = _bare_patches(points, step_height)
    ground = np.zeros((PATCHES, PATCHES), np.float32)
    rows, columns = np.divmod(patches, PATCHES)
    distance = np.hypot(_CENTRES[columns], _CENTRES[rows])
    lever = distance + _OFFSET / _TILT
    may_start = np.abs(heights) < _FIRST_TILT * lever
    if np.count_nonzero(may_start) < _LEAST_PATCHES:
        return ground

    # Of the nearest patches, the floor is the lower part: things stand on it.
    reach = np.sort(distance[may_start])[_LEAST_PATCHES - 1] + _FIRST_REACH
    tilts = np.sort((heights / lever)[may_start & (distance <= reach)])
    expected = tilts[len(tilts) // 4] * lever
    terms = _terms(_CENTRES[columns], _CENTRES[rows])
    gate = np.full(len(patches), _GATE)
    rounds = math.ceil(math.log(max(1, distance.max() / reach), _GROWTH))
    for _ in range(rounds + 2):
        is_floor = (np.abs(heights - expected) < gate * least) & (distance <= reach)
        chosen = terms[:, is_floor]
        bend = np.linalg.solve(chosen @ chosen.T + _PRIOR, chosen @ heights[is_floor])
        expected = bend @ terms
        ground, support = _smoothed(patches[is_floor], (heights - expected)[is_floor])
        expected += ground.take(patches)
        gate = _WIDE_GATE + (_GATE - _WIDE_GATE) * support.take(patches)
        reach *= _GROWTH
    limit = _OFFSET + _TILT * np.hypot(_CENTRES, _CENTRES[:, None])
    ground += np.tensordot(bend, _terms(*np.meshgrid(_CENTRES, _CENTRES)), 1)
    ground -= ground.clip(-_NEGLIGIBLE, _NEGLIGIBLE)
    return np.asarray(ground.clip(-limit, limit))


def _level_points(depth: Array, camera: Camera, grid_from_camera: Array) -> Array:
    """(4, N) x, y, height and depth of a sample of the points that are not on upright surfaces."""
    stride = max(1, round(math.sqrt(depth.size / _SAMPLES)))
    x, y = rays(camera, (depth.shape[1], depth.shape[0]))
    x, y, depth = x[:, ::stride], y[::stride], depth[::stride, ::stride].copy()
    axes = grid_from_camera[:3].tolist()
    points = np.array([*((a * x + c + b * y) * depth + d for a, b, c, d in axes), depth])
    height = np.where(depth > 0, points[2], np.nan)
    across, down = (cv2.Sobel(height, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    # Next to a hole the slope is not known, and a floor that is full of holes still has to count.
    is_upright = across * across + down * down > (_UPRIGHT * stride / camera.fy * depth) ** 2
    is_upright[[0, -1]] = is_upright[:, [0, -1]] = True
    return points.reshape(4, -1).compress(((depth > 0) & ~is_upright).ravel(), 1)


def _bare_patches(points: Array, step_height: float) -> tuple[Array, Array, Array]:
    """The smooth patches near the plane: flat indices, heights, and least obstacles' heights."""
    (x, y, height, depth), half = points, PATCHES * PATCH / 2
    limit = _OFFSET + _TILT * np.sqrt(x * x + y * y)
    low = (np.abs(height) < _OVERHEAD + limit) & (np.maximum(np.abs(x), np.abs(y)) < half - 1e-3)
    column, row = (((values[low] + half) / PATCH).astype(np.intp) for values in (x, y))
    index, height = row * PATCHES + column, height[low]
    count = np.bincount(index)
    patches = np.flatnonzero(count >= _LEAST_POINTS)
    mean, square, depth, limit = (
        np.bincount(index, values)[patches] / count[patches]
        for values in (height, height * height, depth[low], limit[low])
    )
    least = np.maximum(step_height, HEIGHT_NOISE * depth)
    is_bare = (square - mean**2 < (_ROUGHEST * least) ** 2) & (np.abs(mean) < limit)
    return patches[is_bare], mean[is_bare], least[is_bare]


def _terms(x: Array, y: Array) -> Array:
    return np.array([np.ones_like(x), x, y, x * x, x * y, y * y], np.float64)


def _smoothed(patches: Array, values: Array) -> tuple[Array, Array]:
    """Maps of the values' local mean and of its support; both fall to 0 away from the patches."""
    sums = np.zeros((PATCHES * PATCHES, 2), np.float32)
    sums[patches, 0], sums[patches, 1] = values, 1
    blurred = cv2.sepFilter2D(sums.reshape(PATCHES, PATCHES, 2), -1, _SMOOTHING, _SMOOTHING)
    mean, support = blurred.transpose(2, 0, 1) / (blurred[..., 1] + _LEAST_WEIGHT)
    return mean, support
