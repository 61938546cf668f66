"""Which things are objects rather than building or noise, and each one's class and footing."""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.objects.planes import Planes
from depthsight.objects.regions import Regions
from depthsight.objects.roles import Roles
from depthsight.objects.upright import Upright

MAX_OBJECTS = 255
_MIN_NODES = 10
_MIN_UNSUPPORTED = 0.002  # of the picture, for a thing that is not seen to stand on anything
_MIN_LENGTH = 0.02  # metres
_WALL_LENGTH = 1.2
_SURE = 0.5


@dataclass(frozen=True, eq=False)
class Selection:
    """The objects, largest first. Entry `i` of each list is object `i + 1` of `numbers`.

    Attributes:
        numbers: (h, w) int32; 0 is no object.
        facing: the angle about up of its flat sides, or NaN.
        support: the place along up of the surface that it stands on, or NaN.
    """

    numbers: Array
    labels: Array
    confidence: Array
    facing: Array
    support: Array


def select_objects(
    things: Regions, level: Array, planes: Planes, upright: Upright, roles: Roles
) -> Selection:
    """A thing that stands free on a surface is an object whatever its label."""
    lattice = things.lattice
    placed = np.tensordot(upright.axes, lattice.surface.points, 1)
    low, high = np.stack([things.span(axis) for axis in placed], 1)
    length = (high - low).max(0)
    support = _supports(things, level, low[2], placed[2])
    stands = high[2] - support > 0.012

    chances = _class_chances(things, len(roles.building))
    said = np.where(roles.building, 1, -1).take(lattice.labels) * lattice.confidence
    building = things.mean(said) > 0
    hiding, cut_off = _outline_shares(things)
    height = high[2] - low[2]
    free = stands & (hiding > 0.2) & (cut_off < 0.25) & (height > 0.05 * length) & (height < 2.2)
    free |= stands & (cut_off == 0) & (length < 0.6) & (hiding > 0.05)
    if upright.floor is not None:
        table_top = (things.mean(level) > 0.4) & (high[2] > upright.floor + 0.2) & (length > 0.3)
        free |= table_top & (hiding > 0.3)
    flat = things.mean(planes.index > 0) > 0.9
    backdrop = flat & (length > _WALL_LENGTH) & (hiding < 0.03) & (cut_off > 0.1)
    labels, confidence = _classes(chances, roles)

    shaped = things.readings >= _MIN_NODES
    sizeable = things.count >= max(_MIN_NODES, _MIN_UNSUPPORTED * lattice.depth.size)
    kept = np.where(building, free, ~backdrop | (confidence > 0.7))
    kept &= np.where(shaped, (length > _MIN_LENGTH) & (stands | sizeable), sizeable)
    kept &= shaped | (confidence > _SURE) | ~lattice.measured.any()
    kept[0] = False
    order = np.flatnonzero(kept)
    order = order[np.argsort(-things.count[order], kind="stable")][:MAX_OBJECTS]
    numbers = np.zeros(len(things), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    lists = labels, confidence, _facing(things, upright), support
    return Selection(numbers.take(things.numbers), *(values[order] for values in lists))


def _class_chances(things: Regions, classes: int) -> Array:
    """(things, classes) mean probabilities; what a pixel's best class leaves is shared evenly."""
    lattice = things.lattice
    rest = (1 - lattice.confidence) / max(classes - 2, 1)
    own = things.tally(lattice.labels, classes, lattice.confidence - rest)
    chances = own / np.maximum(things.count, 1)[:, None] + things.mean(rest)[:, None]
    chances[:, 0] = 0
    return chances


def _classes(chances: Array, roles: Roles) -> tuple[Array, Array]:
    """The likeliest class that an object can have; with nothing to go by, that of any prop."""
    rank = chances + 1e-4 * roles.any_prop - roles.building
    labels = rank[:, 1:].argmax(1) + 1
    return labels, np.clip(chances[np.arange(len(labels)), labels], 0, 1)


def _outline_shares(things: Regions) -> tuple[Array, Array]:
    """How much of each outline hides something, and how much of it is the picture's edge."""
    borders, numbers = things.borders, things.numbers
    edge = np.concatenate([numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]])
    cut_off = np.bincount(edge, minlength=len(things))
    outline = np.maximum(np.bincount(borders.first, borders.length, len(things)) + cut_off, 1)
    return np.bincount(borders.first, borders.hiding, len(things)) / outline, cut_off / outline


def _supports(things: Regions, level: Array, low: Array, up: Array) -> Array:
    """The height of the level plane next to each thing's lowest part, or NaN."""
    numbers, depth = things.numbers, things.lattice.depth
    level = level & things.lattice.measured
    total, count = np.zeros((2, len(things)))
    for here, there in _NEIGHBOURS:
        at = level[there] & ~level[here] & (numbers[here] != numbers[there])
        owner, height = numbers[here][at], up[there][at]
        rise = low[owner] - height
        fits = (rise > -0.015) & (rise < 0.025 + 0.012 * depth[there][at])
        total += np.bincount(owner[fits], height[fits], len(things))
        count += np.bincount(owner[fits], minlength=len(things))
    return np.divide(total, count, out=np.full(len(things), np.nan), where=count >= 2)


_NEIGHBOURS = [
    (np.s_[:-2], np.s_[2:]),
    (np.s_[:, :-2], np.s_[:, 2:]),
    (np.s_[:, 2:], np.s_[:, :-2]),
]


def _facing(things: Regions, upright: Upright) -> Array:
    """Four times a side's angle is the same on all sides of a box, so it can be averaged."""
    right, forward = np.tensordot(upright.axes[:2], things.lattice.surface.normals, 1)
    weight = (right**2 + forward**2 > 0.8).astype(np.float32)
    angle = 4 * np.arctan2(forward, right)
    cos, sin = things.mean(weight * np.cos(angle)), things.mean(weight * np.sin(angle))
    sides = things.mean(weight)
    boxy = (np.hypot(cos, sin) > 0.5 * sides) & (sides > 0.2)
    return np.where(boxy, np.arctan2(sin, cos) / 4, np.nan)
