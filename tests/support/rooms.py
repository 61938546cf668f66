"""Synthetic rooms with exact answers: boxes on a floor, ray-cast through a pinhole camera.

The world has x right, y forward and z up, with the floor at z = 0 and the camera above the origin.
"""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Camera, Frame

FLOOR, WALL, FIRST_BOX = 0, 1, 2


@dataclass(frozen=True)
class Box:
    centre: tuple  # x, y of its footprint
    size: tuple  # along its own x, y and z
    elevation: float = 0.0
    yaw: float = 0.0  # degrees, anticlockwise from above
    colour: tuple = (200, 60, 40)


@dataclass(frozen=True)
class Room:
    frame: Frame
    ids: np.ndarray  # FLOOR, WALL (the ceiling too), or FIRST_BOX + the box's index
    height: np.ndarray
    camera_height: float
    world_from_camera: np.ndarray

    @property
    def up(self):
        return self.world_from_camera[2]

    def in_camera(self, point):
        return (np.asarray(point) - [0, 0, self.camera_height]) @ self.world_from_camera


def turn(degrees, i, j):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = np.eye(3)
    matrix[[i, i, j, j], [i, j, i, j]] = c, -s, s, c
    return matrix


def render(boxes=(), camera_height=1.4, pitch=20, roll=0, yaw=0, size=(640, 480), walls=(3, 5)):
    """`pitch` is degrees below level; `walls` are the distances to the side and far walls."""
    width, height = size
    camera = Camera(525 * width / 640, 525 * width / 640, (width - 1) / 2, (height - 1) / 2)
    level = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
    rotation = turn(yaw, 0, 1) @ turn(-pitch, 1, 2) @ level @ turn(roll, 0, 1)
    u, v = np.meshgrid(np.arange(width), np.arange(height))
    rays = np.dstack([u, v, np.ones_like(u)]) @ (rotation @ np.linalg.inv(camera.matrix)).T + 1e-12
    origin = np.array([0, 0, camera_height])

    low, high = np.array([-walls[0], -walls[1], 0]), np.array([*walls, 3.0])
    exits = (np.where(rays > 0, high, low) - origin) / rays
    depth, face = exits.min(2), exits.argmin(2)
    ids = np.where((face == 2) & (rays[..., 2] < 0), FLOOR, WALL)
    for index, box in enumerate(boxes):
        axes, half = turn(box.yaw, 0, 1), np.array(box.size) / 2
        start = (origin - [*box.centre, box.elevation + half[2]]) @ axes
        local = rays @ axes
        entries = (-np.sign(local) * half - start) / local
        near, far = entries.max(2), ((np.sign(local) * half - start) / local).min(2)
        hit = (near < far) & (near > 0) & (near < depth)
        depth[hit], ids[hit], face[hit] = near[hit], FIRST_BOX + index, entries.argmax(2)[hit]

    colours = np.array([(150, 115, 80), (225, 222, 210), *(box.colour for box in boxes)])
    rgb = (colours[ids] * np.array([0.8, 0.9, 1.0])[face][..., None]).astype(np.uint8)
    heights = camera_height + depth * rays[..., 2]
    return Room(Frame(rgb, depth, camera), ids, heights, camera_height, rotation)
