"""From masks' logits on the finder's grid to outlines in the frame's pixels."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from depthsight.frame import Array, Size

Outline = tuple[tuple[int, int, int, int], Array]
"""x0, y0, x1, y1, and the mask inside."""

_FEWEST_CELLS = 6  # of the finder's grid; about 11x11 pixels at 640x480
_STRAY_SHARE, _STRAY_CELLS = 0.08, 60  # a piece under both is a stray, and no part of the thing


def outlines(logits: Array, wanted: Array, size: Size) -> Iterator[tuple[int, Outline]]:
    """The outline of each `wanted` plane of the (count, h, w) logits, if it wins anywhere.

    A plane's lead over the best other one is what is enlarged. No two outlines overlap.
    """
    best, second = logits[0].copy(), np.full(logits.shape[1:], -np.inf, np.float32)
    for plane in logits[1:]:
        np.maximum(second, np.minimum(best, plane), out=second)
        np.maximum(best, plane, out=best)
    free = np.ones(size[::-1], bool)
    for index in np.flatnonzero(wanted).tolist():
        x, y, width, height = cv2.boundingRect((logits[index] > second).view(np.uint8))
        if width * height < _FEWEST_CELLS:
            continue
        window = np.s_[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1]
        own = logits[index][window]
        lead = _without_strays(own - np.where(own == best[window], second[window], best[window]))
        scale = size[0] / best.shape[1], size[1] / best.shape[0]
        if outline := _enlarged(lead, (window[1].start, window[0].start), scale, free):
            yield index, outline


def _without_strays(lead: Array) -> Array:
    pieces: Array = cv2.connectedComponents((lead > 0).view(np.uint8))[1]
    areas = np.bincount(pieces.ravel())
    is_stray = areas < max(_FEWEST_CELLS, min(_STRAY_SHARE * areas[1:].sum(), _STRAY_CELLS))
    if is_stray[1:].any():
        is_stray[0] = False
        lead[is_stray.take(pieces)] *= -1
    return lead


def _enlarged(
    lead: Array, corner: tuple[int, int], scale: tuple[float, float], free: Array
) -> Outline | None:
    """Takes its pixels out of `free`: rounding can give a pixel to both sides of a border."""
    size = free.shape[::-1]
    x, y, width, height = cv2.boundingRect((lead > 0).view(np.uint8))
    x0, y0 = (max(0, int((corner[i] + start - 0.5) * scale[i])) for i, start in enumerate((x, y)))
    x1, y1 = (
        min(size[i], math.ceil((corner[i] + end + 0.5) * scale[i]))
        for i, end in enumerate((x + width, y + height))
    )
    if width == 0 or x1 <= x0 or y1 <= y0:
        return None
    shift = [(start + 0.5) / scale[i] - 0.5 - corner[i] for i, start in enumerate((x0, y0))]
    to_grid = np.array([[1 / scale[0], 0, shift[0]], [0, 1 / scale[1], shift[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    mask = cv2.warpAffine(lead, to_grid, (x1 - x0, y1 - y0), None, flags, cv2.BORDER_REPLICATE) > 0
    mask &= free[y0:y1, x0:x1]
    free[y0:y1, x0:x1] ^= mask
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = x0 + x, y0 + y, x0 + x + width, y0 + y + height
    return (box, np.ascontiguousarray(mask[y : y + height, x : x + width])) if width else None
