"""The large planes of a scene: floor, walls, table tops and shelves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.objects.lattice import Lattice

_Fit: TypeAlias = tuple[Array, float, float]
"""Normal, distance, and the noise of inverse depth on the plane."""

_SAMPLES = 3000
_VOTERS = 700
_GUESSES = 80
_WINNERS = 6
_MIN_SHARES = 0.03, 0.005  # of the nodes that have a normal
_MIN_LENGTH = 0.18  # metres
_MARGIN = 0.1  # tolerances by which a smaller plane has to fit a node better
_RIDGE = 1e-9 * np.eye(3)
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

    def offsets_at(self, nodes: Array, planar_nodes: Array) -> Array:
        """The offset of each of `nodes` from the plane that its partner lies in; flat indices."""
        plane = self.index.take(planar_nodes).astype(np.intp) - 1
        return self.offsets.take(plane * self.index.size + nodes)


def find_planes(lattice: Lattice) -> Planes:
    """Vote among the tangent planes of some nodes, then fit each winner to its voters."""
    surface, shape = lattice.surface, lattice.depth.shape
    smooth = np.stack([cv2.blur(channel, (3, 3)) for channel in surface.normals]).reshape(3, -1)
    length = np.sqrt(np.einsum("cn,cn->n", smooth, smooth))
    usable = np.flatnonzero((length > 0.7) & lattice.measured.ravel())
    # Steps of the golden ratio spread evenly, where a fixed stride would fall into columns.
    spread = np.arange(min(_SAMPLES, len(usable))) * (math.sqrt(5) - 1) / 2 % 1
    voters = usable.take((spread * len(usable)).astype(np.intp))
    points = surface.points.reshape(3, -1)
    normals = smooth.take(voters, 1) / length.take(voters)
    fits = _vote_twice(points.take(voters, 1), normals, lattice.noise)

    normals = np.array([fit[0] for fit in fits], np.float32).reshape(-1, 3)
    distances = np.array([fit[1] for fit in fits], np.float32)
    offsets = np.empty((len(fits), *shape), np.float32)
    index = np.zeros(shape, np.uint8)
    nearest: Array = np.ones(shape, np.float32)
    free, kept = lattice.measured.copy(), []
    for number, (normal, distance, noise) in enumerate(fits):
        gap = (normal @ points + distance).reshape(shape)
        offsets[number] = gap / _tolerance(lattice.depth, distance, noise)
        away = np.abs(offsets[number])
        facing = (normal @ smooth).reshape(shape) > _FACING * length.reshape(shape)
        seeds, area = _broad_parts(facing & (away < 1) & free, lattice, distance)
        if area == 0:
            continue
        kept.append(number)
        inside = cv2.dilate(seeds, _REACH).view(bool)
        if area > _VAST / 3:  # it also shows through the chinks between things
            inside |= lattice.hollows & (away < 0.6)
        inside &= (away < nearest) & lattice.solid
        index += inside.view(np.uint8) * (len(kept) - index)
        nearest = cv2.copyTo((away - _MARGIN) * (1 - seeds), inside.view(np.uint8), nearest)
        free &= ~inside
    return Planes(normals[kept], distances[kept], offsets[kept], index)


def _broad_parts(nodes: Array, lattice: Lattice, distance: float) -> tuple[Array, float]:
    """Without the stripes where a plane cuts through other things; and the broadest one's area."""
    opened = cv2.erode(nodes.view(np.uint8), _SEED)
    at = np.flatnonzero(opened.view(bool))
    if len(at) < _MIN_NODES:
        return opened, 0.0
    parts: Array = cv2.connectedComponents(opened, connectivity=4)[1].take(at)
    count = np.bincount(parts)
    area = np.bincount(parts, lattice.spacing.take(at) ** 2 * lattice.depth.take(at)) / distance
    broad = (count >= _MIN_NODES) & (area >= _MIN_AREA)
    opened.put(at, (broad if area.sum() < _VAST else count >= _MIN_SEED).take(parts))
    return opened, float(area[broad].max(initial=0))


def _tolerance(depth: Array, distance: float | Array, noise: float) -> Array:
    """Metres across a plane. Noise acts along rays, so little of it crosses a grazing plane."""
    return 0.0015 + (0.004 + 2.5 * noise * distance) * depth


def _vote_twice(points: Array, normals: Array, noise: float) -> list[_Fit]:
    """Floor and walls take most of the first vote; the second looks closer at what they leave."""
    fits: list[_Fit] = []
    left = np.arange(points.shape[1])
    for share in _MIN_SHARES:
        voters = left[:_VOTERS]
        needed = max(8.0, share * points.shape[1] * len(voters) / max(len(left), 1))
        for fit in _vote(points.take(voters, 1), normals.take(voters, 1), noise, needed):
            fits.append(fit)
            left = left[~_claims(fit, points.take(left, 1), normals.take(left, 1))]
    return fits


def _vote(points: Array, normals: Array, noise: float, needed: float) -> Iterator[_Fit]:
    if points.shape[1] < needed:
        return
    guesses = normals[:, :_GUESSES].T
    distances = -np.einsum("gc,cg->g", guesses, points[:, :_GUESSES])[:, None]
    close = np.abs(guesses @ points + distances) < 2 * _tolerance(points[2], points[2], noise)
    facing = guesses @ normals > _FACING
    votes = (close & facing).astype(np.float32)
    free = np.ones(points.shape[1], bool)
    for _ in range(_WINNERS):
        tally = votes @ free.astype(np.float32)
        winner = tally.argmax()
        if tally[winner] < needed:
            return
        candidates = np.flatnonzero(facing[winner] & free)
        voted = close[winner].take(candidates)
        free[candidates[voted]] = False
        if fit := _fit(points.take(candidates, 1), voted, noise, needed):
            yield fit
            free &= ~_claims(fit, points, normals)


def _claims(fit: _Fit, points: Array, normals: Array) -> Array:
    normal, distance, noise = fit
    near = np.abs(normal @ points + distance) < 2 * _tolerance(points[2], distance, noise)
    return near & (normal @ normals > 0.7)


def _fit(points: Array, inside: Array, noise: float, needed: float) -> _Fit | None:
    """Least squares in inverse depth, in which a plane is linear and noise is even."""
    depth = points[2].astype(np.float64)
    inverse = 1 / depth
    rays = points * inverse
    for _ in range(3):
        chosen = rays * inside
        slopes = cv2.solve(chosen @ rays.T + _RIDGE, chosen @ inverse[:, None])[1][:, 0]
        error = np.abs(slopes @ rays - inverse)
        errors = np.sort(error[inside])
        spread = min(1.48 * float(errors[len(errors) // 2]), 2 * noise + 0.001)
        distance = 1 / max(math.hypot(*slopes), 1e-9)
        before, inside = inside, error * depth * distance < _tolerance(depth, distance, spread)
        if np.count_nonzero(inside) < needed:
            return None
        if np.count_nonzero(before != inside) < 0.05 * len(errors):
            break
    if np.ptp(points.compress(inside, 1), axis=1).max() < _MIN_LENGTH:
        return None
    return (-slopes * distance).astype(np.float32), distance, spread
