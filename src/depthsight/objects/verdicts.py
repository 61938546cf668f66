"""Whether neighbouring patches are one thing. A verdict over 0 joins them, and one under 0 parts.

Each border is judged twice, from the side of either patch: `a` is that patch and `b` the other.
"""

import numpy as np

from depthsight.frame import Array
from depthsight.objects.regions import Borders
from depthsight.objects.roles import Roles
from depthsight.objects.traits import HAND_HELD, SCRAP, SURE, Traits

FIRM = 2.5
"""A join this strong is made even between groups with different sure labels."""
FLUSH = 2.8
"""From this strength, `b` is the same surface as `a`."""

_LOW = 0.03  # metres high
_CLOSE = 0.04  # metres across a jump in depth


def judge_borders(borders: Borders, traits: Traits, roles: Roles) -> Array:
    """The first rule that applies gives the verdict."""
    pair = _Pairs(borders, traits, roles)
    touch, alike, small = pair.touch, pair.alike, ~pair.large
    kindred = borders.length * (pair.same_class & alike)
    rules = [
        (traits.unmeasured[pair.a], 0.5 * _longest(pair.a, kindred)),
        (traits.unmeasured[pair.b], 0),
        (pair.one_piece_of_furniture(), 4),
        (pair.other_class() & touch & (pair.in_plane | pair.in_front | ~alike), -3),
        (pair.bump(), FLUSH),
        (pair.inner_part(), 2.2),
        (~touch, 0.7 * pair.close()),
        (pair.in_plane, 3),
        (pair.in_front & pair.dish(), 2.2),
        (pair.in_front & small & (~pair.stands | pair.rim()), 1),
        (pair.in_front, np.where(pair.slight(), -1.5, -3)),
        (pair.neighbours(), -2),
        (pair.planar, np.where(alike, FIRM, 2)),  # b falls away behind a: an edge of one body
    ]
    conditions, strengths = zip(*rules, strict=True)
    verdicts = np.select(conditions, strengths, default=np.where(alike, 1.3, 1.0))
    # Among borders of one kind, the longer is believed first.
    return verdicts * (1 + 0.1 * borders.touching / (borders.touching + 20))


