"""The histogram of oriented depth."""

import cv2
import numpy as np

from depthsight.frame import Array

_BINS = 4
_BLUR = 1.5
_CLIP = 0.2
_FLAT = 1e-4  # metres a pixel; a gentler slope has no orientation to speak of


def oriented_depth(depth: Array) -> Array:
    """(4, H, W) float32: the share of the nearby depth gradient along 0, 45, 90 and 135 degrees.

    Angles turn from x (right) towards y (down). `depth` has no holes.
    """
    across, down = (
        cv2.Sobel(
            depth, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE
        )
        for dx in (1, 0)
    )
    magnitude, angle = cv2.cartToPolar(across, down)
    position = angle * np.float32(_BINS / np.pi)
    position -= np.float32(_BINS) * (position >= _BINS)
    bins = np.empty((_BINS, *depth.shape), np.float32)
    for index, plane in enumerate(bins):
        share = np.abs(np.abs(position - index) - _BINS / 2) - (_BINS / 2 - 1)
        cv2.GaussianBlur(np.maximum(share, 0) * magnitude, (0, 0), _BLUR, plane)
    return _normalised(np.minimum(_normalised(bins, _FLAT), _CLIP), 0.01)


def _normalised(bins: Array, floor: float) -> Array:
    return bins / np.sqrt(np.einsum("chw,chw->hw", bins, bins) + floor**2)
