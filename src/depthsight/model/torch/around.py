"""The work before and after the head, on a device: the CPU's own arithmetic, for whole batches."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depthsight.frame import Array, Size
from depthsight.model import inputs, labels
from depthsight.model.card import ClassSet


def cues_on(device: torch.device, sights: Sequence[inputs.Sight]) -> Tensor:
    """(N, len(CUES), h, w) float32, as `inputs.cues` gives them."""
    planes, floors = (torch.from_numpy(x).to(device) for x in inputs.cue_sources(sights))
    maps = planes.new_empty(len(planes), len(inputs.CUES), *planes.shape[2:])
    inputs.fill_cues(torch, _blurred, maps, planes, floors)
    return maps


def _blurred(maps: Tensor) -> Tensor:
    padded = functional.pad(maps[:, None], [inputs.RELIEF_SIDE // 2] * 4, "reflect")
    return functional.avg_pool2d(padded, inputs.RELIEF_SIDE, 1)[:, 0]


def decide_on_device(scores: Tensor, classes: ClassSet, size: Size) -> Array:
    """`labels.decide` of the grouped scores. It takes every cell, since choosing would wait."""
    if (members := labels.class_members(classes)) is not None:
        scores = (scores.softmax(2) @ torch.from_numpy(members).to(scores) + 1e-30).log()
    corners, weights, pixels = _layout(*scores.shape[:2], size, scores.device)
    best = scores.argmax(2).to(torch.uint8)
    winners = labels.cell_winners(torch, scores, best, corners, weights)
    return (winners.take(pixels) + 1).cpu().numpy()


@lru_cache(maxsize=8)
def _layout(rows: int, columns: int, size: Size, device: torch.device) -> tuple[Tensor, ...]:
    """Every cell's corners, their weights, and each pixel's index among the cells' winners."""
    cells = labels.Cells(rows, columns, size)
    y, x = np.indices((rows + 1, columns + 1))
    numbers = np.arange(y.size * cells.factor**2, dtype=np.int32)
    fine = numbers.reshape(*y.shape, cells.factor, cells.factor).swapaxes(1, 2)
    pixels = cells.at_size(fine.reshape((rows + 1) * cells.factor, -1)).astype(np.int64)
    parts = cells.corners(y.ravel(), x.ravel()), cells.weights, pixels
    return tuple(torch.from_numpy(part).to(device) for part in parts)
