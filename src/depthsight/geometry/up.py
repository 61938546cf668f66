"""The up direction, from normals: rooms are mostly level and upright surfaces."""

import math

import numpy as np

from depthsight.frame import Array

_PITCHES = np.radians([-15, 15, 45])
USUAL_UPS = np.stack([np.zeros(3), -np.cos(_PITCHES), -np.sin(_PITCHES)], 1)
"""Of cameras that look a little up, a little down and well down: where a search starts."""

_SEARCH_ANGLES = np.radians([28, 17, 9])
STEEPEST = math.sin(math.radians(75))
_FEWEST_NORMALS = 20
_LEVEL, _UPRIGHT = math.cos(math.radians(14)), math.sin(math.radians(10))


def outer_products(vectors: Array) -> Array:
    """(9, N): each of the (3, N) vectors times itself, so that weighted moments are one product."""
    return (vectors[:, None] * vectors).reshape(9, -1)


def room_moments(normals: Array, products: Array, ups: Array, angle: float) -> Array:
    """(K, 3, 3) quadratic forms, largest for the up that best fits the surfaces near each of `ups`.

    Those are the (3, N) normals within `angle` of level or upright. See `outer_products`.
    """
    cosine = np.abs(ups @ normals)
    level, upright = cosine > math.cos(angle), cosine < math.sin(angle)
    return ((level.astype(np.float32) - upright) @ products.T).reshape(-1, 3, 3)


def refine_ups(normals: Array, ups: Array) -> Array:
    """Turn each of the (K, 3) `ups` until the (3, N) normals near it are level or upright."""
    products, ups = outer_products(normals), ups.astype(np.float32)
    for angle in _SEARCH_ANGLES.tolist():
        moments = room_moments(normals, products, ups, angle)
        # This term holds up still about an axis that no surface pins down.
        moments += (0.015 * normals.shape[1] + 1) * ups[:, None] * ups[:, :, None]
        turned = np.linalg.eigh(moments)[1][:, :, 2]
        ups = turned * np.copysign(1, (turned * ups).sum(1, keepdims=True))
    return ups


def dominant_normal(normals: Array, weights: Array) -> Array | None:
    """The direction that most of the weight of the (3, N) normals shares, if there is any."""
    total = np.cumsum(weights)
    if not len(total) or total[-1] <= 0:
        return None
    seeds = normals[:, np.searchsorted(total, np.arange(0.5, 12) * (total[-1] / 12))].T
    sums = ((seeds @ normals > math.cos(math.radians(20))) * weights) @ normals.T
    best = sums[(sums * sums).sum(1).argmax()]
    return best / math.sqrt(best @ best)


def up_scores(normals: Array, ups: Array) -> Array:
    """The share of the (3, N) normals that each of `ups` makes level or upright.

    A room's three axes do that equally well, so the one nearest to the picture's top gets more.
    """
    cosine = np.abs(ups @ normals)
    fitting = (cosine > _LEVEL) | (cosine < _UPRIGHT)
    return np.count_nonzero(fitting, axis=1) / max(1, normals.shape[1]) - 0.25 * ups[:, 1]


def likeliest_up(normals: Array, ups: Array) -> Array | None:
    """The best of the refined `ups` for the (3, N) normals, or None.

    A camera that looks straight down at a floor sees what a level one sees of a wall, so only
    views up to 75 degrees below level are answered, and only if they pin the direction down.
    """
    count = normals.shape[1]
    if count < _FEWEST_NORMALS:
        return None
    cosine = np.abs(ups @ normals)
    level, upright = (cosine > _LEVEL).mean(1), (cosine < _UPRIGHT).astype(np.float32)
    walls = (upright @ outer_products(normals).T).reshape(-1, 3, 3)
    two_walls = np.linalg.eigvalsh(walls)[:, 1] > 0.03 * count
    possible = (ups[:, 1] < -0.2) & (-ups[:, 2] < STEEPEST) & ((level > 0.005) | two_walls)
    scores = possible * up_scores(normals, ups)
    return ups[scores.argmax()].astype(np.float64) if possible.any() else None


def estimate_up(normals: Array) -> Array | None:
    """Up from (3, N) normals alone, or None."""
    return likeliest_up(normals, refine_ups(normals, USUAL_UPS))
