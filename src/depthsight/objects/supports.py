"""What each object stands on. Points are in level axes: right, forward and up."""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import ranked

NOTHING = -1
LEVEL = 0.8  # the least upward part of a level surface's normal, as noisy as the ring's are
LEAST_CONTACTS = 3
_OUT_OF_REACH = 0.3  # metres between a thing and what shows of its support
_ROUNDED = 0.012  # metres that a rounded foot or its shadow hides
_DEEPEST_HIDDEN = 0.01  # the least sine of the line of sight's angle from straight down
_THINNEST = 0.004  # metres; a thing that rises less lies flat
_LARGER_FIRST = (
    0.02  # of two things at one height, the one a metre longer counts as this much lower
)


@dataclass(frozen=True, eq=False)
class Footing:
    """For each object.

    Attributes:
        height: along up, of the surface that it stands on; NaN if none is seen.
        owner: the index of the object that has that surface, or NOTHING.
        is_flat: it does not rise from that surface by more than the noise.
        tolerance: metres within which a point lies in that surface.
    """

    height: Array
    owner: Array
    is_flat: Array
    tolerance: Array


def find_footing(
    body: Array, ring: Array, is_level: Array, ring_ids: Array, blur: Array, scatter: Array
) -> Footing:
    """Look for a support among the surfaces around each object's lowest part.

    Args:
        body: (3, objects, samples), the points that surely lie on the objects.
        ring, is_level, ring_ids: the points around them, and each one's slope and instance id.
        blur: (objects,) metres across the line of sight that a mask may miss.
        scatter: (3, objects), the deviation of a point.
    """
    low, high = np.fmin.reduce(body, 2), np.fmax.reduce(body, 2)
    middle, half = (low + high) / 2, (high - low) / 2
    tolerance = _THINNEST + 2.5 * np.abs(scatter[2])
    is_flat = half[2] < 1.2 * tolerance
    lowest, top = np.minimum(low[2] + tolerance / 2, middle[2]), high[2] - tolerance / 2
    # Seen from above, a thing hides its own sides, and its support can be far below what shows.
    aside = np.maximum(np.hypot(*middle[:2]) - np.hypot(*half[:2]), 0)
    steepness = np.maximum(aside / np.hypot(aside, middle[2]), _DEEPEST_HIDDEN)
    plain = blur + _ROUNDED + tolerance
    hidden = np.where(is_flat | (steepness < 0.5), plain / steepness, plain)
    hidden = np.where(aside > -middle[2], plain, hidden)

    count, owners = len(blur), ring_ids.astype(np.intp) - 1
    drop = lowest[:, None] - ring[2]
    reach = (half[:2] + 4 * blur + _ROUNDED + 2.5 * np.abs(scatter[:2]))[..., None]
    beside = (np.abs(ring[:2] - middle[:2, :, None]) < reach).all(0)
    # Tables of (thing, owner). The last column is for what belongs to no object.
    lower, under, topped = np.ones((3, count, count + 1), bool)
    order = low[2] - _LARGER_FIRST * 2 * np.hypot(*half[:2])
    lower[:, :-1] = order < order[:, None]
    under[:, :-1] = (np.abs(middle[:2, :, None] - middle[:2, None]) < half[:2, None]).all(0)
    topped[:, :-1] = np.abs(top - lowest[:, None]) < plain[:, None]
    topped[:, :-1] &= (top - lowest > plain) & ~is_flat[:, None]
    topped[:, -1] = False
    pair = np.arange(count)[:, None] * (count + 1) + owners % (count + 1)
    is_lower, is_under, is_topped = lower.take(pair), under.take(pair), topped.take(pair)
    touches = beside & (drop < plain[:, None]) & (is_under | ~is_flat[:, None])
    carries = (touches | is_under & (drop < hidden[:, None])) & (drop > -plain[:, None] / 2)
    carries &= is_level & is_lower & (is_flat[:, None] | (ring[2] < (top - tolerance)[:, None]))
    height, contacts = _highest_level(np.where(carries, ring[2], np.nan), tolerance)

    # In a flush stack no top shows, and the side of the lower thing goes on from that of the upper.
    flush = beside & is_topped & is_lower & (drop > 0) & (drop < 2 * plain[:, None])
    contacts |= flush & np.isnan(height)[:, None]
    votes = np.bincount(pair[contacts], minlength=count * (count + 1)).reshape(count, -1)
    owner = votes.argmax(1)
    owner[(owner == count) | (votes.max(1) < LEAST_CONTACTS)] = NOTHING
    # A mask's skirt can lie on a surface far behind its own body.
    gaps = np.abs(middle[:2] - middle[:2, owner]) - half[:2] - half[:2, owner]
    owner[(gaps > _OUT_OF_REACH).any(0)] = NOTHING
    height = np.where(np.isnan(height) & (owner != NOTHING), np.minimum(top[owner], lowest), height)
    return Footing(height, owner, ~(top - height > tolerance), tolerance)


def _highest_level(heights: Array, tolerance: Array) -> tuple[Array, Array]:
    """The highest level that a good part of each row's heights share, and which those are."""
    count = np.count_nonzero(heights == heights, axis=1)
    level = ranked(np.sort(heights), 2 * count // 3)
    shared = np.abs(heights - level[:, None]) < 1.5 * tolerance[:, None]
    count = np.count_nonzero(shared, axis=1)
    shared &= (count >= LEAST_CONTACTS)[:, None]
    mean = np.where(shared, heights, 0).sum(1) / np.maximum(count, 1)
    return np.where(count >= LEAST_CONTACTS, mean, np.nan).astype(np.float32), shared
