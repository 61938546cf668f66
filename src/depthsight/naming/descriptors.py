"""What a view is compared by: the backbone's token, two colour histograms, tint and metric size.

The weights were chosen on views that benchmarks/gallery_accuracy.py does not score.
"""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import unproject
from depthsight.model.backbone import SMALL
from depthsight.naming.cutout import Cutout, shrink
from depthsight.naming.embedder import CROP, Embedder

VERSION = 1
"""Raise it whenever a description would change; galleries then describe their views again."""

_LEVELS, _HUES = 5, 11
_BINS = _LEVELS * _HUES**2
LOOKS = SMALL.width + 2 * _BINS
"""A description is this many numbers that compare by their dot product, then tint, then size."""
LENGTH = LOOKS + 3

_TOKEN, _BALANCED, _AS_SEEN = 1.0, 1.0, 0.5
SAME_LOOKS = _TOKEN + _BALANCED + _AS_SEEN
_TINT, _FREE_TINT = 0.3, 0.06
_SIZE, _FAR_SIZE, _FREE_SIZE = 0.6, 1.0, 0.15
_NO_SIZE = 0.03  # what size adds between two views of one object, on average

_GREY = 124
_MARGIN = 2
_COLOURS = 1000
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)
_TINT_AXES = np.array([[1, -1, 0], [-1, -1, 2]]) / np.sqrt([[2], [6]])


def describe(cutout: Cutout, embedder: Embedder) -> Array:
    """(LENGTH,) float32. The size is NaN without depth or a camera."""
    token = embedder.embed(_picture(cutout)[None])[0, 0]
    inner = _inner(cutout.mask)
    colours = cutout.rgb[inner]
    colours = colours[:: len(colours) // _COLOURS + 1].T / np.float32(255)
    # Dividing by a bright mean cancels the light, but also what tells a beige plate from a white
    # one. So the colours count as they are too.
    white = np.sqrt(np.sqrt(np.square(colours * colours).mean(1))) + 0.016
    looks = [
        (token, _TOKEN),
        (_histogram(colours * (0.63 / white[:, None])), _BALANCED),
        (_histogram(colours), _AS_SEEN),
    ]
    parts = [part * np.sqrt(weight / (part @ part)) for part, weight in looks]
    return np.concatenate([*parts, _TINT_AXES @ np.log(white), [log_size(cutout)]], dtype="f4")


def distances(query: Array, views: Array, similarity: Array | None = None) -> Array:
    """From one description to (N, LENGTH) others; 0 is the same view.

    With an estimate of the looks' dot products in `similarity`, `views` needs only its last three
    columns.
    """
    if similarity is None:
        similarity = views[:, :LOOKS] @ query[:LOOKS]
    tint = np.hypot(views[:, -3] - query[-3], views[:, -2] - query[-2])
    looks = np.maximum(SAME_LOOKS - similarity, 0)
    return looks + _TINT * np.maximum(tint - _FREE_TINT, 0) + size_costs(query[-1], views[:, -1])


def size_costs(size: float, sizes: Array) -> Array:
    """The share of the distances that comes from `log_size`."""
    ratio = np.abs(sizes - size)
    costs = _SIZE * ratio + _FAR_SIZE * np.maximum(ratio - _FREE_SIZE, 0)
    return np.where(np.isnan(costs), np.float32(_NO_SIZE), costs)


def log_size(cutout: Cutout) -> float:
    """The log of the diagonal in metres, from the points' spread: it hardly changes in a turn."""
    if cutout.depth_mm is None or cutout.camera is None or not cutout.depth_mm.any():
        return np.nan
    depth = cutout.depth_mm / np.float32(1000)
    inner = np.sort(depth[_inner(cutout.depth_mm > 0)])
    near, middle, far = inner[[len(inner) // 10, len(inner) // 2, -1 - len(inner) // 10]]
    # A mask's rim holds holes and bits of background.
    slack = 0.3 * (far - near) + 3 * middle / cutout.camera.fx
    depth = np.where((depth > max(near - slack, 0)) & (depth < far + slack), depth, middle)
    points = unproject(depth, cutout.camera).reshape(3, -1).compress(cutout.mask.ravel(), 1)
    return float(np.log(np.sqrt(12 * points.var(1).sum()) + 0.002))


def _inner(mask: Array) -> Array:
    """The mask without its rim, unless it is little more than a rim."""
    inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return inner if np.count_nonzero(inner) > 0.3 * np.count_nonzero(mask) else mask


def _picture(cutout: Cutout) -> Array:
    """The object on grey, filling a square without being stretched."""
    rgb, mask = cutout.rgb, cutout.mask
    scale = (CROP - 2 * _MARGIN) / max(mask.shape)
    width, height = (max(1, round(side * scale)) for side in mask.shape[::-1])
    if scale < 1:
        rgb, mask = shrink(rgb, mask, (width, height))
    on_grey = cv2.copyTo(rgb, mask.view(np.uint8), np.full_like(rgb, _GREY))
    picture = np.full((CROP, CROP, 3), _GREY, np.uint8)
    x, y = (CROP - width) // 2, (CROP - height) // 2
    picture[y : y + height, x : x + width] = cv2.resize(
        on_grey, (width, height), interpolation=cv2.INTER_CUBIC
    )
    return picture


def _histogram(colours: Array) -> Array:
    """Square roots of soft counts of (3, N) colours, with finer bins near grey."""
    opponent = _OPPONENT @ np.minimum(colours, 1)
    hue = np.sign(opponent[1:]) * (np.sqrt(np.abs(opponent[1:]) + 0.01) - 0.1)
    light = _soft_bins((opponent[0] - 0.1) / 0.9, _LEVELS)
    red, blue = (_soft_bins(axis / 1.2 + 0.5, _HUES) for axis in hue)
    return np.sqrt((light[:, None] * red) @ blue.T).ravel()


def _soft_bins(values: Array, count: int) -> Array:
    """(count, N): each value from 0 to 1 is shared between its two nearest bins."""
    place = np.clip(values, 0, 1) * (count - 1)
    return np.maximum(1 - np.abs(place - np.arange(count, dtype=np.float32)[:, None]), 0)
