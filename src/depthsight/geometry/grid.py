"""A top-down grid of free floor, obstacles and unknown space, from one frame.

The grid's frame is a robot's: the origin on the floor under the camera, x forward, y left, z up.
"""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera
from depthsight.geometry.points import rays

if TYPE_CHECKING:
    from depthsight.scene import Scene

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MAX_SIDE = 4000

_HEIGHT_NOISE = 0.015  # metres of height a metre of depth, from the sensor and the floor's tilt
_LEAST_AREA = 1e-4  # square metres of surface in a cell that make an obstacle
_LEAST_PIXELS = 2
_STRAIGHT_DOWN = math.sin(math.radians(10))


@dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """Cells as ROS's `nav_msgs/OccupancyGrid` holds them.

    Attributes:
        cells: (rows, columns) int8 of FREE (0), OCCUPIED (100) and UNKNOWN (-1). Columns run
            along x and rows along y.
        resolution: metres a cell.
        origin: x and y of the outer corner of `cells[0, 0]`.
        grid_from_camera: the 4x4 pose of the camera's optical frame; None without a floor.
    """

    cells: Array = field(repr=False)
    resolution: float
    origin: tuple[float, float]
    grid_from_camera: Array | None = field(default=None, repr=False)

    def at(self, x: float, y: float) -> int:
        """The state `x` metres ahead and `y` to the left; UNKNOWN outside the grid."""
        column = math.floor((x - self.origin[0]) / self.resolution)
        row = math.floor((y - self.origin[1]) / self.resolution)
        inside = 0 <= row < self.cells.shape[0] and 0 <= column < self.cells.shape[1]
        return int(self.cells[row, column]) if inside else UNKNOWN

    def centres(self) -> tuple[Array, Array]:
        """x of each column, (1, columns), and y of each row, (rows, 1)."""
        rows, columns = self.cells.shape
        x = self.origin[0] + (np.arange(columns) + 0.5) * self.resolution
        y = self.origin[1] + (np.arange(rows) + 0.5) * self.resolution
        return x[None, :], y[:, None]


def occupancy_grid(
    scene: "Scene",
    *,
    robot_height: float = 1.0,
    resolution: float = 0.05,
    reach: float = 6.0,
    step_height: float = 0.04,
) -> OccupancyGrid:
    """Where a robot can drive. A cell is free only if its floor was seen, with nothing on it.

    If the frame has no depth, camera or floor, every cell is unknown.

    Args:
        robot_height: metres; the robot passes under whatever is higher.
        resolution: metres a cell.
        reach: metres from the camera to each side of the square grid.
        step_height: metres; the robot drives over whatever is lower.
    """
    _check(robot_height, resolution, reach, step_height)
    half = math.ceil(round(reach / resolution, 6))
    cells = np.full((2 * half, 2 * half), UNKNOWN, np.int8)
    origin = (-half * float(resolution),) * 2
    depth, camera, floor, height = scene.frame.depth, scene.frame.camera, scene.floor, scene.height
    if depth is None or camera is None or height is None or floor.up is None:
        return OccupancyGrid(cells, float(resolution), origin)
    pose = floor_pose(floor.up, floor.camera_height or 0.0)
    grid = OccupancyGrid(cells, float(resolution), origin, pose)
    index = _cell_of_each_pixel(grid, pose, depth, camera)

    def total(pixels: Array, weights: Array | None = None) -> Array:
        sums = np.bincount(index[pixels], weights, minlength=cells.size + 1)
        return sums[:-1].reshape(cells.shape)

    noise = np.maximum(step_height, _HEIGHT_NOISE * depth)
    level = (height <= step_height) & (height >= -noise)
    raised = (height > step_height) & (height <= robot_height)
    solid = raised & (height > noise)
    area = total(solid, depth[solid] ** 2) / (camera.fx * camera.fy)
    seen = (total(level) > 0) | _between_pixels(grid, pose, depth * level, camera)
    cells[seen & (total(raised | (height < -noise)) == 0)] = FREE
    cells[(total(solid) >= _LEAST_PIXELS) & (area >= min(_LEAST_AREA, resolution**2 / 4))] = (
        OCCUPIED
    )
    return grid


def _check(robot_height: float, resolution: float, reach: float, step_height: float) -> None:
    lengths = {"robot height": robot_height, "resolution": resolution, "reach": reach}
    for name, value in (lengths | {"step height": step_height}).items():
        if not 0 < value < math.inf:
            raise InputError(f"The grid's {name} is {value}; give a positive number of metres.")
    if robot_height <= step_height:
        raise InputError(
            f"The robot height, {robot_height} m, is not above the step height, {step_height} m, "
            "so nothing would be an obstacle; give a greater height."
        )
    if not 1 <= 2 * reach / resolution <= MAX_SIDE:
        raise InputError(
            f"Cells of {resolution} m out to {reach} m make a grid {2 * reach / resolution:.3g} "
            f"cells wide; give a resolution in metres that makes it 1 to {MAX_SIDE}."
        )


def floor_pose(up: Array, camera_height: float) -> Array:
    """The 4x4 transform from the camera's optical frame to the robot's frame on the floor.

    Forward is where the camera looks or, if that is straight down, the top of its picture.
    """
    left = np.cross(up, (0.0, 0.0, 1.0))
    if np.linalg.norm(left) < _STRAIGHT_DOWN:
        left = np.cross(up, (0.0, -1.0, 0.0))
    left /= np.linalg.norm(left)
    pose = np.eye(4)
    pose[:3, :3], pose[2, 3] = [np.cross(left, up), left, up], camera_height
    return pose


def _cell_of_each_pixel(grid: OccupancyGrid, pose: Array, depth: Array, camera: Camera) -> Array:
    """(H, W) flat indices into the cells; one past the last for points outside the grid."""
    x, y = rays(camera, (depth.shape[1], depth.shape[0]))
    side = len(grid.cells)
    column, row = (
        np.floor(((a * x + c) + b * y) * depth + side // 2).clip(-1, side).astype(np.int32)
        for a, b, c in (pose[:2, :3] / grid.resolution).tolist()
    )
    inside = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < side)
    return np.where(inside, row * side + column, side * side)


def _between_pixels(grid: OccupancyGrid, pose: Array, floor_depth: Array, camera: Camera) -> Array:
    """The cells between neighbouring floor pixels. Far from a low camera, there are several."""
    ahead, left = grid.centres()
    x, y, z = (a * ahead + b * left - c * pose[2, 3] for a, b, c in pose[:3, :3].T)
    z = np.maximum(z, 1e-6)
    u, v = np.rint(camera.fx * x / z + camera.cx), np.rint(camera.fy * y / z + camera.cy)
    covered = (u >= 0) & (u < floor_depth.shape[1]) & (v >= 0) & (v < floor_depth.shape[0])
    pixel, z = (v[covered].astype(int), u[covered].astype(int)), z[covered]
    around = np.ones((3, 3), np.uint8)
    nearest = cv2.erode(np.where(floor_depth > 0, floor_depth, np.inf), around)[pixel]
    farthest = cv2.dilate(floor_depth, around)[pixel]
    covered[covered] = (floor_depth[pixel] > 0) & (nearest <= z) & (z <= farthest)
    return covered
