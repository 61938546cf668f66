"""From coarse class scores to labels at the frame's size."""

import math
from functools import cache

import numpy as np

from depthsight.frame import Array, Size
from depthsight.geometry.points import resize_nearest
from depthsight.model.card import ClassSet
from depthsight.scene import softmax

_MAX_FACTOR = 8


def group_scores(scores: Array, classes: ClassSet) -> Array:
    """Sum the probabilities of the model's classes into those of `classes`."""
    if classes.from_model == tuple(range(len(classes) + 1)):
        return scores
    members = np.equal.outer(classes.from_model[1:], np.arange(1, len(classes) + 1))
    # Row by row, products are too small for BLAS to wake its threads, which would spin on.
    return np.asarray(np.log(softmax(scores) @ members.astype(np.float32) + 1e-30))


def decide(scores: Array, size: Size) -> Array:
    """(H, W) uint8 ids from 1: the best class of the (h, w, classes) scores, resized bilinearly.

    Only cells whose four corners disagree are interpolated, and only for the corners' classes.
    """
    rows, columns, classes = scores.shape
    best = scores.argmax(2).astype(np.uint8)
    factor = min(_MAX_FACTOR, 2 * math.ceil(size[0] / columns / 2))
    if size[0] <= columns and size[1] <= rows:
        return resize_nearest(best + 1, size)

    # A cell spans four pixel centres; the border's cells repeat the edge.
    index = np.pad(np.arange(rows * columns).reshape(rows, columns), 1, "edge")
    padded = best.take(index)
    first = padded[:-1, :-1]
    mixed = (first != padded[:-1, 1:]) | (first != padded[1:, :-1]) | (first != padded[1:, 1:])
    y, x = np.nonzero(mixed)
    corners = np.stack([index[y, x], index[y, x + 1], index[y + 1, x], index[y + 1, x + 1]], 1)
    candidates = best.take(corners).T  # (4, cells)
    at_corners = scores.take(corners * classes + candidates[:, :, None])  # (4, cells, 4)
    fine = at_corners @ _bilinear(factor)  # (4, cells, factor * factor)
    names = candidates[:, :, None]
    upper, lower = _pick(fine[1] > fine[0], *names[:2]), _pick(fine[3] > fine[2], *names[2:])
    winner = _pick(np.maximum(fine[2], fine[3]) > np.maximum(fine[0], fine[1]), upper, lower)

    labels = resize_nearest(first + 1, ((columns + 1) * factor, (rows + 1) * factor))
    cells = labels.reshape(rows + 1, factor, columns + 1, factor)
    cells[y, :, x, :] = winner.reshape(-1, factor, factor) + 1
    half = factor // 2
    return np.ascontiguousarray(resize_nearest(labels[half:-half, half:-half], size))


def _pick(second: Array, a: Array, b: Array) -> Array:
    """`np.where(second, b, a)` for uint8, without its branches."""
    return a + second.view(np.uint8) * (b - a)


@cache
def _bilinear(factor: int) -> Array:
    """(4, factor * factor): the weight of each corner at each pixel of a cell."""
    far = (np.arange(factor, dtype=np.float32) + 0.5) / factor
    sides = np.stack([1 - far, far])
    return np.einsum("ay,bx->abyx", sides, sides).reshape(4, -1)
