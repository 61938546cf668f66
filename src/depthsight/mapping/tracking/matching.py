"""Which of a frame's objects is which known thing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.motions import moved
from depthsight.mapping.tracking.tracks import SAMPLES, Sighting, Track
from depthsight.mapping.tracking.view import View

_LEAST_OVERLAP = 0.25  # intersection over union, of what is not hidden
_FEWEST_HITS = 5
_WITHIN, _LEAST_PART = 0.8, 0.08  # of a track and of a sighting, if the rest has just come to light
_STALE = 0.8  # a track that was missed counts so much, against one that was just seen
_STANDING_DEPTH, _MOVING_DEPTH = 0.012, 0.04  # shares of the depth by which a surface may be off
_LEAST_DEPTH = 0.008  # metres
_RANKS = np.linspace(0.1, 0.9, 9)  # the ends hold what lies beside a thing
_BLACK = 20.0  # grey levels that are added, as dark colours are mostly noise
_UNLIKE = 0.09  # of their brightness, by which two things' sorted colours differ
_MOST_SHADING = 1.8
_REACH = 0.5  # metres beyond its own size that a thing moves between two sightings
_LIKE_AREA = 2.5


@dataclass(frozen=True, eq=False)
class Overlaps:
    """Where the tracks' samples fall in a frame.

    Attributes:
        scores: (tracks, sightings), the intersection over union of what is not hidden.
        covered: the same shape: the share of the track's visible samples on the sighting.
        explained: the same shape: the share of the sighting that the track covers.
        behind: the same shape: the share of the track's samples behind which the sighting lies.
        unseen: (tracks,), the share that is `hidden` behind something, or out of the picture.
        gone: (tracks,), the share through which the camera sees.
        owners: (tracks, SAMPLES), 1 + the index of the sighting that each lies on, or 0.
        pixels: the same shape, flat indices into the view.
    """

    scores: Array
    covered: Array
    explained: Array
    behind: Array
    hidden: Array
    unseen: Array
    gone: Array
    owners: Array
    pixels: Array

    @classmethod
    def measure(
        cls,
        tracks: Sequence[Track],
        sightings: Sequence[Sighting],
        instances: Array,
        view: View,
        camera_from_world: Array,
        is_still: bool,
    ) -> "Overlaps":
        """`instances` is the id map of the sightings, at the view's size."""
        shape = len(tracks), SAMPLES
        points = np.array([track.whole.points for track in tracks]).reshape(*shape, 3)
        points = moved(points, camera_from_world)
        places, z = view.project(points), points[..., 2]
        inside = view.holds(places)
        x, y = np.moveaxis(np.rint(places * inside[..., None]).astype(np.intp), 2, 0)
        pixels = y * view.size[0] + x
        least, greatest = np.moveaxis(view.depth_range[y, x], 2, 0)
        measured = np.array([track.whole.is_measured for track in tracks], bool).reshape(shape)
        measured &= inside & (least > 0)
        tolerance = _LEAST_DEPTH + z * (_STANDING_DEPTH if is_still else _MOVING_DEPTH)
        hidden, gone = measured & (greatest < z - tolerance), measured & (least > z + tolerance)
        ids = instances.take(pixels) * inside
        owners = ids * (~hidden & ~gone)

        def count(numbers: Array) -> Array:
            cells = numbers + (len(sightings) + 1) * np.arange(len(tracks))[:, None]
            counts = np.bincount(cells.ravel(), minlength=len(tracks) * (len(sightings) + 1))
            return counts.reshape(len(tracks), len(sightings) + 1)[:, 1:]

        hits, visible = count(owners), (inside & ~hidden).sum(1, keepdims=True)
        distance = np.maximum((z * inside).sum(1) / np.maximum(inside.sum(1), 1), 1e-3)
        a_sample = np.array([track.whole.area for track in tracks]) / distance**2 / SAMPLES
        areas = np.array([x.area / x.distance**2 for x in sightings]) / a_sample[:, None]
        areas = np.maximum(areas, np.maximum(hits, 1))
        scores = hits / (visible + areas - hits) * (hits >= _FEWEST_HITS)
        behind = count(ids * gone) / np.maximum(visible, 1)
        shares = hidden.mean(1), (hidden | ~inside).mean(1), gone.mean(1)
        return cls(
            scores, hits / np.maximum(visible, 1), hits / areas, behind, *shares, owners, pixels
        )


