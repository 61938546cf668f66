"""A camera that walks and turns among boxes, with exact poses, and folders and files of it."""

from dataclasses import replace
from functools import cache

import numpy as np
import painted
from rooms import WALL, Box, render
from scipy.spatial.transform import Rotation

from depthsight.geometry.registration import rigid

BOXES = [
    Box((x, y), (0.5, 0.4, 0.4 + 0.25 * (number % 5)), yaw=35 * number)
    for number, (x, y) in enumerate(
        [(-1.6, 2.0), (-0.7, 1.9), (0.2, 2.1), (1.1, 1.8), (2.0, 2.2), (-1.2, 3), (0.7, 3), (0, 4)]
    )
]


@cache
def shot(number, size=painted.SIZE):
    """The room from the walk's place of that number. Its frame has the pose, and no walls."""
    x, y, height = 0.6 * np.sin(number / 3), 0.4 * np.cos(number / 2), 1.3 + np.sin(number) / 10
    boxes = [replace(box, centre=(box.centre[0] - x, box.centre[1] - y)) for box in BOXES]
    angles = 28 + 8 * np.cos(number * 0.9), 6 * np.sin(number * 0.7), 22 * np.sin(number * 0.6)
    room = render(boxes, height, *angles, size, walls=(8, 8))
    pose = rigid(room.world_from_camera, np.array([x, y, height]))
    depth = np.where(room.ids == WALL, 0, room.frame.depth)
    return replace(room, frame=replace(room.frame, depth=depth, pose=pose))


def walk(count):
    return [shot(number).frame for number in range(count)]


def poses(count):
    return np.array([frame.pose for frame in walk(count)])


def write_walk(folder, count):
    """Its pictures and its camera, without the poses."""
    for number in range(count):
        painted.write_pair(folder, number, shot(number))
    np.savetxt(folder / "intrinsics.txt", shot(0).frame.camera.matrix)
    return folder


def as_quaternions(matrices):
    """Rows of x, y, z, qx, qy, qz and qw."""
    return np.c_[matrices[:, :3, 3], Rotation.from_matrix(matrices[:, :3, :3]).as_quat()]


def lines(rows, gap=" "):
    return "".join(gap.join(f"{value:.7f}" for value in np.ravel(row)) + "\n" for row in rows)
