"""Follows the objects of many frames through the voxels.

One frame's masks split a thing and the next one's join it to its neighbour. So nothing is decided
here: each voxel votes for a part, and each pair of parts counts how often one mask held both.
`things` joins the parts when the map is asked.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from depthsight.frame import Array
from depthsight.mapping.observation import Observation
from depthsight.mapping.views import View, keep_view
from depthsight.mapping.voxels import vectors

_LEAST_IOU = 0.25
_BACKGROUND = 0.3  # the weight of a mask's voxels that earlier frames gave to no object
_MOST_LEAD = 4  # views
_LEAST_SHOWN = 0.05  # of a part's voxels, for a frame to say anything of it
_OWN_VIEW = 0.4  # of a mask's voxels, for its picture to be of the part
_PRUNING = 32  # new links, after which those to parts that have ended are dropped
_SPREADS, _NEARBY = 2.0, 6  # deviations and voxels, within which two parts may be one thing


@dataclass(eq=False)
class Part:
    """Voxels that masks have mostly held together.

    Attributes:
        size, peak: how many it has, and the most that it has had.
        sightings: the frames in which it was found.
        links: for each nearby part with a lower number, the weight of the frames in which one
            mask held both, and of all in which masks held both.
        names: votes, from the frames' own objects.
        views: its best pictures.
        id: of the thing that it was last listed in; 0 if it never was.
    """

    size: int = 0
    peak: int = 0
    sightings: int = 0
    links: dict[int, list[float]] = field(default_factory=dict)
    names: Counter[str] = field(default_factory=Counter)
    views: list[View] = field(default_factory=list)
    id: int = 0


class Parts:
    """The parts that have voxels, by number."""

    def __init__(self) -> None:
        self.by_number: dict[int, Part] = {}
        self.last_number = self.last_id = 0

    def vote(self, records: Array, seen: Observation) -> None:
        """Match a frame's masks to the parts, and let its voxels vote. Call it before `fuse`."""
        before, masks = records["part"].copy(), seen.objects.astype(np.intp)
        numbers, index = np.unique(np.append(before, 0), return_inverse=True)
        index, count = index[:-1], len(seen.sightings) + 1
        weights = np.where(before > 0, records["found"], _BACKGROUND * (records["belief"] > 0))
        overlap = np.bincount(masks * len(numbers) + index, weights, count * len(numbers))
        overlap = overlap.reshape(count, -1).astype(float)
        self._link(numbers, index, overlap, vectors(records, "place"))

        matches = self._match(numbers, overlap)
        votes = matches.take(masks)
        lead = records["lead"] + np.where(votes == before, seen.trust, -seen.trust) * (votes > 0)
        after = np.where(lead < 0, votes, before)
        records["part"], records["lead"] = after, np.minimum(np.abs(lead), _MOST_LEAD)
        changed = np.flatnonzero(after != before)
        self._resize(after[changed], 1)
        self.lose(before[changed])

        areas, owned = np.bincount(masks, None, count), np.bincount(masks, after == votes, count)
        for mask in np.flatnonzero(owned[1:] > _OWN_VIEW * areas[1:]).tolist():
            part, sighting = self.by_number[int(matches[mask + 1])], seen.sightings[mask]
            part.sightings = max(part.sightings, 1)
            if sighting.name is not None:
                part.names[sighting.name] += 1
            keep_view(part.views, sighting, seen, min(1, owned[mask + 1] / part.size))

    def lose(self, numbers: Array) -> None:
        """Each of these numbers stands for a voxel that its part no longer has."""
        self._resize(numbers, -1)

    def _resize(self, numbers: Array, sign: int) -> None:
        numbers, counts = np.unique(numbers[numbers > 0], return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            part = self.by_number.setdefault(number, Part())
            part.size += sign * count
            part.peak = max(part.peak, part.size)
            if part.size == 0:
                del self.by_number[number]

    def _match(self, numbers: Array, overlap: Array) -> Array:
        """For 0 and each mask, a part's number: the one that fits it best, or a new one."""
        union = overlap.sum(0) + overlap.sum(1, keepdims=True) - overlap
        fit = overlap / np.maximum(union, 1e-9)
        fit[0] = fit[:, 0] = 0
        best = fit.argmax(1)
        is_mutual = (fit.max(1) > _LEAST_IOU) & (fit.argmax(0)[best] == np.arange(len(fit)))
        is_new = ~is_mutual
        is_new[0] = False
        matches = numbers[best] * is_mutual
        matches[is_new] = self.last_number + 1 + np.arange(np.count_nonzero(is_new))
        self.last_number += int(np.count_nonzero(is_new))
        return np.asarray(matches, np.int32)

    def _link(self, numbers: Array, index: Array, overlap: Array, places: Array) -> None:
        parts = [self.by_number[number] for number in numbers[1:].tolist()]
        counts = np.bincount(index, minlength=len(numbers))[1:]
        shown = counts / np.array([part.size for part in parts], float)
        shares = overlap[1:, 1:] / np.maximum(overlap[:, 1:].sum(0), 1e-9)
        found = shares.sum(0)
        for at in np.flatnonzero((found > 0.5) & (shown > _LEAST_SHOWN)).tolist():
            parts[at].sightings += 1

        middles, squares = (
            np.array([np.bincount(index, row, len(numbers))[1:] for row in values]) / counts
            for values in (places, places.astype(float) ** 2)
        )
        spread = _SPREADS * np.sqrt(np.maximum(squares - middles**2, 0).sum(0))
        apart = np.linalg.norm(middles[:, None] - middles[..., None], axis=0)
        is_near = apart < spread + spread[:, None] + _NEARBY
        weight = np.sqrt(np.outer(shown, shown)) * (shown > _LEAST_SHOWN)
        weight = np.minimum(weight, weight.T)
        together, both = weight * (shares.T @ shares), weight * np.outer(found, found)
        pairs = np.nonzero(np.tril(is_near | (together > 0), -1) & (both > 0))
        columns = pairs[0], numbers[pairs[1] + 1], together[pairs], both[pairs]
        for at, other, joined, judged in zip(*(c.tolist() for c in columns), strict=True):
            links = parts[at].links
            if (link := links.get(other)) is None:
                links[other] = [joined, judged]
                if len(links) % _PRUNING == 0:
                    parts[at].links = {n: v for n, v in links.items() if n in self.by_number}
            else:
                link[0] += joined
                link[1] += judged
