"""Joins patches into things. Each border argues for or against, and the strongest go first."""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.objects.planes import Planes
from depthsight.objects.regions import Regions
from depthsight.objects.roles import Roles
from depthsight.objects.upright import Upright

_SURE = 0.5
_FIRM = 2.5
_PART = 14  # nodes; a smaller patch is a scrap of its neighbour
_SAME_HUE = 0.07
_DISH = 0.45  # metres; a smaller plane may be the bottom of a dish or a crate
_LEDGE = 0.2
_LEG = 0.13
_CLOSE = 0.04


@dataclass(frozen=True, eq=False)
class _Traits:
    """What is known of each patch; `low`, `high` and `extent` are (3, patches) along the axes."""

    count: Array
    hollow: Array  # no depth was measured in it
    plane: Array
    level: Array
    label: Array
    sure: Array
    colour: Array
    low: Array
    high: Array
    extent: Array
    length: Array
    before: Array  # (1 + planes, patches): the share that lies in front of each plane
    away: Array  # the same shape: the mean distance from each plane, in tolerances


def group_patches(
    patches: Regions, planes: Planes, upright: Upright, roles: Roles
) -> tuple[Array, Array]:
    """For each patch, the number of its thing, and whether things can stand on it.

    Thing 0 is the floor, and the nodes that fit nowhere.
    """
    traits = _describe(patches, planes, upright, roles)
    ground = upright.ground[traits.plane] & (roles.building[traits.label] | (traits.sure < 0.75))
    if upright.floor is not None:
        sunk = ~traits.hollow & (traits.high[2] < upright.floor + 0.01)
        ground |= sunk & (traits.plane == 0)
    ground[0], traits.level[0] = True, False
    borders = patches.borders
    verdict = _judge(patches, traits, roles)
    verdict[ground[borders.first] | ground[borders.second]] = 0
    hidden = np.hstack([_hidden_joins(patches, traits, ground), _legs(traits, roles, ground)])
    groups = _join(
        np.where((traits.sure > _SURE) & (traits.length > _DISH / 2), traits.label, 0).tolist(),
        np.concatenate([borders.first, hidden[0]]),
        np.concatenate([borders.second, hidden[1]]),
        np.concatenate([verdict, np.full(hidden.shape[1], _FIRM)]),
    )
    things = np.unique(np.where(ground, 0, groups), return_inverse=True)[1].astype(np.int32)
    return things, traits.level


def _describe(patches: Regions, planes: Planes, upright: Upright, roles: Roles) -> _Traits:
    lattice = patches.lattice
    placed = np.tensordot(upright.axes, lattice.surface.points, 1)
    low, high = np.stack([patches.span(axis) for axis in placed], 1)
    votes = patches.tally(lattice.labels, len(roles.building), lattice.confidence)
    before, away = np.zeros((2, len(planes.offsets) + 1, len(patches)), np.float32)
    # Every other row and column says as much about which side a patch is on.
    numbers = patches.numbers[::2, ::2].ravel().astype(np.intp)
    count = np.maximum(np.bincount(numbers, minlength=len(patches)), 1)
    for number, offsets in enumerate(planes.offsets[:, ::2, ::2], 1):
        before[number] = np.bincount(numbers, (offsets > 1).ravel(), len(patches)) / count
        away[number] = np.bincount(numbers, np.abs(offsets).ravel(), len(patches)) / count
    plane = patches.tally(planes.index, len(before)).argmax(1)
    extent = high - low
    ledge = (extent[:2].max(0) > _LEDGE) & (extent[2] < 0.04) & (extent[:2].min(0) > 2 * extent[2])
    return _Traits(
        patches.count,
        patches.readings == 0,
        plane,
        upright.level[plane] | (ledge & (plane == 0)),
        votes.argmax(1),
        votes.max(1) / np.maximum(patches.count, 1),
        np.stack([patches.mean(lattice.rgb[..., channel]) for channel in range(3)]),
        low,
        high,
        extent,
        extent.max(0),
        before,
        away,
    )


def _judge(patches: Regions, t: _Traits, roles: Roles) -> Array:
    """For each border, from the side of its first patch: over 0 joins, and under 0 parts."""
    borders = patches.borders
    a, b = borders.first, borders.second
    touch = borders.touching >= np.minimum(3, 0.5 * borders.length)
    label, plane = t.label[a], t.plane[a]
    both_sure = np.minimum(t.sure[a], t.sure[b]) > _SURE
    same_class = (label == t.label[b]) & both_sure
    alike = _alike(t, a, b)
    scrap = t.count[b] < _PART
    large = np.maximum(t.length[a], t.length[b]) > _DISH
    other_class = (label != t.label[b]) & both_sure & ~scrap & (t.count[a] >= _PART)
    named = ~(roles.any_prop | roles.building | roles.furniture)
    other_class &= large | (named[label] & named[t.label[b]] & ~alike)

    in_plane = (plane > 0) & (t.away[plane, b] < 1.25)
    in_front = (plane > 0) & (t.before[plane, b] > 0.3) & ~in_plane
    # A ledge too narrow to be found as a plane carries things all the same.
    above = (t.low[2, b] > t.low[2, a] - 0.01) & (t.high[2, b] > t.high[2, a] + 0.02)
    in_front |= (plane == 0) & t.level[a] & above
    stands = in_front & t.level[a]
    rim = ~large & (t.length[b] > 0.9 * t.length[a]) & (alike | ~stands)
    one_piece = same_class & roles.furniture[label]
    one_piece &= np.where(
        stands,
        (roles.folded[label] & (alike | (t.length[b] > 0.5 * t.length[a])))
        | (alike & (t.length[b] > 0.7 * t.length[a])),
        alike | roles.folded[label] | (t.plane[b] == 0),
    )
    free = (plane == 0) & (t.plane[b] == 0)
    rests = np.bincount(b, stands & touch, len(patches)) > 0
    neck = borders.length < 0.7 * np.sqrt(np.minimum(t.count[a], t.count[b]))
    both_rest = rests[a] & rests[b]
    beside = free & _side_by_side(t, a, b) & (~alike | (neck & both_rest))
    close = ~large & ~both_rest & (borders.gap < _CLOSE) & (alike | scrap) & ~stands

    rules = [
        (t.hollow[a], 0.5 * _longest(a, borders.length * (same_class & alike))),
        (t.hollow[b], 0),
        (one_piece & (touch | (borders.gap < 0.1)), 4),
        (other_class & touch & (in_plane | ~alike | in_front), -3),
        (~touch, 0.7 * close),
        (in_plane, 3),
        (in_front & (rim | (~large & ~stands)), 1),
        (in_front, np.where(scrap, -1, -3)),
        (beside, -2),
        (plane > 0, np.where(alike, 2.6, 2)),
    ]
    verdict = np.select(*zip(*rules, strict=True), default=np.where(alike, 1.3, 1.0))
    # Among borders of one kind, the longer is believed first.
    return verdict * (1 + 0.1 * borders.touching / (borders.touching + 20))


