"""7-Scenes, whose colour is not registered to its depth unless someone has done that since."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.points import rays
from depthsight.io.pending import Listed, PendingFrame

_NAME = re.compile(r"frame-\d{6}\.color")
_DEPTH_CAMERA = Camera(585, 585, 320, 240)
# The data set states no colour camera. This is a Kinect's, with the LIRIS data set's transform.
_COLOUR_FROM_DEPTH = Camera(525, 525, 320, 240).matrix @ [
    [1, 0.0027, -0.0079, -0.0256],
    [-0.0027, 1, -0.0082, 0],
    [0.0079, 0.0082, 1, 0.002],
]
_SAMPLES = 4  # frames, spread over the folder
_JUMP = 0.1  # metres between two pixels that lie on either side of an outline
_FAR = 2.0  # metres, for holes; the colour shifts by a few pixels at most between 1 m and infinity


def registered(listed: Iterable[Listed], first_name: str) -> Iterator[Listed]:
    """A folder's frames; if they are raw 7-Scenes, with the colour moved onto the depth.

    The depth stays as it is, since the data set's camera and poses are the depth's.
    """
    if not _NAME.fullmatch(first_name):
        return iter(listed)
    listed = list(listed)
    if not _is_raw([item for item in listed if isinstance(item, PendingFrame)]):
        return iter(listed)
    return (
        replace(item, read=partial(_read, item.read)) if isinstance(item, PendingFrame) else item
        for item in listed
    )


def _is_raw(frames: list[PendingFrame]) -> bool:
    """Whether the colour's edges lie nearer to the depth's once it is moved."""
    gain = 0.0
    for pending in frames[:: 1 + len(frames) // _SAMPLES]:
        with suppress(InputError):  # that frame fails when its turn comes
            frame = pending.read()
            if frame.camera != _DEPTH_CAMERA or frame.depth is None:
                return False
            gain += edge_gap(frame.rgb, frame.depth) - edge_gap(_moved(frame), frame.depth)
    return gain > 0


def edge_gap(rgb: Array, depth: Array) -> float:
    """The median distance from a jump in depth to an edge in colour, in pixels; 0 without any."""
    left, right = depth[:, :-2], depth[:, 2:]
    jumps, edges = (np.abs(left - right) > _JUMP) & (left * right > 0), cv2.Canny(rgb, 100, 200)
    if not (jumps.any() and edges.any()):
        return 0.0
    return float(np.median(cv2.distanceTransform(255 - edges, cv2.DIST_L2, 3)[:, 1:-1][jumps]))


def _read(read: Callable[[], Frame]) -> Frame:
    frame = read()
    return replace(frame, rgb=_moved(frame))


def _moved(frame: Frame) -> Array:
    """The colour that the depth's camera would have seen. Its view is the narrower."""
    assert frame.depth is not None
    x, y = rays(_DEPTH_CAMERA, frame.size)
    nearness = 1 / np.where(frame.depth > 0, frame.depth, np.float32(_FAR))
    u, v, z = ((a * x + c) + b * y + d * nearness for a, b, c, d in _COLOUR_FROM_DEPTH.tolist())
    return cv2.remap(frame.rgb, u / z, v / z, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
