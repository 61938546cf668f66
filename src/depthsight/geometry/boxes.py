"""The upright box around an object's points."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array

_TRIM = 0.004  # of the points, at each end of each axis
_PLAN_POINTS = 600
_QUARTER = math.pi / 2


@dataclass(frozen=True, eq=False)
class UprightBox:
    """In the axes of its points. `size` is length, width and height; `yaw` is in (-90°, 90°]."""

    centre: Array
    size: Array
    yaw: float


def fit_box(points: Array, noise: Array, facing: float | None, support: float | None) -> UprightBox:
    """Fit (3, N) points whose last axis is up.

    Args:
        points: what is seen of the object.
        noise: the deviation of a point, as a vector along the line of sight.
        facing: the angle of its flat sides, if it has any. Two sides without the top make a
            triangle from above, whose smallest rectangle may as well lie along the diagonal.
        support: the height of what it stands on. Its lowest rim is lost in that surface's noise.
    """
    plan = points[:2, :: points.shape[1] // _PLAN_POINTS | 1].T
    yaw = math.radians(cv2.minAreaRect(np.ascontiguousarray(plan))[2])
    turned = 0 if facing is None else abs(math.degrees(math.remainder(yaw - facing, _QUARTER)))
    yaws = [yaw] if facing is None or turned < 0.7 else [facing] if turned > 5 else [yaw, facing]
    boxes = [_box_at(yaw, points, noise, support) for yaw in yaws]
    return min(boxes, key=lambda box: box.size[0] * box.size[1])


def _box_at(yaw: float, points: Array, noise: Array, support: float | None) -> UprightBox:
    cos, sin = math.cos(yaw), math.sin(yaw)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)
    ordered = np.sort(turn @ points)
    trim = int(_TRIM * points.shape[1])
    low, high = np.empty((2, 3))
    for axis, (values, band) in enumerate(zip(ordered, 3.5 * np.abs(turn @ noise), strict=True)):
        # Noise scatters a face to both sides of where it is, so take the middle of the outer band.
        first, last = values.searchsorted([values[trim] + band, values[-1 - trim] - band])
        low[axis] = values[max(trim, first // 2)]
        high[axis] = max(low[axis], values[min(-1 - trim, (last - len(values)) // 2)])
    if support is not None:
        low[2] = min(support, high[2])
    size = high - low
    if size[1] > size[0]:
        size, yaw = size[[1, 0, 2]], yaw + _QUARTER
    return UprightBox((low + high) / 2 @ turn, size, -math.remainder(-yaw, math.pi))


def level_axes(up: Array) -> Array:
    """Rows right, forward and up. An object's yaw turns from the first toward the second."""
    sideways = np.eye(3)[0 if abs(up[0]) < 0.99 else 1]
    right = sideways - up * (sideways @ up)
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(up, right), up]).astype(np.float32)
