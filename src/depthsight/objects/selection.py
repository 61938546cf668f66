"""Which things are objects rather than building or noise, and each one's class and footing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from depthsight.frame import Array
from depthsight.objects.regions import Regions, bounds
from depthsight.objects.roles import Roles
from depthsight.objects.traits import SCRAP, SURE, Traits
from depthsight.objects.upright import Upright

MAX_OBJECTS = 255
_MIN_NODES = 10
_MIN_UNSUPPORTED = 0.002  # of the picture, for a thing that is not seen to stand on anything
_MIN_LENGTH = 0.02  # metres
_WALL_LENGTH = 1.2
_MIN_RISE = 0.009
_RAMP_NODES = 80
_NEIGHBOURS: list[tuple[Any, Any]] = [
    (np.s_[:-2], np.s_[2:]),
    (np.s_[:, :-2], np.s_[:, 2:]),
    (np.s_[:, 2:], np.s_[:, :-2]),
]  # below, right and left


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


@dataclass(frozen=True, eq=False)
class _Shapes:
    """For each thing. `hiding` and `cut_off` are the shares of its outline that lie in front of
    something, and on the picture's edge. `rise` is from its support to its top, or NaN."""

    top: Array
    height: Array
    length: Array
    support: Array
    rise: Array
    outline: Array
    hiding: Array
    cut_off: Array
    flat: Array
    level: Array

    @classmethod
    def of(cls, things: Regions, level: Array, groups: Array, t: Traits, up: Array) -> "_Shapes":
        known = ~t.unmeasured
        low, high = bounds(t.low[:, known], t.high[:, known], groups[known], len(things))
        support = _supports(things, level, low[2], up)
        flat, level = (
            np.bincount(groups, t.count * flag, len(things)) / np.maximum(things.count, 1)
            for flag in (t.plane > 0, t.level)
        )
        extent = high - low
        lengths = high[2], extent[2], extent.max(0), support, high[2] - support
        return cls(*lengths, *_outlines(things), flat, level)


def select_objects(
    patches: Regions, groups: Array, traits: Traits, upright: Upright, roles: Roles
) -> Selection:
    """Keep the objects among the things that `groups` makes of the patches."""
    lattice = patches.lattice
    things = Regions(groups.take(patches.numbers), lattice)
    level = (traits.level & (traits.count >= SCRAP)).take(patches.numbers)
    shapes = _Shapes.of(things, level, groups, traits, upright.places[2])
    labels, confidence = _classes(_class_chances(things, len(roles.building)), roles)
    signs = np.where(roles.building, np.float32(1), np.float32(-1))
    building = things.mean(signs.take(lattice.labels) * lattice.confidence) > 0

    # Where shape is clear it overrules the label, either way.
    kept = np.where(
        building, _stands_free(shapes, upright), ~_backdrop(shapes) | (confidence > 0.7)
    )
    kept &= _substantial(things, shapes, confidence, building)
    kept[0] = False
    order = np.flatnonzero(kept)
    order = order[np.argsort(-things.count[order], kind="stable")][:MAX_OBJECTS]
    numbers = np.zeros(len(things), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    lists = labels, confidence, _facing(things, upright), shapes.support
    return Selection(numbers.take(things.numbers), *(values[order] for values in lists))


def _stands_free(s: _Shapes, upright: Upright) -> Array:
    """A body on a surface, or a table top over the floor."""
    body = (s.height > np.maximum(0.025, 0.05 * s.length)) & (s.height < 2.2) & (s.rise > _MIN_RISE)
    free = body & (s.hiding > 0.2) & (s.cut_off < 0.25)
    free |= (s.rise > 0.02) & (s.cut_off == 0) & (s.length < 0.6)
    if upright.floor is not None:
        free |= (
            (s.level > 0.4) & (s.top > upright.floor + 0.2) & (s.length > 0.3) & (s.hiding > 0.3)
        )
    return free


def _backdrop(s: _Shapes) -> Array:
    """A long plane that runs out of the picture and hides nothing."""
    return (s.flat > 0.9) & (s.length > _WALL_LENGTH) & (s.hiding < 0.03) & (s.cut_off > 0.1)


def _substantial(things: Regions, s: _Shapes, confidence: Array, building: Array) -> Array:
    """Not a speck, a sliver along an edge, or a guess in a hole."""
    measured, stands = things.lattice.measured, s.rise > _MIN_RISE
    sizeable = things.count >= max(_MIN_NODES, _MIN_UNSUPPORTED * measured.size)
    # Most sensors give no depth along the picture's edge.
    believed = ~measured.any() | ((confidence > SURE) & (s.cut_off < 0.25))
    shaped = (s.length > _MIN_LENGTH) & (stands | sizeable)
    sliver = things.count < s.outline * np.where(s.cut_off > 0.3, 1.3, 0.55)
    # Sensors smear a jump in depth into a ramp, which is all folds.
    sliver |= (things.count < _RAMP_NODES) & (things.mean(things.lattice.hollows) > 0.6)
    pen = stands & ~building & (s.rise < 0.04) & (s.hiding < 0.3) & (s.cut_off == 0)
    return np.where(things.readings >= _MIN_NODES, shaped, sizeable & believed) & (~sliver | pen)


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


def _outlines(things: Regions) -> tuple[Array, Array, Array]:
    """Each outline's length in nodes, and its `hiding` and `cut_off` shares."""
    borders, numbers = things.borders, things.numbers
    edge = np.concatenate([numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]])
    cut_off = np.bincount(edge, minlength=len(things))
    outline = np.maximum(np.bincount(borders.first, borders.length, len(things)) + cut_off, 1)
    hiding = np.bincount(borders.first, borders.hiding, len(things))
    return outline, hiding / outline, cut_off / outline


def _supports(things: Regions, level: Array, low: Array, up: Array) -> Array:
    """The height of the level plane next to each thing's lowest part, or NaN."""
    numbers, depth = things.numbers, things.lattice.depth
    level = level & things.lattice.measured
    total, count = np.zeros((2, len(things)))
    for here, there in _NEIGHBOURS:
        at = level[there] & (numbers[here] != numbers[there])
        owner, height = numbers[here][at], up[there][at]
        rise = low[owner] - height
        fits = (rise > -0.015) & (rise < 0.025 + 0.012 * depth[there][at])
        total += np.bincount(owner[fits], height[fits], len(things))
        count += np.bincount(owner[fits], minlength=len(things))
    return np.divide(total, count, out=np.full(len(things), np.nan), where=count >= 2)


def _facing(things: Regions, upright: Upright) -> Array:
    """Four times a side's angle is the same on all sides of a box, so it can be averaged."""
    right, forward = upright.normals[:2]
    cos2, sin2 = right**2 - forward**2, 2 * right * forward
    weight = cos2**2 + sin2**2  # 1 on an upright side, and 0 on a top
    cos, sin = things.mean(weight * (cos2**2 - sin2**2)), things.mean(weight * 2 * cos2 * sin2)
    sides = things.mean(weight**2)
    boxy = (np.hypot(cos, sin) > 0.5 * sides) & (sides > 0.2)
    return np.where(boxy, np.arctan2(sin, cos) / 4, np.nan)
