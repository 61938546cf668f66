"""The floor and the objects of a scene, as 4x4 poses in the camera's frame."""

import math

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import OrientedBox, level_axes
from depthsight.geometry.grid import floor_pose
from depthsight.geometry.registration import rigid
from depthsight.scene import Floor, SceneObject


def camera_from_floor(floor: Floor) -> Array | None:
    """The grid's frame: on the floor under the camera, with x forward, y left and z up."""
    if floor.up is None or floor.camera_height is None:
        return None
    return np.linalg.inv(floor_pose(floor.up.astype(float), floor.camera_height))


def box_of(thing: SceneObject, tight: bool = False) -> OrientedBox | None:
    """An object's upright box, whose axes are its length, its width and up; or its tight one."""
    if tight:
        return thing.tight_box
    if thing.position is None or thing.size is None or thing.up is None or thing.yaw is None:
        return None
    turn = cv2.Rodrigues(np.array([0, 0, thing.yaw], float))[0]
    axes = turn.T @ level_axes(np.array(thing.up, float))
    return OrientedBox(np.array(thing.position), axes, np.array(thing.size))


def camera_from_box(box: OrientedBox) -> Array:
    """The middle of a box, with x, y and z along its axes."""
    return rigid(box.axes.T, box.centre)


def quaternion(pose: Array) -> tuple[float, ...]:
    """x, y, z and w of a pose's rotation, with w not negative. SciPy takes 100 times as long."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = pose[:3, :3].tolist()
    # Each row is the quaternion times one of its parts; the largest part loses the least.
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    row = rows[max(range(4), key=lambda part: rows[part][part])]
    length = math.copysign(math.hypot(*row), row[3])
    return tuple(part / length for part in row)
