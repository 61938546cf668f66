"""Sums over numbered regions of a lattice, and over the borders between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from depthsight.frame import Array
from depthsight.objects.lattice import ACROSS, DOWN, Lattice


@dataclass(frozen=True, eq=False)
class Borders:
    """Each pair of neighbouring regions, once in each order. Lengths are in nodes.

    Attributes:
        touching: the length along which their surfaces meet.
        hiding: the length along which `first` is in front of `second`, with a gap between.
        gap: the least difference in depth between them.
        reverse: where the same pair stands in the other order.
    """

    first: Array
    second: Array
    length: Array
    touching: Array
    hiding: Array
    gap: Array
    reverse: Array


class Regions:
    """Statistics with one entry for each region, region 0 included."""

    def __init__(self, numbers: Array, lattice: Lattice) -> None:
        self.numbers, self.lattice = numbers, lattice
        self._flat = numbers.ravel().astype(np.intp)
        self.count = np.bincount(self._flat)
        self._measured = np.flatnonzero(lattice.measured)
        self._of_measured = self._flat.take(self._measured)
        self.readings = np.bincount(self._of_measured, minlength=len(self))

    def __len__(self) -> int:
        return len(self.count)

    def mean(self, values: Array) -> Array:
        """The mean of (h, w) values."""
        return np.bincount(self._flat, values.ravel()) / np.maximum(self.count, 1)

    def bounds(self, points: Array) -> tuple[Array, Array]:
        """(3, regions) twice: the bounds of (3, h, w) points, where depth was measured."""
        points = points.reshape(3, -1).take(self._measured, 1)
        return bounds(points, points, self._of_measured, len(self))

    def tally(self, kinds: Array, count: int, weights: Array | None = None) -> Array:
        """(regions, count): how many nodes of each kind, or their summed weights."""
        cells = self._flat * count + kinds.ravel()
        weights = None if weights is None else weights.ravel()
        return np.bincount(cells, weights, len(self) * count).reshape(-1, count)

    @cached_property
    def borders(self) -> Borders:
        """Borders with region 0 are included."""
        lattice, parts = self.lattice, []
        node = np.arange(self.numbers.size).reshape(self.numbers.shape)
        for (a, b), links in zip((ACROSS, DOWN), lattice.links, strict=True):
            at = np.flatnonzero(self.numbers[a] != self.numbers[b])
            parts.append((node[a].take(at), node[b].take(at), links.take(at)))
        here, there, linked = (np.concatenate(part) for part in zip(*parts, strict=True))
        farther = lattice.depth.take(there) - lattice.depth.take(here)
        farther *= lattice.solid.take(here) & lattice.solid.take(there)
        one, other = self._flat.take(here), self._flat.take(there)
        codes = np.concatenate([one * len(self) + other, other * len(self) + one])
        linked, farther = np.tile(linked, 2), np.concatenate([farther, -farther])
        pairs, index, length = np.unique(codes, return_inverse=True, return_counts=True)
        first, second = np.divmod(pairs, len(self))
        gap = np.full(len(pairs), np.inf, np.float32)
        np.minimum.at(gap, index, np.abs(farther))
        touching, hiding = np.bincount(index, linked), np.bincount(index, ~linked & (farther > 0))
        reverse = np.searchsorted(pairs, second * len(self) + first)
        return Borders(first, second, length, touching, hiding, gap, reverse)


def bounds(lows: Array, highs: Array, owners: Array, count: int) -> tuple[Array, Array]:
    """Each owner's least of (3, N) `lows` and greatest of `highs`. With none, both are far down."""
    low, high = np.full((2, 3, count), [[[1e6]], [[-1e6]]], np.float32)
    for axis in range(3):
        np.minimum.at(low[axis], owners, lows[axis])
        np.maximum.at(high[axis], owners, highs[axis])
    return np.minimum(low, high), high