class _Pairs:
    """Facts about each border. `in_plane`, `in_front` and `stands` say how b lies to a."""

    def __init__(self, borders: Borders, t: Traits, roles: Roles) -> None:
        self.borders, self.t, self.roles = borders, t, roles
        self.a, self.b = a, b = borders.first, borders.second
        self.touch = borders.touching >= np.minimum(3, 0.5 * borders.length)
        self.alike = t.alike(a, b)
        self.scrap = t.count[b] < SCRAP
        self.large = np.maximum(t.length[a], t.length[b]) > HAND_HELD

        self.both_sure = np.minimum(t.sure[a], t.sure[b]) > SURE
        family = roles.family[t.label]
        kin = (
            self.alike & (family[a] > 0) & (family[a] == family[b]) & (t.sure[a] + t.sure[b] > 0.7)
        )
        self.same_class = kin | (self.both_sure & (t.label[a] == t.label[b]))

        self.planar = t.plane[a] > 0
        self.curved = ~self.planar & (t.plane[b] == 0)
        self.away = np.where(self.planar, t.away[t.plane[a], b], np.inf)
        # A pen on a table is hardly out of its plane, and shows by its colour.
        self.in_plane = self.away < np.where(self.alike | self.scrap | (t.plane[b] > 0), 1.25, 0.9)
        above = (t.low[2, b] > t.high[2, a] - 0.04) & (t.high[2, b] > t.high[2, a] + 0.02)
        before = (t.before[t.plane[a], b] > 0.3) & ~self.in_plane
        self.in_front = np.where(self.planar, before, t.level[a] & above)
        self.stands = self.in_front & t.level[a]
        self.rests = (
            np.bincount(b, self.stands & self.touch & (t.count[a] >= SCRAP), len(t.count)) > 0
        )

    def one_piece_of_furniture(self) -> Array:
        """A seat and its back, but not a table and the small thing that took its label."""
        t, a, b = self.t, self.a, self.b
        folded, ratio = self.roles.folded[t.label[a]], t.length[b] / np.maximum(t.length[a], 1e-6)
        back = np.where(folded, self.alike | (ratio > 0.5), self.alike & (ratio > 0.7))
        fits = np.where(self.stands, back, self.alike | folded | (t.plane[b] == 0))
        near = self.touch | (self.borders.gap < 0.1) | (folded & t.stacked(a, b))
        return self.same_class & self.roles.furniture[t.label[a]] & fits & near

    def other_class(self) -> Array:
        """Labels part small things only if both have a class and a colour of their own."""
        named = self.roles.named[self.t.label]
        believed = self.large | (named[self.a] & named[self.b] & ~self.alike)
        sizeable = ~self.scrap & (self.t.count[self.a] >= SCRAP)
        return ~self.same_class & self.both_sure & sizeable & believed

    def bump(self) -> Array:
        """A sensor's error in a large plane: low, small, and of the plane's colour."""
        slight = (self.t.plane[self.b] == 0) & (self.t.count[self.b] < 0.05 * self.t.count[self.a])
        slight &= ~self.t.level[self.a] | (self.t.extent[2, self.b] < _LOW)
        return self.large & slight & (self.away < 2.5) & self.alike & (self.borders.gap < _CLOSE)

    def inner_part(self) -> Array:
        """The inside of a cup, or a spout sunk into its carton."""
        t, a, b = self.t, self.a, self.b
        lining = t.lines(a, b) & (self.borders.gap < 1.3 * t.extent[0, a])
        inside = lining | t.encloses(a, b, 0.008).all(0)
        return self.curved & ~self.large & ~self.rests[b] & inside

    def close(self) -> Array:
        """A handle just behind its jug."""
        related = self.alike | (self.scrap & self.curved)
        near = self.borders.gap < _CLOSE
        return ~self.large & ~self._both_rest() & ~self.stands & near & related

    def slight(self) -> Array:
        """One of the two is a scrap, or b has a far longer border with another patch."""
        touching, longest = self.borders.touching, np.zeros(len(self.t.count))
        np.maximum.at(longest, self.b, touching)
        return self.scrap | (self.t.count[self.a] < SCRAP) | (touching < 0.25 * longest[self.b])

    def dish(self) -> Array:
        """The side of a plate, whose bottom is an island of another colour in the table's plane."""
        t, a, b = self.t, self.a, self.b
        table = t.mainland()[a]
        ashore = np.bincount(a, b == table, len(t.count)) > 0
        island = self.planar & self.stands & ~self.large & ~ashore[a] & ~t.could_be(table, a)
        return island & (self.alike | (t.high[2, b] - t.high[2, a] < _LOW))

    def rim(self) -> Array:
        """The rim of a dish or a crate, around its flat bottom."""
        return self.alike & (self.t.length[self.b] > 0.9 * self.t.length[self.a])

    def neighbours(self) -> Array:
        """Two things that touch: of other colours, or each on its own foot and joined by a neck."""
        smaller = np.minimum(self.t.count[self.a], self.t.count[self.b])
        neck = (self.borders.length < 0.7 * np.sqrt(smaller)) & self._both_rest()
        neck &= self.t.extent[2, self.a] > _LOW
        contrast = np.abs(self.t.colour[:, self.a] - self.t.colour[:, self.b]).max(0) > 30
        return self.curved & self.t.side_by_side(self.a, self.b) & (~self.alike & contrast | neck)

    def _both_rest(self) -> Array:
        return self.rests[self.a] & self.rests[self.b]


def _longest(owners: Array, lengths: Array) -> Array:
    """Which borders are their owner's longest, and not empty."""
    best = np.ones(owners.max(initial=0) + 1, lengths.dtype)
    np.maximum.at(best, owners, lengths)
    return lengths == best[owners]
