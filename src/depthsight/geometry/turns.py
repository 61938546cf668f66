"""Quarter turns of a camera about its axis. They count as those of `np.rot90` on its picture."""

import math
from dataclasses import replace

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame, Size

_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
# A camera within 15 degrees of straight down or up has no upright worth the name.
_LEAST_TILT = math.sin(math.radians(15))


def turn_image(image: Array, turns: int) -> Array:
    """An (H, W) or (H, W, channels) image, turned."""
    return np.ascontiguousarray(np.rot90(image, turns))


def turn_vector(vector: Array, turns: int) -> Array:
    """Directions or points, with x, y and any z along the first axis, in the turned camera."""
    for _ in range(turns % 4):
        vector = np.array([vector[1], -vector[0], *vector[2:]])
    return vector


def turn_camera(camera: Camera, size: Size, turns: int) -> Camera:
    """The intrinsics of a picture of `size` after it is turned."""
    for _ in range(turns % 4):
        camera, size = Camera(camera.fy, camera.fx, camera.cy, size[0] - 1 - camera.cx), size[::-1]
    return camera


def turn_size(size: Size, turns: int) -> Size:
    """The size of a picture after it is turned."""
    return size[::-1] if turns % 2 else size


def turn_frame(frame: Frame, turns: int) -> Frame:
    """The frame that the camera would have taken, turned. It has no pose."""
    if turns % 4 == 0:
        return frame
    rotation = _ROTATIONS[turns % 4]  # OpenCV turns a picture several times as quickly as NumPy
    return replace(
        frame,
        rgb=cv2.rotate(frame.rgb, rotation),
        depth=None if frame.depth is None else cv2.rotate(frame.depth, rotation),
        camera=frame.camera and turn_camera(frame.camera, frame.size, turns),
        up=None if frame.up is None else turn_vector(frame.up, turns),
        pose=None,
    )


def upward_parts(up: Array) -> Array:
    """After each of 0 to 3 turns, how much of `up` points to the top of the picture."""
    return np.array([-up[1], up[0], up[1], -up[0]])


def turns_to_upright(up: Array) -> int:
    """The turns, 0 to 3, that bring the unit vector `up` nearest to the top of the picture."""
    return int(upward_parts(up).argmax()) if math.hypot(up[0], up[1]) > _LEAST_TILT else 0
