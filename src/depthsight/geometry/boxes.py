"""Boxes around points: upright ones for many objects at once, and one that is turned freely.

Points come as (3, objects, samples) float32, with NaN for a sample that does not count.
"""

import math
from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array

_QUARTER = math.pi / 2
_COARSE_YAWS = np.radians(np.arange(0, 90, 10, dtype=np.float32))
_FINE_YAWS = np.radians(np.arange(-4, 5, 2, dtype=np.float32))
_NEIGHBOURS = np.array([[-1], [0], [1]])
_TRIM = 0.004  # of the points, at each end of each axis
_TOP_TRIM = 0.015  # a top has many points, and a mask's skirt climbs what stands on it
_SCATTER = 2.8  # deviations over which noise spreads a face
_TIGHT_POINTS = 1500
_PLANE_GUESSES = 150
_FACES = 3  # a box shows no more at once
_TIGHTER = 0.9  # of the upright box's surface; a smaller gain comes from rounded corners


@dataclass(frozen=True, eq=False)
class OrientedBox:
    """A box in the camera's frame.

    Attributes:
        centre: (3,) metres.
        axes: (3, 3), a rotation. Row `i` is the direction of the edges that are `size[i]` long.
        size: (3,) metres.
    """

    centre: Array
    axes: Array
    size: Array

    def contains(self, points: Array, margin: float = 0.0) -> Array:
        """Which of the (N, 3) points lie inside, or at most `margin` metres past a face."""
        local = np.abs(self.axes @ (points - self.centre).T)
        return np.asarray((local <= self.size[:, None] / 2 + margin).all(0))


@dataclass(frozen=True, eq=False)
class UprightBoxes:
    """Boxes in the axes of their points, whose last is up.

    Attributes:
        yaw: (objects,) radians in (-90°, 90°], from the first axis to the box's length.
        low, high: (3, objects), the faces' places along the length, the width and up.
    """

    yaw: Array
    low: Array
    high: Array

    def oriented(self, level: Array) -> list[OrientedBox]:
        """In the camera's frame, given the points' axes as rows: (3, 3), or those of each box."""
        cos, sin = np.cos(self.yaw, dtype=float), np.sin(self.yaw, dtype=float)
        turns = np.zeros((len(cos), 3, 3))
        turns[:, 0, 0], turns[:, 0, 1], turns[:, 1, 0], turns[:, 1, 1] = cos, sin, -sin, cos
        turns[:, 2, 2] = 1
        axes = turns @ level
        centres = np.einsum("an,nac->nc", (self.low + self.high) / 2, axes)
        return list(map(OrientedBox, centres, axes, (self.high - self.low).T.astype(float)))


def level_axes(up: Array) -> Array:
    """Rows right, forward and up. An object's yaw turns from the first toward the second."""
    x, y, z = map(float, up)
    right = np.array([1 - x * x, -x * y, -x * z] if abs(x) < 0.99 else [-y * x, 1 - y * y, -y * z])
    a, b, c = right / math.hypot(*right)
    return np.array([[a, b, c], [y * c - z * b, z * a - x * c, x * b - y * a], [x, y, z]])


def ranked(ordered: Array, ranks: Array) -> Array:
    """From each row of (..., samples) values, the one at that row's rank."""
    starts = np.arange(0, ordered.size, ordered.shape[-1]).reshape(ordered.shape[:-1])
    return ordered.take(starts + ranks)


