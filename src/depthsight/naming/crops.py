"""One view of an object with its surroundings: all that naming by words needs of a frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.turns import turn_image

CONTEXT = 1.5
"""A crop's side, in lengths of the longer side of the object's box."""
LONGEST_SIDE = 288


@dataclass(frozen=True, eq=False)
class Crop:
    """An upright square around an object, but for what lies outside the frame.

    Attributes:
        rgb: (h, w, 3) uint8, at most `LONGEST_SIDE` pixels a side.
        mask: (h, w) bool, the object's pixels. It is not empty.
    """

    rgb: Array
    mask: Array


def crop_of(
    rgb: Array, box: tuple[int, int, int, int], box_mask: Array, quarter_turns: int = 0
) -> Crop:
    """The view of the object whose pixels are `box_mask`, which lies in `box` and is not empty.

    Args:
        quarter_turns: of `np.rot90`, from the picture to an upright one.
    """
    x0, y0, x1, y1 = box
    side = round(CONTEXT * max(box_mask.shape))
    margin_x, margin_y = (side - (x1 - x0)) // 2, (side - (y1 - y0)) // 2
    left, top = max(0, x0 - margin_x), max(0, y0 - margin_y)
    rgb = rgb[top : y1 + margin_y, left : x1 + margin_x]
    mask = np.zeros(rgb.shape[:2], bool)
    mask[y0 - top : y1 - top, x0 - left : x1 - left] = box_mask
    if (scale := LONGEST_SIDE / max(mask.shape)) < 1:
        size = max(1, round(scale * rgb.shape[1])), max(1, round(scale * rgb.shape[0]))
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        cover = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        mask = cover >= 0.5 * cover.max()
    # A copy, since a slice would keep its whole frame in memory.
    return Crop(turn_image(rgb, quarter_turns).copy(), turn_image(mask, quarter_turns))
