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

    def span(self, values: Array) -> tuple[Array, Array]:
        """The least and the greatest of (h, w) float32 values, where depth was measured."""
        low, high = np.full((2, len(self)), [[1e6], [-1e6]], np.float32)
        values = values.take(self._measured)
        np.minimum.at(low, self._of_measured, values)
        np.maximum.at(high, self._of_measured, values)
        return np.minimum(low, high), high

    def tally(self, kinds: Array, count: int, weights: Array | None = None) -> Array:
        """(regions, count): how many nodes of each kind, or their summed weights."""
        cells = self._flat * count + kinds.ravel()
        weights = None if weights is None else weights.ravel()
        return np.bincount(cells, weights, len(self) * count).reshape(-1, count)

    @cached_property
    def borders(self) -> Borders:
        """Borders with region 0 are included."""
        lattice, parts = self.lattice, []
        for (a, b), links in zip((ACROSS, DOWN), lattice.links, strict=True):
            at = self.numbers[a] != self.numbers[b]
            farther = (lattice.depth[b] - lattice.depth[a]) * (lattice.solid[a] & lattice.solid[b])
            parts.append((self.numbers[a][at], self.numbers[b][at], links[at], farther[at]))
        one, other, linked, farther = (np.concatenate(part) for part in zip(*parts, strict=True))
        one, other = one.astype(np.intp), other.astype(np.intp)
        codes = np.concatenate([one * len(self) + other, other * len(self) + one])
        linked, farther = np.tile(linked, 2), np.concatenate([farther, -farther])
        pairs, index, length = np.unique(codes, return_inverse=True, return_counts=True)
        first, second = np.divmod(pairs, len(self))
        gap = np.full(len(pairs), np.inf, np.float32)
        np.minimum.at(gap, index, np.abs(farther))
        touching, hiding = np.bincount(index, linked), np.bincount(index, ~linked & (farther > 0))
        reverse = np.searchsorted(pairs, second * len(self) + first)
        return Borders(first, second, length, touching, hiding, gap, reverse)
