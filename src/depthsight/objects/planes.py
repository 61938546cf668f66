"""The large planes of a scene: floor, walls, table tops and shelves."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.objects.lattice import Lattice

_MOST = 12
_GUESSES = 160
_VOTERS = 1500
_MIN_SHARE = 0.008  # of the nodes that have a normal
_MIN_SPREAD = 0.07  # metres, the deviation of a plane's points from their centre
_FACING = math.cos(math.radians(28))
_MIN_AREA = 0.018  # square metres in one piece
_VAST = 0.25  # square metres; such a plane also claims its scraps between things
_MIN_NODES = 40
_MIN_SEED = 10
_SEED = np.ones((3, 3), np.uint8)
_REACH = np.ones((11, 11), np.uint8)  # normals are unsure this near an edge


@dataclass(frozen=True, eq=False)
class Planes:
    """Planes `normal @ point + distance = 0`, largest first, with normals toward the camera.

    Attributes:
        normals: (P, 3).
        distances: (P,) from the camera.
        offsets: (P, h, w), each node's distance in front of each plane, in tolerances.
        index: (h, w), 1 + the plane that a node lies in, or 0.
    """

    normals: Array
    distances: Array
    offsets: Array
    index: Array


def find_planes(lattice: Lattice) -> Planes:
    """Vote among the tangent planes of some nodes, then fit each winner to its voters."""
    surface, shape = lattice.surface, lattice.depth.shape
    smooth = np.stack([cv2.blur(channel, (3, 3)) for channel in surface.normals]).reshape(3, -1)
    length = np.sqrt(np.einsum("cn,cn->n", smooth, smooth))
    usable = np.flatnonzero((length > 0.7) & lattice.measured.ravel())
    # Steps of the golden ratio spread evenly, where a fixed stride would fall into columns.
    spread = np.arange(min(_VOTERS, len(usable))) * (math.sqrt(5) - 1) / 2 % 1
    voters = usable.take((spread * len(usable)).astype(np.intp))
    points = surface.points.reshape(3, -1)
    fits = _vote(points[:, voters], smooth[:, voters] / length[voters], lattice.noise)

    normals = np.array([fit[0] for fit in fits], np.float32).reshape(-1, 3)
    distances = np.array([fit[1] for fit in fits], np.float32)
    offsets = np.empty((len(fits), *shape), np.float32)
    index, nearest = np.zeros(shape, np.uint8), np.ones(shape, np.float32)
    free, kept = lattice.measured.copy(), []
    for number, (normal, distance, noise) in enumerate(fits):
        gap = (normal @ points + distance).reshape(shape)
        offsets[number] = gap / _tolerance(lattice.depth, distance, noise)
        away = np.abs(offsets[number])
        facing = (normal @ smooth).reshape(shape) > _FACING * length.reshape(shape)
        seeds = _broad_parts(facing & (away < 1) & free, lattice, distance)
        if seeds is None:
            continue
        kept.append(number)
        inside = cv2.dilate(seeds, _REACH).view(bool) & (away < nearest) & lattice.solid
        index += inside.view(np.uint8) * (len(kept) - index)
        nearest = np.where(inside, away * (1 - seeds), nearest)
        free &= ~inside
    return Planes(normals[kept], distances[kept], offsets[kept], index)


def _broad_parts(nodes: Array, lattice: Lattice, distance: float) -> Array | None:
    """Without the stripes where a plane cuts through other things; None if no part is large."""
    opened = cv2.erode(nodes.view(np.uint8), _SEED)
    parts = cv2.connectedComponents(opened, connectivity=4)[1].ravel()
    at = np.flatnonzero(opened)
    parts = parts.take(at)
    count = np.bincount(parts)
    area = np.bincount(parts, lattice.spacing.take(at) ** 2 * lattice.depth.take(at)) / distance
    broad = (count >= _MIN_NODES) & (area >= _MIN_AREA)
    if not broad.any():
        return None
    opened.put(at, (broad if area.max() < _VAST else count >= _MIN_SEED).take(parts))
    return opened


def _tolerance(depth: Array, distance: float | Array, noise: float) -> Array:
    """Metres across a plane. Noise acts along rays, so little of it crosses a grazing plane."""
    return 0.003 + (0.003 + 2.5 * noise * distance) * depth


def _vote(points: Array, normals: Array, noise: float) -> list[tuple[Array, float, float]]:
    count = points.shape[1]
    needed = max(8.0, _MIN_SHARE * count)
    if count < needed:
        return []
    every = np.s_[:, :_GUESSES]
    guesses = normals[every].T
    distances = -np.einsum("gc,cg->g", guesses, points[every])[:, None]
    close = np.abs(guesses @ points + distances) < 2 * _tolerance(points[2], points[2], noise)
    votes = (close & (guesses @ normals > _FACING)).astype(np.float32)
    free = np.ones(count, np.float32)
    fits = []
    for _ in range(_MOST):
        tally = votes @ free
        winner = tally.argmax()
        if tally[winner] < needed:
            break
        voted = votes[winner] * free > 0
        fit, inside = _fit(points, normals, voted, free > 0, noise)
        if np.count_nonzero(inside) >= needed and points[:, inside].var(1).sum() > _MIN_SPREAD**2:
            fits.append(fit)
            normal, distance, spread = fit
            near = np.abs(normal @ points + distance) < 2 * _tolerance(points[2], distance, spread)
            voted = near & (normal @ normals > 0.7)
        free[voted], votes[winner] = 0, 0
    return fits


def _fit(
    points: Array, normals: Array, inside: Array, free: Array, noise: float
) -> tuple[tuple[Array, float, float], Array]:
    """Least squares in inverse depth, in which a plane is linear and noise is even."""
    inverse = 1 / points[2].astype(np.float64)
    rays = points * inverse
    for _ in range(3):
        chosen = rays * inside
        slopes = np.linalg.solve(chosen @ rays.T + 1e-9 * np.eye(3), chosen @ inverse)
        error = np.abs(slopes @ rays - inverse)
        errors = np.sort(error[inside])
        spread = min(1.48 * float(errors[len(errors) // 2]), 2 * noise + 0.001)
        distance = 1 / math.sqrt(slopes @ slopes)
        normal = (-slopes * distance).astype(np.float32)
        near = error * points[2] * distance < _tolerance(points[2], distance, spread)
        inside = near & free & (normal @ normals > _FACING)
        if not inside.any():
            break
    return (normal, distance, spread), inside
