"""From masks' logits on the finder's grid to outlines in the frame's pixels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.objects.snapping import snapped

Window = tuple[slice, slice]
"""Rows and columns."""
Outline = tuple[tuple[int, int, int, int], Array]
"""x0, y0, x1, y1, and the mask inside."""

_FEWEST_CELLS = 6  # of the finder's grid; about 11x11 pixels at 640x480
_STRAY_SHARE, _STRAY_CELLS = 0.08, 60  # a piece under both is a stray, and no part of the thing
_SMALL_CELLS = 150  # about 55x55 pixels; a larger mask gains too little from its colours
_SNAPPING_MARGIN = 1.5  # cells
_ENLARGE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Contest:
    """Masks compete for the cells of a grid, each within a window of its own.

    Attributes:
        best: each cell's highest logit so far.
    """

    def __init__(self, shape: tuple[int, ...], unclaimed: float) -> None:
        self.best, self._second = np.full((2, *shape), unclaimed, np.float32)
        self._entered: list[tuple[Window, Array]] = []

    def oppose(self, window: Window, logits: Array) -> None:
        """Add a mask that needs no outline, such as a wall's."""
        best, second = self.best[window], self._second[window]
        np.maximum(second, np.minimum(best, logits), out=second)
        np.maximum(best, logits, out=best)

    def enter(self, window: Window, logits: Array) -> None:
        """Add a mask that gets an outline."""
        self.oppose(window, logits)
        self._entered.append((window, logits))

    def outlines(self, rgb: Array) -> list[Outline | None]:
        """For each entered mask, its outline in the picture `rgb`, if it wins anywhere.

        A mask's lead over the best other one is what is enlarged. No two outlines overlap.
        """
        both, leads = self.best + self._second, []
        for window, logits in self._entered:
            lead = np.maximum(logits, self._second[window])
            lead -= both[window]
            lead += logits
            leads.append(_Lead.without_strays(lead, window))
        found: list[Outline | None] = [None] * len(leads)
        free = np.ones(rgb.shape[:2], bool)
        scale = rgb.shape[1] / both.shape[1], rgb.shape[0] / both.shape[0]
        # Small things come first, as they may take pixels from the large ones around them.
        for index, won in sorted(enumerate(leads), key=lambda pair: pair[1].cells):
            if won.cells >= _FEWEST_CELLS:
                found[index] = won.enlarged(rgb, scale, free)
        return found


class _Lead(NamedTuple):
    """By how much a mask beats the others in its window, and the box and count of cells won."""

    logits: Array
    window: Window
    box: Sequence[int]
    cells: int

    @classmethod
    def without_strays(cls, lead: Array, window: Window) -> "_Lead":
        wins = (lead > 0).view(np.uint8)
        count, pieces = cv2.connectedComponents(wins)
        if count > 2:
            areas = np.bincount(pieces.ravel()).tolist()
            least = max(_FEWEST_CELLS, min(_STRAY_SHARE * sum(areas[1:]), _STRAY_CELLS))
            for piece in range(1, count):
                if areas[piece] < least:
                    np.negative(lead, out=lead, where=pieces == piece)
            wins = (lead > 0).view(np.uint8)
        return cls(lead, window, cv2.boundingRect(wins), cv2.countNonZero(wins))

    def enlarged(self, rgb: Array, scale: tuple[float, float], free: Array) -> Outline | None:
        """Takes its pixels out of `free`."""
        (x, y, width, height), (across, down) = self.box, scale
        top, left, is_small = self.window[0].start, self.window[1].start, self.cells < _SMALL_CELLS
        margin = _SNAPPING_MARGIN if is_small else 0.5
        x0, y0 = max(0, int((left + x - margin) * across)), max(0, int((top + y - margin) * down))
        x1 = min(free.shape[1], math.ceil((left + x + width + margin) * across))
        y1 = min(free.shape[0], math.ceil((top + y + height + margin) * down))
        shift = (x0 + 0.5) / across - 0.5 - left, (y0 + 0.5) / down - 0.5 - top
        to_grid = np.array((1 / across, 0, shift[0], 0, 1 / down, shift[1])).reshape(2, 3)
        size, free = (x1 - x0, y1 - y0), free[y0:y1, x0:x1]
        mask = cv2.warpAffine(self.logits, to_grid, size, None, _ENLARGE, cv2.BORDER_REPLICATE) > 0
        if is_small and (reach := int(min(scale))):
            mask = snapped(mask, rgb[y0:y1, x0:x1], reach)
        mask &= free
        free ^= mask
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = x0 + x, y0 + y, x0 + x + width, y0 + y + height
        return (box, np.ascontiguousarray(mask[y : y + height, x : x + width])) if width else None
