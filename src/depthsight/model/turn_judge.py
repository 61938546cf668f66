"""How likely each quarter turn is to put a picture upright: a small network on the probe's maps.

It reads where in the picture each map is high, and which way the surfaces face there. The picture
alone hardly tells left from right, and takes a view down onto a table for one that is upside down.
`training.floor` makes the weights together with the probe's added units.
"""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from depthsight.frame import Array
from depthsight.geometry.points import Surface
from depthsight.geometry.turns import upward_parts
from depthsight.model.probe import FLOOR_LOGIT, LOG_METRES

WEIGHTS = Path(__file__).with_name("turn_judge.safetensors")
ANY_TURN = 4
"""After the turns 0 to 3, the answer for a view so steep that all are as good."""
TERMS = (
    *("1", "x", "y"),
    *("has depth", "log depth", "x log depth", "y log depth"),
    *("normal x", "normal y", "normal z", "normal x^2", "normal y^2", "normal z^2"),
)

_STEEP, _NOT_STEEP = math.cos(math.radians(72)), math.cos(math.radians(57))  # below or above level
_SHARPNESS = 10.0  # a roll of 36 degrees still gives the nearer turn nine parts of ten


def turn_chances(
    probe: Array, surface: Surface | None, weights: Mapping[str, Array] | None = None
) -> Array:
    """(5,) probabilities, as `right_turns` would give them for the picture's true up."""
    moments = turn_moments(probe, pixel_terms(surface, probe.shape[1:]))
    return _softmax(turn_logits(moments, weights or _weights()))


def turn_moments(probe: Array, terms: Array) -> Array:
    """(maps, terms): the mean of each map times each of `pixel_terms`, with 1 for log metres."""
    maps = probe.reshape(len(probe), -1).copy()
    maps[FLOOR_LOGIT], maps[LOG_METRES] = np.tanh(maps[FLOOR_LOGIT] / 2), 1
    return maps @ terms.T / maps.shape[1]


def turn_logits(moments: Array, weights: Mapping[str, Array]) -> Array:
    """The mean of a network and a linear verdict, which errs less boldly in unfamiliar rooms."""

    def layer(name: str, values: Array) -> Array:
        return weights[f"{name}.weight"] @ values + weights[f"{name}.bias"]

    hidden = np.maximum(layer("hidden", moments.ravel()), 0)
    return (layer("verdict", hidden) + layer("linear", moments.ravel())) / 2


def pixel_terms(surface: Surface | None, shape: tuple[int, ...]) -> Array:
    """(len(TERMS), pixels) float32, for a probe of `shape`. What is not measured is 0."""
    terms = np.zeros((len(TERMS), *shape), np.float32)
    terms[:3] = _places(shape)
    if surface is not None:
        step = surface.depth.shape[0] // shape[0]
        every = np.s_[..., step // 2 :: step, step // 2 :: step]
        depth = surface.depth[every]
        terms[3] = depth > 0
        terms[4:7] = terms[:3] * (terms[3] * np.log(depth.clip(0.2, 20) / 2))
        terms[7:10] = surface.normals[every]
        terms[10:] = terms[7:10] ** 2
    return terms.reshape(len(TERMS), -1)


def right_turns(up: Array) -> Array:
    """(5,) shares that sum to 1: how well each answer suits a camera with this up."""
    across = math.hypot(up[0], up[1])
    has_upright = min(max((across - _STEEP) / (_NOT_STEEP - _STEEP), 0), 1)
    turns = _softmax(upward_parts(up) * (_SHARPNESS / max(across, _STEEP)))
    return np.append(has_upright * turns, 1 - has_upright)


def _softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


@cache
def _places(shape: tuple[int, ...]) -> Array:
    y, x = np.meshgrid(*(np.linspace(-1, 1, length) for length in shape), indexing="ij")
    return np.array([np.ones(shape), x, y], np.float32)


@cache
def _weights() -> dict[str, Array]:
    return load_file(WEIGHTS)
