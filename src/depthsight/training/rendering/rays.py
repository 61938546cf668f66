"""Casts a pinhole camera's rays at solids."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numba
import numpy as np

from depthsight.frame import Array, Camera, Size
from depthsight.training.rendering.solids import Solid

_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
_NEAR = 0.02


@dataclass(frozen=True, eq=False)
class Hits:
    """What each pixel's ray meets first.

    Attributes:
        depth: (H, W) float32 metres; 0 where it meets nothing.
        solid: (H, W) the solid's index, or -1.
        place: (H, W, 3) in the solid's own axes, from -1 to 1.
        normal: (H, W, 3) in the camera's frame, facing it.
        face: (H, W) the axis of the box's face, or 3 on the surface of revolution.
    """

    depth: Array
    solid: Array
    place: Array
    normal: Array
    face: Array


def cast(solids: Sequence[Solid], camera: Camera, pose: Array, size: Size) -> Hits:
    """The hits of a camera at `pose` (world_from_camera)."""
    shape = size[::-1]
    axes = pose[:3, :3].T @ np.array([s.axes for s in solids])
    halves = np.array([s.size for s in solids], float)[:, None] / 2
    centres = (np.array([s.centre for s in solids], float) - pose[:3, 3]) @ pose[:3, :3]
    hits = Hits(
        np.full(shape, np.inf, np.float32),
        np.full(shape, -1, np.int32),
        np.zeros((*shape, 3), np.float32),
        np.zeros((*shape, 3), np.float32),
        np.zeros(shape, np.int8),
    )
    corners = centres[:, None] + _CORNERS @ (axes * halves).transpose(0, 2, 1)
    _cast(
        np.ascontiguousarray((axes / halves).transpose(0, 2, 1)),
        centres,
        np.array([(*s.profile, s.hollow) for s in solids], float),
        _windows(corners, camera, size),
        (np.arange(size[0]) - camera.cx) / camera.fx,
        (np.arange(size[1]) - camera.cy) / camera.fy,
        *vars(hits).values(),
    )
    hits.depth[hits.solid < 0] = 0
    return hits


def _windows(corners: Array, camera: Camera, size: Size) -> Array:
    """x0, y0, x1, y1 of the pixels that each solid can cover."""
    ahead = corners[..., 2] > _NEAR
    pixels = corners[..., :2] / np.maximum(corners[..., 2:], _NEAR) * (camera.fx, camera.fy)
    pixels += camera.cx, camera.cy
    windows = np.hstack([np.floor(pixels.min(1)), np.ceil(pixels.max(1)) + 1])
    windows[~ahead.all(1)] = 0, 0, *size
    windows[~ahead.any(1)] = 0
    return np.asarray(windows.clip(0, (*size, *size)).astype(np.int64))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _cast(
    solid_from_camera: Array,
    centres: Array,
    profiles: Array,
    windows: Array,
    across: Array,
    down: Array,
    depth: Array,
    solid: Array,
    place: Array,
    normal: Array,
    face: Array,
) -> None:
    start, ray, slope = np.empty(3), np.empty(3), np.empty(3)
    for index in range(len(centres)):
        m, (x0, y0, x1, y1) = solid_from_camera[index], windows[index]
        a, b, c, hollow = profiles[index]
        for k in range(3):
            start[k] = -(m[k] * centres[index]).sum()
        for y in range(y0, y1):
            for x in range(x0, x1):
                near, far, entry, leaving = -np.inf, np.inf, 0, 0
                for k in range(3):
                    ray[k] = m[k, 0] * across[x] + m[k, 1] * down[y] + m[k, 2] + 1e-12
                    middle, half = -start[k] / ray[k], 1 / abs(ray[k])
                    if middle - half > near:
                        near, entry = middle - half, k
                    if middle + half < far:
                        far, leaving = middle + half, k
                if near > far or near < _NEAR or near > depth[y, x]:
                    continue
                # The ray is inside the surface of revolution where p·t² + 2q·t + r is negative.
                p = ray[0] ** 2 + ray[1] ** 2 - c * ray[2] ** 2
                q = start[0] * ray[0] + start[1] * ray[1] - (b / 2 + c * start[2]) * ray[2]
                r = start[0] ** 2 + start[1] ** 2 - a - (b + c * start[2]) * start[2]
                inside = (p * near + 2 * q) * near + r <= 0
                t, side = near, entry
                if not inside or (hollow and entry == 2 and ray[2] < 0):
                    t, side = (far, leaving) if inside else (np.inf, 3)
                    if q * q >= p * r:
                        root = (-q + (1 if inside else -1) * math.sqrt(q * q - p * r)) / p
                        if near <= root <= far:
                            t, side = root, 3
                if t >= depth[y, x]:
                    continue
                depth[y, x], solid[y, x], face[y, x] = t, index, side
                for k in range(3):
                    place[y, x, k] = start[k] + t * ray[k]
                    slope[k] = place[y, x, k] if side == 3 else k == side
                if side == 3:
                    slope[2] = -b / 2 - c * place[y, x, 2]
                nx = slope[0] * m[0, 0] + slope[1] * m[1, 0] + slope[2] * m[2, 0]
                ny = slope[0] * m[0, 1] + slope[1] * m[1, 1] + slope[2] * m[2, 1]
                nz = slope[0] * m[0, 2] + slope[1] * m[1, 2] + slope[2] * m[2, 2]
                away = nx * across[x] + ny * down[y] + nz
                scale = math.copysign(1 / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-12), -away)
                normal[y, x, 0], normal[y, x, 1], normal[y, x, 2] = (
                    nx * scale,
                    ny * scale,
                    nz * scale,
                )
