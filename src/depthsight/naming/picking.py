"""Which pixels a user means: a mask, a box, a crop, or the object nearest the middle."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera, Frame, Size
from depthsight.naming.snapping import snapped
from depthsight.scene import Scene, SceneObject

Box = tuple[int, int, int, int]

_CROP_SIDE = 300  # pixels; cameras give no picture that is smaller both ways
_WHOLE_PICTURE = (640, 480)
_MIN_PIXELS = 9
_SAME_OBJECT = 0.5  # of a box, that its object has to span


def is_crop(size: Size) -> bool:
    """Whether a picture of this size is taken to show just one object."""
    return max(size) < _CROP_SIDE


def pick(
    view: Frame | Scene,
    mask: Array | None,
    box: Sequence[float] | None,
    segment: Callable[[Frame], Scene],
) -> tuple[Box, Array]:
    """The object's tight box, and its mask inside that box. `segment` finds a frame's objects."""
    if not isinstance(view, Frame | Scene):
        raise InputError(f"Got a {type(view).__name__}; give Frame(rgb, depth, camera).")
    frame = view.frame if isinstance(view, Scene) else view
    whole = (0, 0, *frame.size)
    if mask is not None:
        if box is not None:
            raise InputError(f"{frame.name}: got both a mask and a box; give one of them.")
        return _tight(frame, whole, _checked_mask(frame, mask))
    window = whole if box is None else _checked_box(frame, box)
    if window == whole and (box is not None or is_crop(frame.size)):
        return _tight(frame, whole, _foreground(frame, whole))
    if isinstance(view, Frame) and frame.depth is None:
        return _tight(frame, window, _foreground(frame, window))
    objects = (view if isinstance(view, Scene) else segment(frame)).objects
    if box is None:
        return snapped(frame, _nearest_the_middle(objects, frame))
    return _tight(frame, window, _in_box(objects, frame, window))


def _checked_mask(frame: Frame, mask: Array) -> Array:
    mask = np.asarray(mask)
    if mask.shape != frame.rgb.shape[:2] or mask.dtype.kind not in "biuf":
        raise InputError(
            f"{frame.name}: the mask is {mask.dtype} of shape {mask.shape}; give bool of shape "
            f"{frame.rgb.shape[:2]}, true on the object."
        )
    if mask.dtype == bool:
        return np.ascontiguousarray(mask)
    return np.ascontiguousarray(mask > (0.5 if mask.dtype.kind == "f" else 0))


def _checked_box(frame: Frame, box: Sequence[float]) -> Box:
    """Clipped to the frame, since detectors' boxes often reach a little past it."""
    width, height = frame.size
    try:
        x0, y0, x1, y1 = (round(float(value)) for value in box)
    except (TypeError, ValueError, OverflowError):
        x0 = y0 = x1 = y1 = 0
    x0, y0, x1, y1 = max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)
    if x1 <= x0 or y1 <= y0:
        raise InputError(
            f"{frame.name}: the box {box!r} holds no pixels; give its corners x0,y0,x1,y1 "
            f"within {width}x{height}."
        )
    return x0, y0, x1, y1


def _tight(frame: Frame, window: Box, mask: Array) -> tuple[Box, Array]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    mask = mask[y : y + height, x : x + width]
    if (count := np.count_nonzero(mask)) < _MIN_PIXELS:
        raise InputError(
            f"{frame.name}: the object has {count} pixels; give a mask or a box that covers "
            f"at least {_MIN_PIXELS}."
        )
    x0, y0 = window[0] + x, window[1] + y
    return (x0, y0, x0 + width, y0 + height), mask


