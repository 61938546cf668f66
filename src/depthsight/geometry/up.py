"""The up direction, from normals: rooms are mostly level and upright surfaces."""

import math

import numpy as np

from depthsight.frame import Array

_PITCHES = np.radians([10, 35, 60])
_STARTS = np.stack([np.zeros(3), -np.cos(_PITCHES), -np.sin(_PITCHES)], 1)
STEEPEST = math.sin(math.radians(75))
_MIN_NORMALS = 20


def refine_up(normals: Array, up: Array, angles: tuple[float, ...] = (20, 12, 8)) -> Array:
    """Turn `up` until the (3, N) normals within each angle are parallel or perpendicular to it."""
    for angle in map(math.radians, angles):
        cosine = np.abs(up.astype(np.float32) @ normals)
        weight = (cosine > math.cos(angle)).astype(np.float32) - (cosine < math.sin(angle))
        # The last term holds `up` still about an axis that no surface pins down.
        moments = (normals * weight) @ normals.T + (0.02 * np.abs(weight).sum() + 1) * np.outer(
            up, up
        )
        turned = np.linalg.eigh(moments)[1][:, 2]
        up = turned if turned @ up > 0 else -turned
    return up


def dominant_normal(normals: Array) -> Array:
    """The direction that most of the (3, N) normals share."""
    seeds = normals[:, :: max(1, normals.shape[1] // 24)].T
    near = seeds @ normals > math.cos(math.radians(20))
    mean = normals @ near[near.sum(1).argmax()].astype(np.float32)
    return mean.astype(np.float64) / np.linalg.norm(mean)


def estimate_up(normals: Array) -> Array | None:
    """Up from (3, N) normals alone, or None.

    A camera that looks straight down at a floor sees what a level one sees of a wall, so only
    views up to 75 degrees below level are answered, and only if they pin the direction down.
    """
    if normals.shape[1] < _MIN_NORMALS:
        return None
    best, best_score = None, 0.0
    for start in _STARTS:
        up = refine_up(normals, start, (28, 18, 10))
        cosine = up.astype(np.float32) @ normals
        level, upright = np.mean(np.abs(cosine) > 0.97), np.abs(cosine) < 0.17
        walls = normals[:, upright]
        two_walls = np.linalg.eigvalsh(walls @ walls.T)[1] > 0.03 * len(cosine)
        if up[1] > -0.2 or -up[2] > STEEPEST or not (level > 0.005 or two_walls):
            continue
        score = level + upright.mean() - 0.2 * up[1]
        if score > best_score:
            best, best_score = up, score
        if score > 0.75:
            break
    return best
