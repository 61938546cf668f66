"""What a token model is given. Training and inference both call this."""

import math

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Size
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import Surface
from depthsight.model.backbone import PATCH

CUE_SCALE = 8
"""Cues have this many pixels a patch; the head's scores have half as many."""
CUES = (
    *("red", "green", "blue"),
    *("has depth", "log depth", "relief", "normal x", "normal y", "normal z"),
    *("has up", "facing up", "height", "has floor", "near floor"),
)
COLOUR_CUES, DEPTH_CUES = 3, 9
"""How many of the cues come from colour alone, and how many need no up direction."""

_ASPECTS = (9 / 16, 3 / 4, 1.0, 4 / 3, 16 / 9, 5 / 2)
_USUAL_CAMERA_HEIGHT = 1.3


def choose_grid(size: Size, tokens: int) -> Size:
    """Columns and rows of about `tokens` patches, in the usual shape nearest to the picture's."""
    aspect = min(_ASPECTS, key=lambda shape: abs(math.log(shape * size[1] / size[0])))
    short = max(1, round(math.sqrt(tokens / max(aspect, 1 / aspect))))
    long = max(1, tokens // short)
    return (long, short) if aspect >= 1 else (short, long)


def cue_size(grid: Size) -> Size:
    """The size of the cues for a grid of patches."""
    return grid[0] * CUE_SCALE, grid[1] * CUE_SCALE


def colour_input(rgb: Array, grid: Size) -> Array:
    """The (h, w, 3) uint8 picture that the backbone sees."""
    width, height = grid[0] * PATCH, grid[1] * PATCH
    while rgb.shape[1] >= 2 * width and rgb.shape[0] >= 2 * height:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))  # a mean of four pixels
    return cv2.resize(rgb, (width, height))


def magnification(camera: Camera, size: Size) -> float:
    """How much larger things look than through `Camera.usual`."""
    return math.sqrt(camera.fx * camera.fy) / Camera.usual(size).fx


def cues(picture: Array, surface: Surface | None, floor: Floor, up: Array | None) -> Array:
    """(len(CUES), h, w) float32 maps for the head, from `colour_input`'s picture and geometry.

    What is not known is 0. `up` may be a guess from a frame that shows no floor.
    """
    size = cue_size((picture.shape[1] // PATCH, picture.shape[0] // PATCH))
    maps = np.zeros((len(CUES), size[1], size[0]), np.float32)
    maps[:3] = cv2.resize(picture, size).transpose(2, 0, 1)
    maps[:3] -= 116
    maps[:3] *= 1 / 64
    if surface is None:
        return maps
    valid, log_depth, relief = maps[3:6]
    valid[:] = surface.depth > 0
    np.multiply(np.log(np.clip(surface.depth, 0.2, 20) * 0.4), valid, out=log_depth)
    around = cv2.blur(log_depth, (9, 9)) / np.maximum(cv2.blur(valid, (9, 9)), 1e-3)
    np.multiply(np.tanh(20 * (log_depth - around)), valid, out=relief)
    maps[6:9] = surface.normals
    if up is None:
        return maps
    along = up.astype(np.float32)
    height = np.einsum("c,chw->hw", along, surface.points)
    height += floor.camera_height or _USUAL_CAMERA_HEIGHT
    maps[9] = valid
    np.einsum("c,chw->hw", along, surface.normals, out=maps[10])
    np.multiply(np.clip(height, -0.5, 3.5) - 1, valid, out=maps[11])
    if floor.camera_height is not None:
        maps[12] = valid
        np.divide(2 * valid, 1 + 200 * height * height, out=maps[13])
    return maps
