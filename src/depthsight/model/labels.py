"""From coarse class scores to labels at the frame's size."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from depthsight.frame import Array, Size
from depthsight.geometry.points import resize_nearest
from depthsight.model.card import ClassSet
from depthsight.scene import softmax

_MAX_FACTOR = 8


def class_members(classes: ClassSet) -> Array | None:
    """(the model's classes, `classes`) float32, 1 for each member; None if they are the same."""
    if classes.from_model == tuple(range(len(classes) + 1)):
        return None
    members = np.equal.outer(classes.from_model[1:], np.arange(1, len(classes) + 1))
    return members.astype(np.float32)


def group_scores(scores: Array, classes: ClassSet) -> Array:
    """Sum the probabilities of the model's classes into those of `classes`."""
    if (members := class_members(classes)) is None:
        return scores
    # Row by row, products are too small for BLAS to wake its threads, which would spin on.
    return np.asarray(np.log(softmax(scores) @ members + 1e-30))


def decide(scores: Array, size: Size) -> Array:
    """(H, W) uint8 ids from 1: the best class of the (h, w, classes) scores, resized bilinearly.

    Only cells whose four corners disagree are interpolated, and only for the corners' classes.
    """
    rows, columns, _ = scores.shape
    best = scores.argmax(2).astype(np.uint8)
    if not enlarges(scores, size):
        return resize_nearest(best + 1, size)
    cells = Cells(rows, columns, size)
    padded, factor = best.take(_padded_index(rows, columns)), cells.factor
    first = padded[:-1, :-1]
    mixed = (first != padded[:-1, 1:]) | (first != padded[1:, :-1]) | (first != padded[1:, 1:])
    y, x = np.nonzero(mixed)
    winners = cell_winners(np, scores, best, cells.corners(y, x), cells.weights)
    labels = resize_nearest(first + 1, ((columns + 1) * factor, (rows + 1) * factor))
    by_cell = labels.reshape(rows + 1, factor, columns + 1, factor)
    by_cell[y, :, x, :] = winners.reshape(-1, factor, factor) + 1
    return cells.at_size(labels)


def enlarges(scores: Array, size: Size) -> bool:
    """Whether a frame of this size has more pixels than the scores, either way."""
    return bool(size[0] > scores.shape[1] or size[1] > scores.shape[0])


@dataclass(frozen=True)
class Cells:
    """The cells of a grid of scores: each spans four pixel centres, and the edge is repeated."""

    rows: int
    columns: int
    size: Size

    @property
    def factor(self) -> int:
        """A cell is decided at so many places each way."""
        return min(_MAX_FACTOR, 2 * math.ceil(self.size[0] / self.columns / 2))

    @property
    def weights(self) -> Array:
        """(4, factor * factor): the weight of each corner at each of those places."""
        return _bilinear(self.factor)

    def corners(self, y: Array, x: Array) -> Array:
        """(cells, 4) flat indices into the grid."""
        index = _padded_index(self.rows, self.columns)
        return np.stack([index[y, x], index[y, x + 1], index[y + 1, x], index[y + 1, x + 1]], 1)

    def at_size(self, fine: Array) -> Array:
        """From the places of all cells to the frame's pixels."""
        half = self.factor // 2
        return np.ascontiguousarray(resize_nearest(fine[half:-half, half:-half], self.size))


def cell_winners(xp: Any, scores: Any, best: Any, corners: Any, weights: Any) -> Any:
    """(cells, places) uint8: the leader among the corners' `best`. `xp` is NumPy or PyTorch."""
    names = best.take(corners).T[:, :, None]  # (4, cells, 1)
    fine = scores.take(corners * scores.shape[2] + names) @ weights  # (4, cells, places)

    def pick(is_second: Any, first: Any, second: Any) -> Any:
        return first + is_second.view(xp.uint8) * (second - first)  # `where` branches, and is slow

    upper, lower = pick(fine[1] > fine[0], *names[:2]), pick(fine[3] > fine[2], *names[2:])
    return pick(xp.maximum(fine[2], fine[3]) > xp.maximum(fine[0], fine[1]), upper, lower)


@lru_cache(maxsize=16)
def _padded_index(rows: int, columns: int) -> Array:
    return np.pad(np.arange(rows * columns).reshape(rows, columns), 1, "edge")


@cache
def _bilinear(factor: int) -> Array:
    far = (np.arange(factor, dtype=np.float32) + 0.5) / factor
    sides = np.stack([1 - far, far])
    return np.einsum("ay,bx->abyx", sides, sides).reshape(4, -1)