def fit_upright(points: Array, scatter: Array, outline: slice = slice(None)) -> UprightBoxes:
    """The upright boxes with the shortest outlines from above.

    Two sides without a top make a triangle from above. The rectangle along its long side has the
    same area as the right one, but a longer outline.

    Args:
        scatter: (3, objects), the deviation of a point, as a vector along the line of sight.
        outline: the samples that are enough to find the yaw.
    """
    plan = np.ascontiguousarray(points[:2, :, outline].transpose(1, 0, 2))
    yaw = _best_yaw(plan[..., ::2].copy(), np.zeros(len(plan), np.float32), _COARSE_YAWS)
    yaw = _best_yaw(plan, yaw, _FINE_YAWS)
    ordered = np.sort(_turned(points, yaw))
    last = np.maximum(np.count_nonzero(points[2] == points[2], axis=1) - 1, 0)
    trim, top_trim = (_TRIM * last).astype(np.intp), (_TOP_TRIM * last).astype(np.intp)
    # Noise scatters a face to both sides of where it is, so take the middle of the outer band.
    band = _SCATTER * np.abs(_turned(scatter[..., None], yaw))
    near = (ordered < ranked(ordered, trim)[..., None] + band).sum(2, dtype=np.int16)
    far = (ordered > ranked(ordered, last - trim)[..., None] - band).sum(2, dtype=np.int16)
    low = ranked(ordered, np.maximum(trim, near // 2))
    far[2] = np.maximum(far[2], 2 * top_trim)
    high = np.maximum(low, ranked(ordered, np.maximum(last - np.maximum(trim, far // 2), 0)))
    return _length_first(yaw, low, high)


def _turned(points: Array, yaw: Array) -> Array:
    cos, sin = np.cos(yaw)[:, None], np.sin(yaw)[:, None]
    return np.array(
        [cos * points[0] + sin * points[1], cos * points[1] - sin * points[0], points[2]]
    )


def _best_yaw(plan: Array, start: Array, turns: Array) -> Array:
    """Try `start + turns` on (objects, 2, samples) points, and interpolate around the best."""
    count, angles = len(turns), start[:, None] + np.concatenate([turns, turns + _QUARTER])
    along = np.stack([np.cos(angles), np.sin(angles)], 2) @ plan
    spans = np.fmax.reduce(along, 2) - np.fmin.reduce(along, 2)
    outline = np.fmax(spans[:, :count] + spans[:, count:], 0)
    best = outline.argmin(1)
    before, least, after = ranked(outline, (best + _NEIGHBOURS) % count)
    # Around a box's own yaw, the outline's length is shaped like a V.
    shift = (before - after) / (2 * (np.maximum(before, after) - least) + 1e-9)
    if turns is _FINE_YAWS:
        shift *= (best > 0) & (best < count - 1)
    return np.asarray(start + turns[best] + shift * (turns[1] - turns[0]))


def _length_first(yaw: Array, low: Array, high: Array) -> UprightBoxes:
    """Turn each box by quarters, until its first axis is the longer and points to the right."""
    wide = high[1] - low[1] > high[0] - low[0]
    yaw = yaw + wide * _QUARTER
    low[:2], high[:2] = np.where(
        wide, [[low[1], -high[0]], [high[1], -low[0]]], [low[:2], high[:2]]
    )
    backward = yaw > _QUARTER
    low[:2], high[:2] = np.where(backward, [-high[:2], -low[:2]], [low[:2], high[:2]])
    return UprightBoxes(yaw - backward * math.pi, low, high)


def tight_box(points: Array, upright: OrientedBox, noise: float) -> OrientedBox:
    """The box of any orientation around (N, 3) points, with its longest edges first.

    Args:
        upright: is kept unless another is clearly tighter, as it reaches down to the support.
        noise: the deviation of inverse depth.
    """
    box = upright
    if len(points) > _FACES:
        chosen = np.linspace(0, len(points) - 1, min(len(points), _TIGHT_POINTS)).astype(np.intp)
        sample = points[chosen]
        middle = sample.mean(0)
        scatter = noise * middle[2] * middle
        spreads = np.linalg.eigh(np.cov(sample.T))[1].T
        ups = [upright.axes[2], *_face_normals(sample, math.hypot(*scatter)), *spreads]
        levels = np.array([level_axes(up) for up in ups])
        turned = (levels @ sample.T).transpose(1, 0, 2).astype(np.float32)
        standing, *others = fit_upright(turned, (levels @ scatter).T).oriented(levels)
        tightest = min(others, key=_surface)
        if _surface(tightest) < _TIGHTER * _surface(standing):
            box = tightest
    order = np.argsort(-box.size, kind="stable")
    axes = box.axes[order]
    axes[2] *= np.sign(np.linalg.det(axes))
    return OrientedBox(box.centre, axes, box.size[order])


def _surface(box: OrientedBox) -> float:
    """Unlike the volume, it still compares boxes around a single flat face."""
    return float(box.size @ np.roll(box.size, 1))


def _face_normals(points: Array, deviation: float) -> list[Array]:
    """The normals of the planes that hold the most points."""
    rng = np.random.default_rng(0)
    normals: list[Array] = []
    tolerance = 1.5 * deviation + 0.005 * float(np.ptp(points, axis=0).max())
    while len(normals) < _FACES and len(points) > 2 * _FACES:
        a, b, c = points[rng.integers(len(points), size=(3, _PLANE_GUESSES))]
        guesses = np.cross(b - a, c - a)
        gaps = np.abs(guesses @ points.T - np.einsum("gc,gc->g", guesses, a)[:, None])
        inside = gaps < tolerance * np.linalg.norm(guesses, axis=1, keepdims=True)
        face = inside[inside.sum(1).argmax()]
        if np.count_nonzero(face) < _FACES:
            break
        normals.append(np.linalg.eigh(np.cov(points[face].T))[1][:, 0])
        points = points[~face]
    return normals
