"""Moves a found object's outline onto the edge beside it.

The finder's masks are off by a few pixels. The backbone would describe that rim of background too,
and so set a found object apart from the same one under an exact mask.
"""

import math

import cv2
import numpy as np

from depthsight.frame import Array, Frame
from depthsight.scene import SceneObject

_REACH = 1 / 140  # of the root of the picture's area: one cell of the finder's grid
_COLOUR_STEP, _DEPTH_STEP = 25.0, 0.03  # grey levels, and a share of the depth, that count as 1
_HOLD = 0.4  # by how much the other side has to fit a pixel better


def snapped(frame: Frame, thing: SceneObject) -> tuple[tuple[int, int, int, int], Array]:
    """The box and the mask in it, with each pixel near the outline on the side that it is like."""
    reach = max(1, round(_REACH * math.sqrt(math.prod(frame.size))))
    x0, y0 = (max(0, start - 2 * reach) for start in thing.box[:2])
    window = np.s_[y0 : thing.box[3] + 2 * reach, x0 : thing.box[2] + 2 * reach]
    mask, colour = thing.mask[window].astype(np.uint8), frame.rgb[window] / np.float32(_COLOUR_STEP)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    inside: Array = cv2.erode(mask, disc)
    outside: Array = cv2.erode(1 - mask, disc)
    cues = [(colour, np.ones_like(mask))]
    if frame.depth is not None:
        depth = frame.depth[window]
        cues.append((np.log(depth + 1e-6)[..., None] / _DEPTH_STEP, (depth > 0).view(np.uint8)))
    lead = _HOLD * (2.0 * mask - 1)
    for values, known in cues:
        to_inside, to_outside = (
            _distance(values, side & known, reach) for side in (inside, outside)
        )
        lead += np.nan_to_num(to_outside - to_inside).clip(-2, 2) * known
    mask = inside | (lead > 0) & (1 - outside)
    x, y, width, height = cv2.boundingRect(mask)
    if width == 0:
        return thing.box, thing.box_mask
    return (x0 + x, y0 + y, x0 + x + width, y0 + y + height), mask[
        y : y + height, x : x + width
    ] > 0


def _distance(values: Array, side: Array, reach: int) -> Array:
    """From each pixel's (h, w, n) values to the mean of `side` around it; NaN if none is near."""
    around, weight = (6 * reach + 1,) * 2, side.astype(np.float32)
    total = cv2.blur(values * weight[..., None], around).reshape(values.shape)
    share = cv2.blur(weight, around)[..., None]
    return np.asarray(
        np.linalg.norm(values - total / np.where(share > 1e-3, share, np.nan), axis=2)
    )
