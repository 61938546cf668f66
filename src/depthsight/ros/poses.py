"""The floor and the objects of a frame's record, as 4x4 poses in the camera's frame."""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import level_axes
from depthsight.geometry.grid import floor_pose
from depthsight.geometry.registration import rigid


def camera_from_floor(floor: Mapping[str, Any]) -> Array | None:
    """The grid's frame: on the floor under the camera, with x forward, y left and z up."""
    if floor["up"] is None or floor["camera_height_m"] is None:
        return None
    return np.linalg.inv(floor_pose(_unit(floor["up"]), floor["camera_height_m"]))


def camera_from_box(thing: Mapping[str, Any]) -> Array | None:
    """The middle of an object's box, with x along its length and z up."""
    if any(thing[key] is None for key in ("position", "size", "up", "yaw")):
        return None
    cos, sin = math.cos(thing["yaw"]), math.sin(thing["yaw"])
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return rigid(level_axes(_unit(thing["up"])).T @ turn, thing["position"])


def quaternion(pose: Array) -> tuple[float, ...]:
    """x, y, z and w of a pose's rotation."""
    vector = cv2.Rodrigues(pose[:3, :3])[0].ravel()
    angle = float(np.linalg.norm(vector))
    return *(vector / 2 * np.sinc(angle / math.tau)).tolist(), math.cos(angle / 2)


def _unit(vector: list[float]) -> Array:
    return np.asarray(vector) / math.hypot(*vector)
