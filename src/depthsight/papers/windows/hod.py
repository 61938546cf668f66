"""The histogram of oriented depth."""

import cv2
import numpy as np

from depthsight.frame import Array

_BINS = 4
_BLUR = 1.5
_CLIP = 0.2
_FLAT = 1e-4  # metres a pixel; a gentler slope has no orientation to speak of
_PURE = 0.9
_MOST_PURE = 0.23  # of the pixels
_JITTER = np.radians(5)


def kinect_like_hod(depth: Array) -> Array:
    """`oriented_depth`, roughened if the depth is smoother than that of any NYUv2 training frame.

    A level camera with little noise, as on a robot or in a simulator, puts the whole floor into the
    vertical bin. A hand-held Kinect never does, and a network trained on one sees furniture there.
    """
    bins = oriented_depth(depth)
    if np.mean(bins[2] > _PURE) <= _MOST_PURE:
        return bins
    return oriented_depth(depth, np.random.default_rng(0).normal(0, _JITTER, depth.shape))


def oriented_depth(depth: Array, turn: Array | None = None) -> Array:
    """(4, H, W) float32: the share of the nearby depth gradient along 0, 45, 90 and 135 degrees.

    Angles turn from x (right) towards y (down). `depth` has no holes. `turn` adds radians to each
    pixel's gradient.
    """
    across, down = (
        cv2.Sobel(
            depth, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE
        )
        for dx in (1, 0)
    )
    magnitude, angle = cv2.cartToPolar(across, down)
    if turn is not None:
        angle = ((angle + turn) % np.pi).astype(np.float32)
    position = angle * np.float32(_BINS / np.pi)
    position -= np.float32(_BINS) * (position >= _BINS)
    bins = np.empty((_BINS, *depth.shape), np.float32)
    for index, plane in enumerate(bins):
        share = np.abs(np.abs(position - index) - _BINS / 2) - (_BINS / 2 - 1)
        cv2.GaussianBlur(np.maximum(share, 0) * magnitude, (0, 0), _BLUR, plane)
    return _normalised(np.minimum(_normalised(bins, _FLAT), _CLIP), 0.01)


def _normalised(bins: Array, floor: float) -> Array:
    return bins / np.sqrt(np.einsum("chw,chw->hw", bins, bins) + floor**2)
