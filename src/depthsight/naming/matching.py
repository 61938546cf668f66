"""Finds the enrolled object that a description is nearest to, and decides if it is that object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from depthsight.frame import Array
from depthsight.naming import descriptors

MAX_DISTANCE = 0.54
"""A view that is farther than this from every enrolled object is unknown."""

_SHORTLIST = 256
_SKETCH = 128
_CANDIDATES = 12  # views
_BLENDED = 3
_NEIGHBOURING = 1.0  # views that are farther apart have nothing real between them


@dataclass(frozen=True)
class Match:
    """What a gallery makes of one view.

    Attributes:
        name: the object's name, or None if it is unknown.
        nearest: the nearest enrolled name however far it is; None in an empty gallery.
        distance: to that object: 0 for an enrolled view, and infinite in an empty gallery.
        box: x0, y0, x1, y1 of the pixels that were compared.
    """

    name: str | None
    nearest: str | None
    distance: float
    box: tuple[int, int, int, int] | None = None


class Index:
    """Named descriptions, one a row. A large index shortlists by a random projection."""

    def __init__(self, names: Sequence[str], views: Array) -> None:
        self.names, self.views = list(names), views
        self._tails = np.asfortranarray(views[:, descriptors.LOOKS :])
        self._sketches = _sketch(views) if len(views) > 4 * _SHORTLIST else None

    def match(self, query: Array, max_distance: float = MAX_DISTANCE) -> Match:
        """The nearest object, named if it is within `max_distance`."""
        if not self.names:
            return Match(None, None, math.inf)
        rows = self._shortlist(query)
        views = self.views[rows]
        distances = descriptors.distances(query, views)
        candidates: dict[str, list[int]] = {}
        for row in np.argsort(distances, kind="stable")[:_CANDIDATES].tolist():
            candidates.setdefault(self.names[rows[row]], []).append(row)
        distance, nearest = min(
            (_to_object(views[own[:_BLENDED]], distances[own[:_BLENDED]]), name)
            for name, own in candidates.items()
        )
        return Match(nearest if distance <= max_distance else None, nearest, distance)

    def has_size(self, log_size: float, max_distance: float) -> bool:
        """Whether any view is near enough in size alone; if not, describing is wasted."""
        return bool((descriptors.size_costs(log_size, self._tails[:, -1]) <= max_distance).any())

    def _shortlist(self, query: Array) -> Array:
        if self._sketches is None:
            return np.arange(len(self.views))
        # Not by BLAS: its threads would spin on afterwards, and slow the network down.
        similarity = np.einsum("vs,s->v", self._sketches, _sketch(query))
        rough = descriptors.distances(query, self._tails, similarity)
        return np.sort(np.argpartition(rough, _SHORTLIST)[:_SHORTLIST])


def _to_object(views: Array, distances: Array) -> float:
    """To the nearest of an object's views, or to a blend of two: a side seen between them.

    The distances are close to squared Euclidean ones, so a midpoint's follows from its two ends'.
    """
    best = float(distances[0])
    for i in range(len(views) - 1):
        apart = np.minimum(descriptors.distances(views[i], views[i + 1 :]), _NEIGHBOURING)
        best = min(best, float(((distances[i] + distances[i + 1 :]) / 2 - apart / 4).min()))
    return max(best, 0.0)


def _sketch(descriptions: Array) -> Array:
    """Short vectors as long as the looks, whose dot products are close to theirs."""
    looks = descriptions[..., : descriptors.LOOKS]
    short = looks @ _projection()
    return short * (
        math.sqrt(descriptors.SAME_LOOKS) / np.linalg.norm(short, axis=-1, keepdims=True)
    )


@cache
def _projection() -> Array:
    return np.random.default_rng(0).standard_normal((descriptors.LOOKS, _SKETCH), np.float32)
