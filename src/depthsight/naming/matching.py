"""Finds the enrolled object that a view is nearest to, and decides if it is that object.

docs/objects.md says on which views the weights were chosen.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np

from depthsight.frame import Array
from depthsight.naming.descriptors import BINS, Description, Query
from depthsight.naming.patches import best_cosines, variety

MAX_DISTANCE = 0.54
"""A view that is farther than this from every enrolled object is unknown."""

_PATCHES, _WHOLE = 1.2, 4.5
_BALANCED, _AS_SEEN, _EXPOSED = 0.7, 0.15, 0.3
_SIZE, _FAR_SIZE = 0.4, 2.5
_POSE_SIZE = 0.25  # the log ratio by which what shows of one object changes with its pose
_NO_SIZE = 0.02  # what size adds between two views of one object, on average

_HIDDEN_SIZE = 2.0  # by how much the log size may fall short, for each share of outline hidden
_MOST_HIDDEN_SIZE = 0.8
_EXCUSED = 0.8  # of that shortfall; the rest lets the pack of the nearest size win a tie
_HIDDEN_RELIEF = 0.25  # of the cost: a part is less like its object, and less like any other
_WELL_HIDDEN = 0.25  # the share of the outline that earns all of that relief

# A plain object is near every other plain one, so its cost is raised; a busy print's is lowered.
_USUAL_VARIETY, _VARIETIES, _VARIETY_POWER = 0.3, (0.12, 0.45), 0.25

_SHORTLIST = 64  # views
_POOLED = 3  # views of one object; with more, a much enrolled one would attract strangers
_CANDIDATES = 5  # objects
_NEIGHBOURING = 0.5  # views whose looks are farther apart have nothing real between them
_SKETCH = 64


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
    """Named descriptions. A large index shortlists by their mean codes, colours and sizes."""

    def __init__(self, names: Sequence[str], views: Sequence[Description]) -> None:
        self.names, self.views = list(names), views
        self._log_sizes = np.array([view.log_size for view in views], np.float32)
        self._sketches = None
        if len(views) > _SHORTLIST:
            self._sketches = _sketches([view.codes for view in views], *_histograms(views))

    def match(self, query: Query, max_distance: float = MAX_DISTANCE) -> Match:
        """The nearest object, named if it is within `max_distance`."""
        if not self.names:
            return Match(None, None, math.inf)
        size_costs = self._size_costs(query.log_size, query.hidden)
        rows = self._shortlist(query, size_costs)
        views = [self.views[row] for row in rows]
        # (views, patches). Only the query's patches count, so what is hidden costs nothing.
        patch_costs = _PATCHES * (1 - best_cosines(query.codes, [view.codes for view in views]))
        looks, look_costs = _looks(query, views)
        view_costs = look_costs + size_costs[rows]
        by_name: dict[str, list[int]] = {}
        for place in np.argsort(patch_costs.mean(1) + view_costs, kind="stable").tolist():
            by_name.setdefault(self.names[rows[place]], []).append(place)
        # Each patch takes its best match in any pooled view: a side seen between two shows both.
        cost, nearest = min(
            (patch_costs[own[:_POOLED]].min(0).mean() + _blended(looks[own], view_costs[own]), name)
            for name, own in islice(by_name.items(), _CANDIDATES)
        )
        plainness = (_USUAL_VARIETY / np.clip(variety(query.codes), *_VARIETIES)) ** _VARIETY_POWER
        distance = _distance(float(cost * plainness), query.hidden)
        return Match(nearest if distance <= max_distance else None, nearest, distance)

    def has_size(self, log_size: float, hidden: float, max_distance: float) -> bool:
        """Whether any view is near enough in size alone; if not, describing is wasted."""
        least = self._size_costs(log_size, hidden).min(initial=math.inf)
        return _distance(float(least), hidden) <= max_distance

    def _size_costs(self, log_size: float, hidden: float) -> Array:
        """Hiding explains a view that is too small, but never one that is too large."""
        excess = log_size - self._log_sizes
        excused = _EXCUSED * np.clip(-excess, 0, min(_HIDDEN_SIZE * hidden, _MOST_HIDDEN_SIZE))
        ratio = np.abs(excess) - excused
        costs = _SIZE * ratio + _FAR_SIZE * np.maximum(ratio - _POSE_SIZE, 0)
        return np.where(np.isnan(costs), np.float32(_NO_SIZE), costs)

    def _shortlist(self, query: Query, size_costs: Array) -> Array:
        if self._sketches is None:
            return np.arange(len(self.views))
        (sketch,) = _sketches([query.codes], query.balanced[None], query.as_seen[None])
        # Not by BLAS: its threads would spin on afterwards, and slow the network down.
        rough = size_costs - np.einsum("vs,s->v", self._sketches, sketch)
        return np.sort(np.argpartition(rough, _SHORTLIST)[:_SHORTLIST])


def _distance(cost: float, hidden: float) -> float:
    """Squared, so that a good match lies well under the limit and not just under it."""
    return (max(cost, 0.0) * (1 - _HIDDEN_RELIEF * min(hidden / _WELL_HIDDEN, 1))) ** 2


def _histograms(views: Sequence[Description]) -> tuple[Array, Array]:
    balanced, as_seen = [view.balanced for view in views], [view.as_seen for view in views]
    return np.array(balanced, np.float32), np.array(as_seen, np.float32)


def _looks(query: Query, views: Sequence[Description]) -> tuple[Array, Array]:
    """Each view's class token and colours in one vector, and their cost to the query.

    Half the squared distance between two such vectors is the cost between those two views.
    """
    balanced, as_seen = _histograms(views)
    wholes = np.array([view.wholes for view in views], np.float32)
    turn_costs = _half_squared(wholes - query.whole)
    costs = (
        _WHOLE * turn_costs.min(1)
        + _BALANCED * _half_squared(balanced - query.balanced)
        + _AS_SEEN * _half_squared(as_seen - query.as_seen)
        + _EXPOSED * (1 - np.einsum("vb,eb->ve", as_seen, query.exposed).max(1))
    )
    turned = wholes[np.arange(len(views)), turn_costs.argmin(1)]
    parts = (turned, _WHOLE), (balanced, _BALANCED), (as_seen, _AS_SEEN + _EXPOSED)
    return np.hstack([part * math.sqrt(weight) for part, weight in parts]), costs


def _blended(looks: Array, costs: Array) -> float:
    """The cost of an object's best view, or of that view's blend with another of its views.

    The costs are close to squared Euclidean ones, so a midpoint's follows from its two ends'.
    """
    best = costs.argmin()
    apart = np.minimum(_half_squared(looks - looks[best]), _NEIGHBOURING)
    return float(((costs[best] + costs) / 2 - apart / 4).min())


def _half_squared(differences: Array) -> Array:
    """Between unit vectors, this is the cosine distance."""
    return np.asarray(np.einsum("...n,...n->...", differences, differences) / 2)


def _sketches(codes: list[Array], balanced: Array, as_seen: Array) -> Array:
    """For each view a short vector, whose dot product with another falls as their cost rises."""
    parts = [
        (np.array([own.sum(0, np.float32) for own in codes]), _PATCHES),
        (np.einsum("vb,sb->vs", balanced, _projection()), _BALANCED),
        (np.einsum("vb,sb->vs", as_seen, _projection()), _AS_SEEN + _EXPOSED),
    ]
    return np.hstack(
        [
            part * (math.sqrt(weight) / np.linalg.norm(part, axis=1)[:, None])
            for part, weight in parts
        ]
    )


@cache
def _projection() -> Array:
    return np.random.default_rng(0).standard_normal((_SKETCH, BINS), np.float32)