def _side_by_side(t: _Traits, a: Array, b: Array) -> Array:
    """Neither is a scrap, nor sits on top of the other as a lid does."""
    shared = np.minimum(t.high[:, a], t.high[:, b]) - np.maximum(t.low[:, a], t.low[:, b])
    smaller = np.minimum(t.extent[:, a], t.extent[:, b])
    return (np.minimum(t.count[a], t.count[b]) >= 2 * _PART) & (shared[2] > 0.5 * smaller[2])


def _alike(t: _Traits, a: Array, b: Array) -> Array:
    """One colour, under more or less light."""
    total = t.colour.sum(0) + 60
    hue, shade = (t.colour + 20) / total, np.log(total)
    return (np.abs(hue[:, a] - hue[:, b]).sum(0) < _SAME_HUE) & (np.abs(shade[a] - shade[b]) < 0.5)


def _legs(t: _Traits, roles: Roles, ground: Array) -> Array:
    """(2, N) pairs of a table top and a post that stands under it."""
    tops = np.flatnonzero(t.level & ~ground & (t.length > _DISH))
    posts = np.flatnonzero((t.extent[:2].max(0) < _LEG) & (t.extent[2] > 0.1) & ~ground)
    a, b = np.repeat(tops, len(posts)), np.tile(posts, len(tops))
    within = (t.low[:2, b] > t.low[:2, a] - 0.03) & (t.high[:2, b] < t.high[:2, a] + 0.03)
    under = within.all(0) & (t.high[2, b] < t.high[2, a]) & (t.low[2, b] < t.low[2, a] - 0.25)
    same_class = (t.label[a] == t.label[b]) & roles.furniture[t.label[a]] & (t.sure[b] > _SURE)
    return np.stack([a, b])[:, under & (_alike(t, a, b) | (same_class & (t.extent[2, b] > 0.3)))]


def _longest(owners: Array, lengths: Array) -> Array:
    """Which borders are their owner's longest."""
    best = np.ones(owners.max(initial=0) + 1, lengths.dtype)
    np.maximum.at(best, owners, lengths)
    return lengths == best[owners]


def _hidden_joins(patches: Regions, t: _Traits, ground: Array) -> Array:
    """(2, N) pairs of patches of one plane and colour, between which a third one stands."""
    borders = patches.borders
    cover, behind = borders.first, borders.second
    covers = (t.plane[behind] > 0) & (t.before[t.plane[behind], cover] > 0.5)
    covers &= ~ground[cover] & ~ground[behind] & (borders.hiding[borders.reverse] == 0)
    cover, behind = cover[covers], behind[covers]
    order = np.lexsort((t.count[behind], t.plane[behind], cover))
    cover, behind = cover[order], behind[order]
    a, b = behind[:-1], behind[1:]
    same = (cover[:-1] == cover[1:]) & (t.plane[a] == t.plane[b])
    same &= np.abs(t.colour[:, a] - t.colour[:, b]).max(0) < 30
    same &= (t.label[a] == t.label[b]) | (np.minimum(t.sure[a], t.sure[b]) < _SURE)
    return np.stack([a[same], b[same]])


def _join(classes: list[int], first: Array, second: Array, verdicts: Array) -> Array:
    """The mutex watershed: a join is refused if a stronger border has parted the two groups.

    Groups with sure and different `classes` (0 is none) need a firm border to join.
    """
    count = len(classes)
    parent = list(range(count))
    rivals: list[set[int]] = [set() for _ in parent]

    def root(patch: int) -> int:
        while parent[patch] != patch:
            parent[patch] = parent[parent[patch]]
            patch = parent[patch]
        return patch

    order = np.lexsort((verdicts, -np.abs(verdicts)))[: np.count_nonzero(verdicts)]
    for a, b, verdict in zip(*(v[order].tolist() for v in (first, second, verdicts)), strict=True):
        a, b = sorted((root(a), root(b)))
        if a == b or b in rivals[a]:
            continue
        if verdict < 0:
            rivals[a].add(b)
            rivals[b].add(a)
            continue
        if verdict < _FIRM and 0 != classes[a] != classes[b] != 0:
            continue
        parent[b], classes[a] = a, classes[a] or classes[b]
        for rival in rivals[b]:
            rivals[rival].add(a)
        rivals[a] |= rivals[b]
    return np.array([root(patch) for patch in range(count)])
