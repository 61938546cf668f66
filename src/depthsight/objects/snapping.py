"""Moves a small mask's outline to where the picture's colours change."""

import cv2
import numpy as np

from depthsight.frame import Array

_SHADES = 6  # of red, green and blue each, so that a colour's number fits a byte
_SHADE_OF = (np.arange(256) * _SHADES // 256).astype(np.uint8)
_PLACE_VALUES = np.array([[_SHADES**2, _SHADES, 1]], np.float32)
_RARE = 0.02  # a colour with a smaller share of the pixels says little
_TRUST = 0.9  # under 1, so that no colour moves a pixel that is `reach` from the outline


def snapped(mask: Array, rgb: Array, reach: int) -> Array:
    """`mask`, with each pixel near its outline on the side where that pixel's colour is commoner.

    Args:
        mask: bool, with a margin of about `reach` pixels that shows what surrounds it.
        rgb: the same window of the picture.
    """
    colours = cv2.transform(cv2.LUT(rgb, _SHADE_OF), _PLACE_VALUES)
    flags, count = mask.view(np.uint8), int(np.count_nonzero(mask))
    own, every = (cv2.calcHist([colours], [0], part, [256], [0, 256]) for part in (flags, None))
    inside, outside = own / max(count, 1), (every - own) / max(mask.size - count, 1)
    leaning = cv2.blur(cv2.LUT(colours, (inside - outside) / (inside + outside + _RARE)), (3, 3))
    side = 2 * reach + 1
    share = cv2.boxFilter(flags, cv2.CV_32F, (side, side), borderType=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.scaleAdd(leaning, _TRUST / 2, share) > 0.5)
