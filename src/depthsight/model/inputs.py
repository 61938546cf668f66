"""What a token model is given. Training and inference both call this."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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
RELIEF_SIDE = 9
"""Relief is the depth against its mean over so many pixels each way."""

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


class Sight(NamedTuple):
    """What a frame's cues are made of: `colour_input`'s picture, and its geometry.

    `up` may be a guess from a frame that shows no floor.
    """

    picture: Array
    surface: Surface | None
    floor: Floor
    up: Array | None


def cues(picture: Array, surface: Surface | None, floor: Floor, up: Array | None) -> Array:
    """(len(CUES), h, w) float32 maps for the head, of one `Sight`. What is not known is 0."""
    planes, floors = cue_sources([Sight(picture, surface, floor, up)])
    maps = np.empty((1, len(CUES), *planes.shape[2:]), np.float32)
    fill_cues(np, lambda x: cv2.blur(x[0], (RELIEF_SIDE,) * 2), maps, planes, floors)
    return np.asarray(maps[0])


def cue_sources(sights: Sequence[Sight]) -> tuple[Array, Array]:
    """(N, 9, h, w) colours, points and normals; (N, 6) up, the height, and if each is known."""
    height, width = sights[0].picture.shape[:2]
    size = cue_size((width // PATCH, height // PATCH))
    planes = np.zeros((len(sights), 9, size[1], size[0]), np.float32)
    floors = np.zeros((len(sights), 6), np.float32)
    for own, numbers, (picture, surface, floor, up) in zip(planes, floors, sights, strict=True):
        own[:3] = cv2.resize(picture, size).transpose(2, 0, 1)
        if surface is not None:
            own[3:6], own[6:] = surface.points, surface.normals
        if up is not None:
            known = floor.camera_height
            numbers[:] = *up, known or _USUAL_CAMERA_HEIGHT, True, known is not None
    return planes, floors


def fill_cues(xp: Any, blurred: Callable[[Any], Any], maps: Any, planes: Any, floors: Any) -> None:
    """Write (N, len(CUES), h, w) `maps` from `cue_sources`, with `xp` as NumPy or as PyTorch.

    `blurred` takes the mean of `RELIEF_SIDE` pixels each way, mirrored at the picture's edge.
    """
    points, normals, up = planes[:, 3:6], planes[:, 6:], floors[:, :3]
    camera_height, has_up, has_floor = (floors[:, i, None, None] for i in (3, 4, 5))
    maps[:, :3] = (planes[:, :3] - 116) * (1 / 64)
    maps[:, 3] = points[:, 2] > 0
    valid, log_depth = maps[:, 3], maps[:, 4]
    log_depth[:] = xp.log(points[:, 2].clip(0.2, 20) * 0.4) * valid
    around = blurred(log_depth) / blurred(valid).clip(min=1e-3)
    maps[:, 5] = xp.tanh(20 * (log_depth - around)) * valid
    maps[:, 6:9] = normals
    height = xp.einsum("nc,nchw->nhw", up, points) + camera_height
    maps[:, 9], maps[:, 12] = valid * has_up, valid * has_floor
    maps[:, 10] = xp.einsum("nc,nchw->nhw", up, normals)
    maps[:, 11] = (height.clip(-0.5, 3.5) - 1) * maps[:, 9]
    maps[:, 13] = 2 * maps[:, 12] / (1 + 200 * height * height)
