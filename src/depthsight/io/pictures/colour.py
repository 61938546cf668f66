"""From stored pixels to 8-bit RGB."""

import re

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array

KEYS = ("rgb", "color", "colour", "image")
COLOUR_WORD = re.compile(r"colou?r|rgb(?!d)", re.IGNORECASE)
_BRIGHTEST = 0.999  # of the values; the rest may be hot pixels


def could_be_depth(pixels: Array) -> bool:
    """Whether the pixels are one channel of more than 8 bits."""
    return pixels.ndim == 2 and pixels.itemsize > 1


def to_rgb(pixels: Array, name: object, white: int | None = None) -> Array:
    """(H, W, 3) uint8 from grey, RGB or RGBA pixels of 8 to 16 bits, or floats.

    `white` is the `white_level` of the picture's source; by default its own.
    """
    pixels = _without_alpha(pixels)
    if pixels.dtype != np.uint8:
        floats = pixels.dtype.kind == "f"
        if (floats and pixels.ndim == 2) or not (pixels.min() >= 0 and pixels.max() <= 65535):
            raise InputError(
                f"{name}: these {pixels.dtype} values look like depth, not colour; "
                "give the colour picture first and the depth second."
            )
        gain = np.float32(255 / (white or white_level(pixels)))
        pixels = np.rint(np.minimum(pixels * gain, 255)).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def white_level(pixels: Array) -> int:
    """The value of white. Cameras put 8, 10 or 12 bits into 16-bit files without saying so."""
    step = 1 + len(pixels) // 128
    top = np.quantile(_without_alpha(pixels)[::step, ::step], _BRIGHTEST, method="lower")
    if pixels.dtype.kind == "f":  # highlights may pass white
        return next((white for white in (1, 255) if top <= 2 * white), 65535)
    return next((white for white in (255, 1023, 4095) if top <= white), 65535)


def _without_alpha(pixels: Array) -> Array:
    if pixels.ndim == 2:
        return pixels
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
