"""From stored pixels to 8-bit RGB."""

import re

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array

KEYS = ("rgb", "color", "colour", "image")
COLOUR_WORD = re.compile(r"colou?r|rgb(?!d)", re.IGNORECASE)


def could_be_depth(pixels: Array) -> bool:
    """Whether the pixels are one channel of more than 8 bits."""
    return pixels.ndim == 2 and pixels.itemsize > 1


def to_rgb(pixels: Array, name: object) -> Array:
    """(H, W, 3) uint8 from grey, RGB or RGBA pixels of 8 to 16 bits, or floats."""
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    if pixels.dtype != np.uint8:
        pixels = _to_bytes(pixels, name)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def _to_bytes(pixels: Array, name: object) -> Array:
    floats = pixels.dtype.kind == "f"
    top = float(pixels.max())
    if (floats and pixels.ndim == 2) or not (pixels.min() >= 0 and top <= 65535):
        raise InputError(
            f"{name}: these {pixels.dtype} values look like depth, not colour; "
            "give the colour picture first and the depth second."
        )
    # Cameras put 8, 10 or 12 bits into 16-bit files without saying so.
    whites = (1, 255, 65535) if floats else (255, 1023, 4095, 65535)
    white = next(white for white in whites if top <= white * (2 if floats else 1))
    return np.rint(np.minimum(pixels * np.float32(255 / white), 255)).astype(np.uint8)