def _nearest_the_middle(objects: list[SceneObject], frame: Frame) -> SceneObject:
    """What carries another object, or runs out of the picture, comes last."""
    width, height = frame.size

    def remoteness(thing: SceneObject) -> float:
        x0, y0, x1, y1 = thing.box
        cut_sides = (x0 < 0.02 * width) + (x1 > 0.98 * width)
        cut_sides += (y0 < 0.02 * height) + (y1 > 0.98 * height)
        off_centre = math.hypot((x0 + x1) / width - 1, (y0 + y1) / height - 1)
        speck = np.count_nonzero(thing.box_mask) < 0.001 * width * height
        return off_centre + 0.5 * cut_sides + 0.3 * speck + thing.is_support

    if not objects:
        raise InputError(
            f"{frame.name}: no object stands out; show where it is with --box or --mask, or "
            "pass --crop if it fills the picture (box= or mask= in Python)."
        )
    return min(objects, key=remoteness)


def _in_box(objects: list[SceneObject], frame: Frame, window: Box) -> Array:
    """The found objects that lie in the box if they span it, or else the box's foreground."""
    x0, y0, x1, y1 = window
    mask = np.zeros((y1 - y0, x1 - x0), bool)
    for thing in objects:  # the largest first
        a, b, c, d = thing.box
        shared = max(0, min(c, x1) - max(a, x0)) * max(0, min(d, y1) - max(b, y0))
        if shared < 0.75 * thing.box_mask.size:
            continue
        box, box_mask = snapped(frame, thing)
        mask |= replace(thing, box=box, box_mask=box_mask).mask[y0:y1, x0:x1]
        if math.prod(cv2.boundingRect(mask.view(np.uint8))[2:]) > _SAME_OBJECT * mask.size:
            return mask
    is_loose_box = np.count_nonzero(mask) > 0.1 * mask.size
    return mask if is_loose_box else _foreground(frame, window)


def _foreground(frame: Frame, window: Box) -> Array:
    """A crop without black padding, what is far from its middle, or the plane under its rim."""
    x0, y0, x1, y1 = window
    rgb = frame.rgb[y0:y1, x0:x1]
    lit: Array = np.asarray(rgb.any(2))
    rim = np.ones_like(lit)
    rim[1:-1, 1:-1] = False
    if lit[rim].mean() < 0.6:  # already cut out
        return lit
    depth = None if frame.depth is None else frame.depth[y0:y1, x0:x1]
    height, width = rim.shape
    middle = np.s_[height // 4 : height - height // 4, width // 4 : width - width // 4]
    if depth is None or not depth[middle].any():
        return np.ones_like(rim)
    distance = np.median(depth[middle][depth[middle] > 0])
    # A crop keeps the focal length of the whole picture that it was cut from.
    focal = (frame.camera or Camera.usual(max(frame.size, _WHOLE_PICTURE))).fx
    extent = distance * max(height, width) / focal
    mask = (depth > 0) & (np.abs(depth - distance) < extent)
    standing = mask & _off_the_rims_plane(depth, rim & mask, 0.04 * extent + 0.006 * distance)
    mask = standing if standing[middle].mean() > 0.3 else mask
    # Holes are often the object's own dark or shiny parts.
    hull = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), (1,))
    return mask | (hull.view(bool) & (depth == 0) & lit)


def _off_the_rims_plane(depth: Array, rim: Array, tolerance: float) -> Array:
    """Pixels in front of the plane that most of the rim lies in; all, if there is none."""
    y, x = np.nonzero(rim)
    if len(y) < 20:
        return np.ones_like(rim)
    design, z = np.stack([x, y, np.ones_like(x)], 1), depth[y, x]
    trios = np.random.default_rng(0).integers(len(z), size=(40, 3))
    guesses = np.linalg.pinv(design[trios]) @ (1 / z[trios])[..., None]
    inside = np.abs((design @ guesses)[..., 0] * z - 1) * z < tolerance / 2
    best = inside[inside.sum(1).argmax()]
    if best.mean() < 0.5:
        return np.ones_like(rim)
    a, b, c = np.linalg.lstsq(design[best], 1 / z[best], rcond=None)[0]
    rows, columns = np.ogrid[: depth.shape[0], : depth.shape[1]]
    return (1 - (a * columns + b * rows + c) * depth) * depth > tolerance
