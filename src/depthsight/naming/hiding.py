"""How much of an object's outline is not its own, but the edge of something that hides it."""

import math

import cv2
import numpy as np

from depthsight.frame import Array, Frame

_REACH = 1 / 90  # of the root of the picture's area: past the error of a found outline
_NEARER = 0.02  # of the depth; more than a sensor's noise
_FILLS_A_CROP = 0.5  # of the picture; a crop's border touches its object, and hides nothing
_PLACES = 100  # along the outline
_SPAN = 3  # outline pixels either way, over which its direction is taken


def hidden_share(frame: Frame, box: tuple[int, int, int, int], box_mask: Array) -> float:
    """The share of the outline that borders on something nearer, or on the picture's edge."""
    places, outwards = _outline(box_mask)
    places += box[:2]
    reach = max(2.0, _REACH * math.sqrt(math.prod(frame.size)))
    steps = reach * np.array([-1, -0.5, 1, 2])[:, None, None]
    pixels = np.rint(places + steps * outwards).astype(int)  # (steps, places, x and y)
    in_picture = pixels.clip(0, np.array(frame.size) - 1)
    is_cut = (pixels[2] != in_picture[2]).any(1)
    hidden = is_cut & (box_mask.size < _FILLS_A_CROP * math.prod(frame.size))
    if frame.depth is not None:
        depth = frame.depth[in_picture[..., 1], in_picture[..., 0]]
        deep, shallow, beside, beyond = np.where(depth > 0, depth, np.nan)
        # The table in front is nearer too, but it slopes up to the object without a step.
        at_outline = beside + np.fmax(beside - beyond, 0)
        hidden |= ~is_cut & (at_outline < (1 - _NEARER) * np.fmin(deep, shallow))
    return float(hidden.mean())


def _outline(mask: Array) -> tuple[Array, Array]:
    """Evenly spaced (N, 2) x and y on the outlines, of holes too, and the unit vectors outwards."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    loops = [contour[:, 0] for contour in contours]
    places = np.concatenate(loops)
    along = np.concatenate([np.roll(loop, -_SPAN, 0) - np.roll(loop, _SPAN, 0) for loop in loops])
    outwards = along[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*along.T), 1)[:, None]
    every = len(places) // _PLACES + 1
    return places[::every], outwards[::every]
