"""The few planes in a frame that could be its floor. Which one is, the judge decides.

Guesses at up come from the normals. Along each, the points' heights pile up at the level surfaces,
and a plane is fitted to each large pile. All of it runs on every guess or plane at once.

A dark floor has no depth, and a shiny one has that of the walls that it mirrors. So one more plane
goes through the feet of things: the points where the vote turns from floor to something else.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import Surface
from depthsight.geometry.up import (
    USUAL_UPS,
    dominant_normal,
    outer_products,
    refine_ups,
    room_moments,
    up_scores,
)

MOST_PLANES = 6
LEVEL = math.cos(math.radians(25))
"""The cosine within which a noisy normal counts as that of a plane."""

_SAMPLES = 1850
_NORMALS_FOR_UP = 800
_FARTHEST = 100.0  # metres; beyond is sky
_SMALLEST_SHARE = 0.001  # of the picture, that a plane has to fill
_SAME_UP = math.cos(math.radians(4))
_BINS, _BINS_A_UNIT = 176, 50  # of log(1 + height): 3 cm wide at 0.5 m, 5 cm at 1.5 m, up to 30 m
_LOWEST_CAMERA = 0.03
_SMALL_PATCH = 0.15  # metres; a smaller patch takes its tilt from the rest of the room
_FEET_PATCH = 3.0  # the same for feet, which lie along a line and are only as sharp as the vote
# The room's other surfaces weigh in a plane's tilt like a patch of this many square metres, and
# half as much for a plane that fills this share of the picture.
_ROOM_WEIGHT, _FEW_SAMPLES = 1.5, 0.03
_ROUNDS = ((2.0, math.radians(12)), (1.4, math.radians(10)), (1.0, math.radians(8)))
"""Of a fit: how many tolerances a point may be off the plane, and a normal off level or upright."""
_FOOT_SHARPNESS = 5.0  # votes from 0.05 to 0.95 count as a foot
_FAINT_VOTE = 0.003  # where nothing looks like floor, the largest surface is one guess at up
_UNVOTED = 0.15  # the weight of a point without a normal, where there is no vote


@dataclass(frozen=True, eq=False)
class Samples:
    """The pixels with depth of a regular grid over a surface.

    Attributes:
        points, normals: (3, N) float32; a normal is zero where it is not known.
        vote: (N,) the probability of floor from colour; None for a model without one.
        no_normal: (N,) how much a point counts for a plane although it has no normal. A floor seen
            from low down is so full of holes that most of its points have none.
        known_normals: (3, n), an even part of the normals that are known.
        pixels: how many the grid has, with holes.
        ray_area: square metres that one covers, facing the camera at 1 m.
        vote_in_holes: the sum of the vote over the holes.
    """

    points: Array
    normals: Array
    vote: Array | None
    no_normal: Array
    known_normals: Array
    known_vote: Array | None
    pixels: int
    ray_area: float
    vote_in_holes: float

    @classmethod
    def from_surface(cls, surface: Surface, vote: Array | None) -> "Samples":
        """About as many at any size. Rows are twice as dense: a low camera's floor has few."""
        step = max(1, round(math.sqrt(surface.depth.size / _SAMPLES / 2)))
        every = np.s_[..., step // 2 :: step, step :: 2 * step]
        points = surface.points[every].reshape(3, -1)
        keep = np.flatnonzero((points[2] > 0) & (points[2] < _FARTHEST))
        normals = surface.normals[every].reshape(3, -1).take(keep, 1)
        has_normal = normals.any(0)
        known = np.flatnonzero(has_normal)
        known = known[:: len(known) // _NORMALS_FOR_UP + 1]
        votes = None if vote is None else vote[every].astype(np.float32).ravel()
        kept = None if votes is None else votes.take(keep)
        return cls(
            points.take(keep, 1),
            normals,
            kept,
            np.asarray(
                ~has_normal * (_UNVOTED if kept is None else 0.05 + 0.95 * kept), np.float32
            ),
            normals.take(known, 1),
            None if kept is None else kept.take(known),
            points.shape[1],
            2 * step * step / (surface.camera.fx * surface.camera.fy),
            0.0 if votes is None or kept is None else float(votes.sum() - kept.sum()),
        )

    def weights(self, ups: Array) -> Array:
        """(K, N): how much each point counts for a plane that faces each of the (K, 3) `ups`."""
        return (ups @ self.normals > LEVEL).astype(np.float32) + self.no_normal

    @property
    def tolerance(self) -> Array:
        """(N,) metres by which a sensor may put a point off its plane."""
        return 0.02 + 0.01 * self.points[2]


@dataclass(frozen=True, eq=False)
class Planes:
    """K planes below the camera.

    Attributes:
        ups: (K, 3) unit normals.
        heights: (K,) metres from each to the camera.
        members: (K, N) the weight of each sample in each.
        centres: (K, 3) of their points.
        spreads: (K, 2) the variance of their points along their narrow and their wide direction.
        guessed_ups: (K, 3) what each was searched along.
        through_feet: (K,) true for the plane through the feet of things.
    """

    ups: Array
    heights: Array
    members: Array
    centres: Array
    spreads: Array
    guessed_ups: Array
    through_feet: Array


def guess_ups(samples: Samples, stated: Array | None) -> Array:
    """(K, 3) distinct directions along which the room's surfaces are level and upright."""
    normals = samples.known_normals
    weights = np.float32(_FAINT_VOTE) * (normals[1] < 0.3)  # all that does not face down
    if samples.known_vote is not None:
        weights += samples.known_vote**2
    starts = [stated, dominant_normal(normals, weights), *USUAL_UPS]
    ups = refine_ups(normals, np.array([start for start in starts if start is not None]))
    return ups[(ups @ ups.T > _SAME_UP).argmax(1) == np.arange(len(ups))]


def find_planes(samples: Samples, ups: Array) -> Planes | None:
    """Up to `MOST_PLANES` planes across the (K, 3) `ups`, favouring large, low and voted ones."""
    if not samples.points.size:
        return None
    weights = samples.weights(ups)
    worth, guesses = weights, len(ups)
    if samples.vote is not None:
        feet = np.maximum(1 - _FOOT_SHARPNESS * (samples.vote - 0.5) ** 2, 0)[None]
        ups = np.concatenate([ups, ups[up_scores(samples.known_normals, ups).argmax(), None]])
        worth = np.concatenate([weights * (1 + 4 * samples.vote), 2 * feet])
        weights = np.concatenate([weights, feet])
    which, heights = _piles(samples, ups, worth)
    through_feet = which == guesses
    best = np.r_[np.flatnonzero(~through_feet)[: MOST_PLANES - 1], np.flatnonzero(through_feet)[:1]]
    if not len(best):
        return None
    return _fit(samples, ups[which[best]], heights[best], weights[which[best]], through_feet[best])


def _piles(samples: Samples, ups: Array, worth: Array) -> tuple[Array, Array]:
    """The guess and the height of each peak in the histograms of height, the best first."""
    drops = np.maximum(-ups @ samples.points, 0)
    bins = np.minimum(np.log(1 + drops) * _BINS_A_UNIT, _BINS - 1).astype(np.intp)
    bins += _BINS * np.arange(len(ups))[:, None]
    counts = np.bincount(bins.ravel(), worth.ravel(), _BINS * len(ups)).reshape(-1, _BINS)
    counts[:, : math.ceil(_LOWEST_CAMERA * _BINS_A_UNIT)] = 0
    support = cv2.filter2D(counts, -1, np.array([[0.6, 1, 0.6]]), borderType=cv2.BORDER_CONSTANT)
    least = max(3.0, _SMALLEST_SHARE * samples.pixels)
    peaks = (support >= cv2.dilate(support, np.ones((1, 5), np.uint8))) & (support >= least)
    which, peak = np.nonzero(peaks)
    passed = np.cumsum(counts, 1)
    deeper = passed[which, -1] - passed[which, np.minimum(peak + 3, _BINS - 1)]
    usual = 0.3 + np.abs(ups[which, 1])  # or else a wall, taken for up, fills every place
    best = np.argsort(-((usual * support[which, peak]) ** 2) / (deeper + 3 * least))
    return which[best], np.expm1((peak[best] + 0.5) / _BINS_A_UNIT).astype(np.float32)


def _fit(
    samples: Samples, guessed: Array, heights: Array, weights: Array, through_feet: Array
) -> Planes:
    """Least squares on ever nearer points, each weighted by its precision, and on the normals.

    A small floor's own tilt is unsure, and a degree of it is 5 cm of height from 3 m away. With
    the room's normals in the fit, the planes that started from different guesses come to agree.
    """
    points, tolerance, normals = samples.points, samples.tolerance, samples.known_normals
    products = outer_products(normals) * (_ROOM_WEIGHT / (normals.shape[1] + 1))
    terms = np.concatenate([outer_products(points), points, np.ones_like(points[:1])])
    terms *= (0.03 / tolerance) ** 2
    scaled = np.concatenate([points, np.ones_like(points[:1])]) / tolerance
    holds = np.where(through_feet, _FEET_PATCH**2, _SMALL_PATCH**2).astype(np.float32)[:, None]
    hold = holds[:, None] * (np.eye(3, dtype=np.float32) - guessed[:, None] * guessed[:, :, None])
    ups = guessed
    for reach, angle in _ROUNDS:
        off = np.abs(np.concatenate([ups, heights[:, None]], 1) @ scaled)
        members = weights * (off < reach).astype(np.float32)
        sums = members @ terms.T
        means = sums[:, :12] / (sums[:, 12:] + 1e-12)
        centres = means[:, 9:]
        scatter = means[:, :9].reshape(-1, 3, 3) - centres[:, None] * centres[:, :, None]
        room = room_moments(normals, products, ups, angle)
        room /= 1 + members.sum(1)[:, None, None] / (_FEW_SAMPLES * samples.pixels)
        axes = np.linalg.eigh(scatter + hold - room)[1]
        ups = axes[:, :, 0] * np.copysign(1, (axes[:, :, 0] * guessed).sum(1, keepdims=True))
        heights = -(ups * centres).sum(1)
    spreads = np.linalg.eigvalsh(scatter)[:, 1:]
    return Planes(ups, heights, members, centres, spreads, guessed, through_feet)
