"""The floor and the objects of a scene, as 4x4 poses in the camera's frame."""

import numpy as np
from scipy.spatial.transform import Rotation

from depthsight.frame import Array
from depthsight.geometry.boxes import level_axes
from depthsight.geometry.grid import floor_pose
from depthsight.geometry.registration import rigid
from depthsight.scene import Floor, SceneObject


def camera_from_floor(floor: Floor) -> Array | None:
    """The grid's frame: on the floor under the camera, with x forward, y left and z up."""
    if floor.up is None or floor.camera_height is None:
        return None
    return np.linalg.inv(floor_pose(floor.up.astype(float), floor.camera_height))


def camera_from_box(thing: SceneObject) -> Array | None:
    """The middle of an object's box, with x along its length and z up."""
    if thing.position is None or thing.size is None or thing.up is None or thing.yaw is None:
        return None
    turn = Rotation.from_euler("z", thing.yaw).as_matrix()
    return rigid(level_axes(np.array(thing.up, float)).T @ turn, np.array(thing.position))


def quaternion(pose: Array) -> Array:
    """x, y, z and w of a pose's rotation."""
    return Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True)