def match(
    tracks: Sequence[Track],
    sightings: Sequence[Sighting],
    overlaps: Overlaps,
    view: View,
    *,
    is_new: Array,
    may_be_swapped: Array,
    is_disturbed: Array,
    may_recede: Array,
) -> dict[int, int]:
    """For each sighting that has one, the index of its track.

    Things are matched by their place, and then those that have moved by their looks.

    Args:
        is_new: for each sighting, whether its pixels have changed.
        may_be_swapped: whether so many have that it needs the looks of the thing in its place.
        is_disturbed: for each track, whether its pixels have changed.
        may_recede: for each track, whether what shows just behind its place may be itself. With
            goods, that is the next in the row.
    """
    recent = np.array([track.missed == 0 for track in tracks], bool)
    is_revealed = is_new & (overlaps.covered > _WITHIN) & (overlaps.scores > _LEAST_PART)
    scores = overlaps.scores * ((overlaps.scores > _LEAST_OVERLAP) | is_revealed)
    scores *= np.where(recent, 1, _STALE)[:, None]
    for row, column in zip(*np.nonzero(scores * may_be_swapped), strict=True):
        hits = overlaps.owners[row] == column + 1
        now = view.colour.reshape(-1, 3)[overlaps.pixels[row, hits]]
        before = tracks[row].whole
        if before.is_lit and not view.is_dark and not look_alike(before.colours[hits], now):
            scores[row, column] = 0
    pairs = _best_pairs(scores)

    has_left = (overlaps.gone > 0.5) | ((overlaps.unseen < 0.5) & is_disturbed)
    has_left |= np.array([track.is_moving for track in tracks], bool)
    has_left[list(pairs.values())] = False
    is_free = is_new.copy()
    is_free[list(pairs)] = False
    is_free &= overlaps.explained[list(pairs.values())].sum(0) < 0.5  # no piece of a known thing
    is_open = has_left[:, None] & is_free & (may_recede[:, None] | (overlaps.behind < 0.5))
    scores = np.zeros_like(scores)
    for row, column in zip(*np.nonzero(is_open), strict=True):
        scores[row, column] = _nearness(tracks[row], sightings[column])
    return pairs | _best_pairs(scores)


def look_alike(colours: Array, others: Array) -> bool:
    """Whether two sets of (N, 3) colours could be of one thing, turned or in other light."""
    first, second = (
        np.sort(x, 0)[(_RANKS * len(x)).astype(np.intp)] + _BLACK for x in (colours, others)
    )
    first *= np.clip(second.sum() / first.sum(), 1 / _MOST_SHADING, _MOST_SHADING)
    return bool(np.abs(first - second).mean() < _UNLIKE * second.mean())


def _nearness(track: Track, sighting: Sighting) -> float:
    """Over 0 if the sighting may be the track's thing after a move."""
    before = track.whole
    if not 1 / _LIKE_AREA < sighting.area / before.area < _LIKE_AREA:
        return 0.0
    gap = float(np.linalg.norm(sighting.points.mean(0) - before.points.mean(0)))
    nearness = 1 - gap / (_REACH + before.area**0.5)
    return nearness if nearness > 0 and look_alike(before.colours, sighting.colours) else 0.0


def _best_pairs(scores: Array) -> dict[int, int]:
    """The row of each column, taking the highest scores first."""
    rows, columns = np.nonzero(scores)
    pairs: dict[int, int] = {}
    for index in np.argsort(-scores[rows, columns], kind="stable").tolist():
        if columns[index] not in pairs and rows[index] not in pairs.values():
            pairs[int(columns[index])] = int(rows[index])
    return pairs
