"""How likely each plane is to be the floor: a description in numbers, and small networks on it.

`training.floor` makes the networks' weights from these same descriptions.
"""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from depthsight.frame import Array
from depthsight.geometry.planes import LEVEL, Planes, Samples

WEIGHTS = Path(__file__).with_name("judge.safetensors")

# Metres above a plane at which its profile is cut: holes and drops, the plane, steps, seats,
# tables, counters, shelves, and the heights of doors and ceilings.
_LAYERS = (-0.55, -0.25, -0.1, 0.1, 0.25, 0.55, 0.85, 1.3, 1.9, 2.4)
_STEP, _BELOW, _STEPS = 0.05, 12, 62
_LAYER_OF_STEP = np.searchsorted(_LAYERS, (np.arange(_STEPS) - _BELOW + 0.5) * _STEP)
_POOLING = np.equal.outer(_LAYER_OF_STEP, np.arange(len(_LAYERS) + 1)).astype(np.float64)
_NEAREST_SHARE = 0.06  # of the samples: the picture's last rows, nearest to the camera's feet
_UPRIGHT = math.sin(math.radians(12))


def floor_chances(samples: Samples, planes: Planes) -> Array:
    """(K,) the probability that each plane is the floor, to within a few centimetres."""
    logits = floor_logits(describe(samples, planes), _weights())
    return 0.5 + 0.5 * np.tanh(logits / 2)


def floor_logits(descriptions: Array, weights: Mapping[str, Array]) -> Array:
    """The mean of a few networks, whose weights are stacked along the first axis.

    Each plane is judged beside the strongest traits among its rivals.
    """

    def layer(name: str, values: Array) -> Array:
        return (
            values @ weights[f"{name}.weight"].transpose(0, 2, 1) + weights[f"{name}.bias"][:, None]
        )

    traits = np.maximum(layer("traits", descriptions), 0)
    compared = np.maximum(layer("own", traits) + layer("rivals", traits.max(1, keepdims=True)), 0)
    return layer("verdict", np.maximum(layer("weigh", compared), 0))[..., 0].mean(0)


@cache
def _weights() -> dict[str, Array]:
    return load_file(WEIGHTS)


def describe(samples: Samples, planes: Planes) -> Array:
    """(K, traits) float32: each plane itself, the room's normals, and what is above and below."""
    parts = _extent(samples, planes), _room(samples, planes), _profile(samples, planes)
    return np.concatenate(parts, dtype=np.float32).T


def _share(count: Array, total: float) -> Array:
    """A share on a scale that tells a few samples from none."""
    return np.log(count * (1 / total) + 1e-3)


def _extent(samples: Samples, planes: Planes) -> Array:
    """Where a plane is, how large and how flat, and what colour says of it."""
    _, y, z = samples.points
    vote = np.zeros_like(z) if samples.vote is None else samples.vote
    ones, square = np.ones_like(z), z * z
    terms = np.array(
        [ones, square * z, vote, vote * vote, samples.no_normal > 0, y / z, 1 / square]
    )
    sums = terms @ planes.members.T
    count = sums[0] + 1e-6
    facing = ((planes.members @ samples.normals.T) * planes.ups).sum(1)
    heights = np.maximum(planes.heights, 0.01)
    beside = planes.centres + planes.heights[:, None] * planes.ups
    sizes = [
        heights,
        samples.ray_area * sums[1] / heights,
        np.linalg.norm(beside, axis=1),
        np.sqrt(sums[6] / count),
        *np.sqrt(np.abs(planes.spreads.T)),
        np.linalg.norm(planes.ups - planes.guessed_ups, axis=1),
    ]
    of_frame = [
        samples.vote is not None,
        len(z) / samples.pixels,
        *_share(np.array([vote.sum(), samples.vote_in_holes]), samples.pixels),
    ]
    return np.vstack(
        [
            np.log(np.array(sizes) + 0.01),
            np.minimum(heights, 3),
            planes.through_feet,
            np.abs(planes.ups[:, 0]),
            planes.ups.T[1:],
            _share(sums[[0, 2]], samples.pixels),
            sums[2:6] / count,
            np.log((sums[2] + 0.01 * count) / (1.01 * count - sums[2])),
            facing / count,
            sums[2] / (vote.sum() + 1),
            np.outer(of_frame, np.ones_like(heights)),
        ]
    )


def _room(samples: Samples, planes: Planes) -> Array:
    """How many surfaces are level or upright by a plane, and how well walls confirm its tilt.

    A tilt along the way from the camera's feet to the plane is what makes its height wrong.
    """
    normals = samples.known_normals
    away = planes.centres + planes.heights[:, None] * planes.ups
    away /= np.linalg.norm(away, axis=1, keepdims=True) + 1e-6
    rise, ahead = planes.ups @ normals, away @ normals
    slope = np.abs(rise)
    wall = slope < _UPRIGHT
    across = wall * ahead
    counts = np.array([rise > LEVEL, rise > 0.99, rise < -LEVEL, wall, slope < _UPRIGHT / 3]).sum(2)
    pinning = (across * across).sum(1)
    lean = np.abs((across * rise).sum(1)) / (pinning + 1)
    total = normals.shape[1] + 1
    return np.vstack([_share(np.vstack([counts, pinning]), total), counts / total, 20 * lean])


def _profile(samples: Samples, planes: Planes) -> Array:
    """In each layer over and under a plane: all points, level ones, voted ones, the nearest."""
    points, count = samples.points, len(planes.heights)
    heights = (planes.ups / _STEP) @ points + (planes.heights / _STEP + _BELOW)[:, None]
    steps = heights.clip(0, _STEPS - 1).astype(np.intp) + _STEPS * np.arange(count)[:, None]
    level = planes.ups @ samples.normals > LEVEL
    nearest = np.s_[:, -math.ceil(_NEAREST_SHARE * points.shape[1]) :]
    voted = steps[:, :0] if samples.vote is None else steps[:, samples.vote > 0.5]
    groups = steps, steps[level], voted, steps[nearest], steps[nearest][level[nearest]]
    counts = np.array([np.bincount(group.ravel(), minlength=_STEPS * count) for group in groups])
    layers = counts.reshape(len(groups), count, _STEPS) @ _POOLING
    return _share(layers.transpose(0, 2, 1).reshape(-1, count), samples.pixels)
