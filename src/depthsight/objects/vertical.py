"""Which way is up where no floor is seen: the normal of the surface that carries the things."""

import math

import numpy as np

from depthsight.frame import Array, Camera
from depthsight.geometry.points import Surface, resize_nearest
from depthsight.objects.samples import Samples
from depthsight.objects.supports import LEAST_CONTACTS
from depthsight.scene import Scene

_NODES = 64 * 48
_SEEDS = 48
_DIRECTIONS = 4
_PARALLEL = math.cos(math.radians(15))
_LEAST_SHARE = 0.01  # of the normals, that make a direction
_LEAST_RISE = 0.35  # a level surface's normal points this much to the top of the picture
_FACING = 0.7  # or, seen from above, this much at the camera
_STANDING_SHARE = 0.25  # of the things, that have to stand on the lesser of two surfaces
_TOUCHING = 0.03  # metres a metre of depth, between an outline and its ring
_OVER_A_TABLE = 1.5  # metres; from nearer, a bare table is often labelled as a wall
_PICTURE_UP = np.array([[0, -1, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0]], np.float32)


def find_up(scene: Scene, depth: Array, camera: Camera, samples: Samples) -> Array:
    """A unit vector in the camera's frame.

    A tote from above and a shelf from the front both show a plane that faces the camera, and one
    that faces the top of the picture. On the shelf, the things stand on the second.
    """
    scale = min(1.0, math.sqrt(_NODES / depth.size))
    size = max(1, round(scale * depth.shape[1])), max(1, round(scale * depth.shape[0]))
    surface = Surface.from_depth(depth, camera, size)
    nodes = np.flatnonzero(surface.normals.any(0))
    normals = surface.normals.reshape(3, -1).take(nodes, 1)
    picture_up = _PICTURE_UP[scene.features.quarter_turns % 4 if scene.features else 0]
    directions = _common_directions(normals)
    level = next((d for d in directions if _may_be_level(d, picture_up)), None)
    for direction in directions:
        if direction is level:
            break
        if -direction[2] < _FACING:
            continue
        if level is not None and _standing_share(samples, level) > max(
            _STANDING_SHARE, _standing_share(samples, direction)
        ):
            break
        plane = nodes[direction @ normals > _PARALLEL]
        is_wall = np.array(["wall" in n.casefold() or n == "structure" for n in scene.class_names])
        walled = is_wall[resize_nearest(scene.labels, size).take(plane)].mean() > 0.5
        if not walled or surface.depth.take(plane).mean() < _OVER_A_TABLE:
            return _unit(direction)
    return _unit(_along_walls(picture_up, directions) if level is None else level)


def _common_directions(normals: Array) -> list[Array]:
    """The directions that many of the (3, N) normals share, the commonest first."""
    if normals.shape[1] < _SEEDS:
        return []
    spread = np.arange(_SEEDS) * (math.sqrt(5) - 1) / 2 % 1
    seeds = normals[:, (spread * normals.shape[1]).astype(np.intp)].T
    agree = (seeds @ normals > _PARALLEL).astype(np.float32)
    free, directions = np.ones(normals.shape[1], np.float32), []
    for _ in range(_DIRECTIONS):
        votes = agree @ free
        if votes.max() < _LEAST_SHARE * len(free):
            break
        direction = _unit(normals @ (agree[votes.argmax()] * free))
        for degrees in 12, 7, 4:
            near = direction.astype(np.float32) @ normals > math.cos(math.radians(degrees))
            direction = _unit(normals @ near.astype(np.float32) + direction)
        directions.append(direction)
        free *= (direction @ normals < 2 * _PARALLEL**2 - 1) * (1 - agree[votes.argmax()])
    return directions


def _may_be_level(direction: Array, picture_up: Array) -> bool:
    """It points up in the picture, more than sideways as a wall's normal does from below."""
    rise = float(direction @ picture_up)
    return rise > _LEAST_RISE and 2 * rise**2 > direction[0] ** 2 + direction[1] ** 2


def _standing_share(samples: Samples, up: Array) -> float:
    """The share of the things that touch a surface which is level for `up`, and rise from it."""
    gaps, up = samples.ring - samples.outline, up.astype(np.float32)
    touches = np.einsum("cns,cns->ns", gaps, gaps) < (_TOUCHING * samples.outline[2]) ** 2
    touches &= np.tensordot(up, samples.ring_normals, 1) > _PARALLEL
    top = np.fmax.reduce(np.tensordot(up, samples.outline, 1), 1)[:, None]
    touches &= top - np.tensordot(up, samples.ring, 1) > _TOUCHING * samples.ring[2]
    return float(np.mean(touches.sum(1) >= LEAST_CONTACTS))


def _along_walls(up: Array, directions: list[Array]) -> Array:
    """`up`, turned to lie in the largest surface that is about upright."""
    wall = next((d for d in directions if abs(d @ up) < _FACING), np.zeros(3))
    return np.asarray(up - (wall @ up) * wall)


def _unit(vector: Array) -> Array:
    return vector.astype(np.float64) / math.hypot(*vector)
