"""Joins patches into things. Each border argues for or against, and the strongest go first."""

import numpy as np

from depthsight.frame import Array
from depthsight.objects.regions import Borders
from depthsight.objects.roles import Roles
from depthsight.objects.traits import HAND_HELD, SURE, Traits
from depthsight.objects.upright import Upright
from depthsight.objects.verdicts import FIRM, FLUSH, judge_borders

_LEG = 0.13  # metres across


def group_patches(borders: Borders, t: Traits, upright: Upright, roles: Roles) -> Array:
    """For each patch, the number of its thing. 0 is the floor, and the nodes that fit nowhere."""
    verdicts = judge_borders(borders, t, roles)
    ground = _ground(borders, verdicts, t, upright, roles)
    verdicts[ground[borders.first] | ground[borders.second]] = 0
    unseen = np.hstack(
        [_hidden_joins(borders, t, ground), _legs(t, roles, ground), _gaps(t, ground)]
    )
    groups = _join(
        np.where((t.sure > SURE) & (t.length > 0.8 * HAND_HELD), t.label, 0).tolist(),
        np.concatenate([borders.first, unseen[0]]),
        np.concatenate([borders.second, unseen[1]]),
        np.concatenate([verdicts, np.full(unseen.shape[1], FIRM)]),
    )
    return np.unique(np.where(ground, 0, groups), return_inverse=True)[1].astype(np.int32)


def _ground(borders: Borders, verdicts: Array, t: Traits, upright: Upright, roles: Roles) -> Array:
    """Which patches are floor. Only a very sure label, such as a mat's, lifts one out of it."""
    building = roles.building[t.label]
    ground = upright.ground[t.plane] & (building | (t.sure < 0.75))
    if upright.floor is not None:
        ground |= ~t.unmeasured & (t.plane == 0) & (t.high[2] < upright.floor + 0.01)
    flush = borders.second[ground[borders.first] & (verdicts >= FLUSH)]
    ground[flush[building[flush]]] = ground[0] = True
    return ground


def _gaps(t: Traits, ground: Array) -> Array:
    """(2, N) pairs of a table top and a piece of it that shows, often in shadow, amid clutter."""
    pieces = np.flatnonzero(t.level & (t.plane > 0) & ~ground)
    tops = t.mainland()[pieces]
    amid = t.encloses(tops, pieces, 0.02).all(0) & t.could_be(tops, pieces) & ~ground[tops]
    return np.stack([tops, pieces])[:, amid]


def _legs(t: Traits, roles: Roles, ground: Array) -> Array:
    """(2, N) pairs of a table top and a post that stands under it."""
    tops = np.flatnonzero(t.level & ~ground & (t.length > HAND_HELD))
    posts = np.flatnonzero((t.extent[:2].max(0) < _LEG) & (t.extent[2] > 0.1) & ~ground)
    a, b = np.repeat(tops, len(posts)), np.tile(posts, len(tops))
    under = (t.high[2, b] < t.high[2, a]) & (t.low[2, b] < t.low[2, a] - 0.25)
    under &= t.encloses(a, b, 0.03)[:2].all(0)
    same_class = (t.label[a] == t.label[b]) & roles.furniture[t.label[a]] & (t.sure[b] > SURE)
    return np.stack([a, b])[:, under & (t.alike(a, b) | (same_class & (t.extent[2, b] > 0.3)))]


def _hidden_joins(borders: Borders, t: Traits, ground: Array) -> Array:
    """(2, N) pairs of patches of one plane and colour, between which a third one stands."""
    cover, behind = borders.first, borders.second
    covers = (t.plane[behind] > 0) & (t.before[t.plane[behind], cover] > 0.5)
    covers &= ~ground[cover] & ~ground[behind] & (borders.hiding[borders.reverse] == 0)
    cover, behind = cover[covers], behind[covers]
    order = np.lexsort((t.count[behind], t.plane[behind], cover))
    cover, behind = cover[order], behind[order]
    a, b = behind[:-1], behind[1:]
    same = (cover[:-1] == cover[1:]) & (t.plane[a] == t.plane[b])
    same &= np.abs(t.colour[:, a] - t.colour[:, b]).max(0) < 30
    same &= (t.label[a] == t.label[b]) | (np.minimum(t.sure[a], t.sure[b]) < SURE)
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
        if verdict < FIRM and 0 != classes[a] != classes[b] != 0:
            continue
        parent[b], classes[a] = a, classes[a] or classes[b]
        for rival in rivals[b]:
            rivals[rival].add(a)
        rivals[a] |= rivals[b]
    return np.array([root(patch) for patch in range(count)])
