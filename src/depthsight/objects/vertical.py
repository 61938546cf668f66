"""Which way is up where no floor is seen: the normal of the surface that carries the things."""

import math

import numpy as np

from depthsight.frame import Array, Camera, Size
from depthsight.geometry.points import Surface, resize_nearest
from depthsight.objects.class_names import classes_among
from depthsight.objects.samples import Samples
from depthsight.objects.supports import LEAST_CONTACTS
from depthsight.scene import Scene

_NODES = 64 * 48
_SEEDS = 40
_DIRECTIONS = 4
_PARALLEL = math.cos(math.radians(15))
_NEARLY_PARALLEL = math.cos(math.radians(8))
_LEAST_SHARE = 0.01  # of the normals, that make a direction
_LEAST_RISE = 0.35  # a level surface's normal points this much to the top of the picture
_FACING = 0.7  # or, seen from above, this much at the camera
_THICKNESS = 0.015  # metres a metre of depth, to each side of a level
_NARROW = 0.01  # metres; a narrower strip keeps the tilt of its normals
_STANDING_SHARE = 0.25  # of the things, that have to stand on the lesser of two surfaces
_TOUCHING = 0.03  # metres a metre of depth, between an outline and its ring
_OVER_A_TABLE = 1.5  # metres; from nearer, a bare table is often labelled as a wall
_SIDE_VIEW = 0.3  # of the picture, in upright classes
_WALLS = frozenset({"wall", "structure", "otherstructure"})
_UPRIGHT = frozenset({"cabinet", "shelves", "shelf", "bookshelf", "refrigerator", "door", "window"})
_UPRIGHT |= {"blinds", "curtain", "mirror", "ceiling", "person", "chair", "sofa"}
_ROLL = math.cos(math.radians(38))
_PICTURE_UP = np.array([[0, -1, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0]], np.float32)


def find_up(scene: Scene, depth: Array, camera: Camera, samples: Samples) -> Array:
    """A unit vector in the camera's frame.

    A tote from above and a shelf from the front both show a plane that faces the camera, and one
    that faces the top of the picture. On the shelf, the things stand on the second, and the
    labels are those of furniture.
    """
    scale = min(1.0, math.sqrt(_NODES / depth.size))
    size = max(1, round(scale * depth.shape[1])), max(1, round(scale * depth.shape[0]))
    surface = Surface.from_depth(depth, camera, size)
    nodes = np.flatnonzero(surface.normals.any(0))
    normals = surface.normals.reshape(3, -1).take(nodes, 1)
    picture_up = _PICTURE_UP[scene.features.quarter_turns % 4 if scene.features else 0]
    directions = _common_directions(normals)
    level = next((d for d in directions if _may_be_level(d, picture_up)), None)
    facing = next((d for d in directions if d is level or -d[2] > _FACING), None)
    up = _along_walls(picture_up, directions) if level is None else level
    if facing is not None and facing is not level:
        depths = surface.depth.take(nodes[facing @ normals > _PARALLEL])
        is_near = depths.mean() < _OVER_A_TABLE
        fills_view = is_near and 2 * len(depths) > len(nodes)
        if fills_view or _upright_share(scene, size, with_walls=not is_near) < _SIDE_VIEW:
            standing = 0.0 if level is None else _standing_share(samples, level)
            if standing < _STANDING_SHARE or standing <= _standing_share(samples, facing):
                up = facing
    if up is level or up is facing:
        up = _fitted(up, surface.points.reshape(3, -1).take(nodes[up @ normals > _PARALLEL], 1))
    return _unit(up.astype(float))


def _fitted(up: Array, points: Array) -> Array:
    """The normal of the level that holds most of the (3, N) points.

    Their own normals are blurred across folds, which tilts a narrow shelf by degrees.
    """
    if points.shape[1] < _SEEDS:
        return up
    heights, thickness = up @ points, _THICKNESS * float(points[2].mean())
    ordered = np.sort(heights)
    lowest = ordered[
        (ordered.searchsorted(ordered + 2 * thickness) - np.arange(len(ordered))).argmax()
    ]
    centre, hold = (lowest + thickness) * up, _NARROW**2 * (np.eye(3) - np.outer(up, up))
    for reach in thickness, thickness / 2:
        inside = points.compress(np.abs(up @ points - up @ centre) <= reach, 1)
        if inside.shape[1] < _SEEDS:
            break
        centre = inside.mean(1)
        inside = inside - centre[:, None]
        normal = np.linalg.eigh(inside @ inside.T / inside.shape[1] + hold)[1][:, 0]
        up = normal if normal @ up > 0 else -normal
    return up


def _upright_share(scene: Scene, size: Size, with_walls: bool) -> float:
    """The share of the picture that is labelled as what a camera sees from the side."""
    names = _UPRIGHT | _WALLS if with_walls else _UPRIGHT
    is_upright = classes_among(tuple(scene.class_names), names)
    return float(is_upright.take(resize_nearest(scene.labels, size)).mean())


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
        near = direction @ normals > _NEARLY_PARALLEL
        direction = _unit(normals @ near.astype(np.float32) + direction)
        directions.append(direction)
        free *= (direction @ normals < 2 * _PARALLEL**2 - 1) * (1 - agree[votes.argmax()])
    return directions


def _may_be_level(direction: Array, picture_up: Array) -> bool:
    """It points up in the picture, more than sideways as a wall's normal does from below."""
    rise = float(direction @ picture_up)
    return rise > _LEAST_RISE and rise > _ROLL * math.hypot(*direction[:2])


def _standing_share(samples: Samples, up: Array) -> float:
    """The share of the things that touch a surface which is level for `up`, and rise from it."""
    gaps = samples.ring - samples.outline
    touches = np.einsum("cns,cns->ns", gaps, gaps) < (_TOUCHING * samples.outline[2]) ** 2
    touches &= _along(up, samples.ring_normals) > _PARALLEL
    top = np.fmax.reduce(_along(up, samples.outline), 1)[:, None]
    touches &= top - _along(up, samples.ring) > _TOUCHING * samples.ring[2]
    return float(np.mean(touches.sum(1) >= LEAST_CONTACTS))


def _along(direction: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("c,cns->ns", direction, vectors))


def _along_walls(up: Array, directions: list[Array]) -> Array:
    """`up`, turned to lie in the largest surface that is about upright."""
    wall = next((d for d in directions if abs(d @ up) < _FACING), np.zeros(3))
    return np.asarray(up - (wall @ up) * wall)


def _unit(vector: Array) -> Array:
    return vector / math.hypot(*vector.tolist())
