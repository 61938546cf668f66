"""A top-down grid of free floor, obstacles and unknown space, from one frame.

The grid's frame is a robot's: the origin on the floor under the camera, x forward, y left, z up.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.cells import CellPixels, PixelCells
from depthsight.geometry.ground import HEIGHT_NOISE, PATCH, PATCHES, follow_floor
from depthsight.geometry.points import height_map, unproject
from depthsight.geometry.region import Region, RegionSpec, as_regions

if TYPE_CHECKING:
    from depthsight.scene import Scene

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MAX_SIDE = 4000

_LEAST_AREA = 1e-4  # square metres of surface in a cell that make an obstacle
_LEAST_PIXELS = 2
# A picture is thinned down to this focal length, at which those pixels fill that area 3 m away.
_FINE_ENOUGH, _USUAL_CELL = 440, 0.05
_FLAT = 0.005  # metres
_FLOOR_NAMES = ("floor", "ground")
_DROP_NOISE = 2 * HEIGHT_NOISE  # a floor that is hard to measure mostly reads too far
_EDGE_WIDTH = 0.3  # metres past the last free cell, since sensors lose the depth along an edge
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
    ignore: Iterable[RegionSpec] = (),
) -> OccupancyGrid:
    """Where a robot can drive. A cell is free only if its floor was seen, with nothing on it.

    The edge of a drop is occupied. Without depth, a camera or a floor, every cell is unknown.

    Args:
        robot_height: metres; the robot passes under whatever is higher.
        resolution: metres a cell.
        reach: metres from the camera to each side of the square grid.
        step_height: metres; the robot drives up or down whatever is lower.
        ignore: boxes around the robot's own body, each a `Region` or six numbers in the camera's
            frame. What is in them is no obstacle, and what it hides is unknown.
    """
    regions = as_regions(ignore)
    check_lengths(robot_height=robot_height, resolution=resolution, step_height=step_height)
    _check_reach(reach, resolution)
    half = math.ceil(round(reach / resolution, 6))
    cells = np.full((2 * half, 2 * half), UNKNOWN, np.int8)
    origin = (-half * float(resolution),) * 2
    depth, camera, floor, labels = scene.frame.depth, scene.frame.camera, scene.floor, scene.labels
    if depth is None or camera is None or floor.up is None or floor.camera_height is None:
        return OccupancyGrid(cells, float(resolution), origin)
    step = int(min(camera.fx, camera.fy) * min(resolution / _USUAL_CELL, 1) // _FINE_ENOUGH)
    if step > 1:
        depth, labels = (np.ascontiguousarray(x[::step, ::step]) for x in (depth, labels))
        camera = Camera(*(x / step for x in (camera.fx, camera.fy, camera.cx, camera.cy)))
    height = height_map(depth, camera, floor.up, floor.camera_height) if step > 1 else scene.height
    assert height is not None
    if regions:
        is_own = _in_any(regions, unproject(depth, camera), scene.frame)
        depth, height = np.where(is_own, 0, depth), np.where(is_own, np.nan, height)
    pose = floor_pose(floor.up, floor.camera_height)
    grid = OccupancyGrid(cells, float(resolution), origin, pose)
    ground = _on_cells(grid, follow_floor(depth, camera, pose, step_height))
    pixel_cells = PixelCells.from_depth(depth, camera, pose, resolution, len(cells))
    in_view = CellPixels.project(grid.centres(), ground, pose, camera, depth.shape)
    ground_at_pixels = pixel_cells.at_pixels(ground)
    height = np.subtract(height, ground_at_pixels, out=ground_at_pixels)

    raised = np.flatnonzero((height > step_height) & (height <= robot_height))
    solid = raised[height.take(raised) > HEIGHT_NOISE * depth.take(raised)]
    area = pixel_cells.total(solid, depth.take(solid) ** 2) / (camera.fx * camera.fy)
    occupied = area >= min(_LEAST_AREA, resolution**2 / 4)
    occupied &= pixel_cells.total(solid) >= _LEAST_PIXELS

    sunk = np.flatnonzero(height < -step_height)
    sunk = sunk[height.take(sunk) < -HEIGHT_NOISE * depth.take(sunk)]
    is_level = height <= step_height
    is_level.put(sunk, False)
    feet = _behind_feet(in_view, height, camera.fy, step_height)
    free = _seen(pixel_cells, in_view, is_level, depth, feet)
    free &= pixel_cells.total(np.concatenate([raised, sunk])) == 0

    # A ray that ends well below the floor has passed through a place that has none.
    lower = sunk[height.take(sunk) < -_DROP_NOISE * depth.take(sunk)]
    if len(lower):
        free &= ~(_grown(pixel_cells.total(lower) > 0) & _grown(occupied))  # a wall in the pit
        is_lower = np.zeros_like(is_level)
        is_lower.put(lower, True)
        gaps = in_view.where(is_lower.take(in_view.pixels))
        # A glossy floor shows obstacles upside down, right below themselves.
        is_floor = np.array([name.casefold() in _FLOOR_NAMES for name in scene.class_names])
        is_mirror = is_floor.take(labels.take(gaps.pixels))
        is_mirror &= pixel_cells.at_pixels(_grown(occupied), gaps.pixels)
        gaps = gaps.where(~is_mirror & (is_lower.take(gaps.around()).mean(0) > 0.5))
        from_free = cv2.distanceTransform((~free).view(np.uint8), cv2.DIST_L2, 3).take(gaps.cells)
        occupied.put(gaps.cells[from_free <= max(1.5, _EDGE_WIDTH / resolution)], True)
    cells[free], cells[occupied] = FREE, OCCUPIED
    return grid


def _in_any(regions: Iterable[Region], points: Array, frame: Frame) -> Array:
    """(H, W) bool, of (3, H, W) points."""
    flags = [region.holds(points.reshape(3, -1).T, frame) for region in regions]
    return np.asarray(np.any(flags, axis=0)).reshape(points.shape[1:])


def _behind_feet(in_view: CellPixels, height: Array, focal: float, step_height: float) -> Array:
    """Which cells are hidden by the part of an upright surface that is lower than a step."""
    heights = height.take(in_view.pixels)
    feet = (heights > _FLAT) & (heights < step_height)
    raised = in_view.where(feet)
    feet[feet] = np.ptp(height.take(raised.around()), axis=0) * focal > raised.depths
    return np.asarray(feet)


def _seen(
    pixel_cells: PixelCells, in_view: CellPixels, is_level: Array, depth: Array, feet: Array
) -> Array:
    """The cells whose floor shows, and not just in a sliver at the edge of what can be seen."""
    on_floor = in_view.where(is_level.take(in_view.pixels) & ~feet)
    shown = np.zeros((pixel_cells.side,) * 2, bool)
    shown.put(on_floor.cells, True)
    seen = _grown(shown) & (pixel_cells.total(np.flatnonzero(is_level)) > 0)
    # Far from a low camera, several cells lie between neighbouring pixels of the floor.
    between = on_floor.where(~seen.take(on_floor.cells))
    around = between.around()
    depths = np.where(is_level.take(around), depth.take(around), np.nan)
    is_between = (depths <= between.depths).any(0) & (depths >= between.depths).any(0)
    seen.put(between.cells[is_between], True)
    return np.asarray(seen)


def _grown(cells: Array) -> Array:
    return cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def _on_cells(grid: OccupancyGrid, patches: Array) -> Array:
    """`follow_floor`'s heights at the centres of the cells."""
    scale = grid.resolution / PATCH
    shift = (grid.origin[0] + grid.resolution / 2) / PATCH + (PATCHES - 1) / 2
    patch_from_cell = np.array([[scale, 0, shift], [0, scale, shift]])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cv2.warpAffine(patches, patch_from_cell, grid.cells.shape, None, flags, border)


def check_lengths(*, robot_height: float, resolution: float, step_height: float) -> None:
    """Refuse lengths that can shape no grid."""
    _check_positive("robot height", robot_height)
    _check_positive("resolution", resolution)
    _check_positive("step height", step_height)
    if robot_height <= step_height:
        raise InputError(
            f"The robot height, {robot_height} m, is not above the step height, {step_height} m, "
            "so nothing would be an obstacle; give a greater height."
        )


def _check_positive(name: str, metres: float) -> None:
    if not 0 < metres < math.inf:
        raise InputError(f"The grid's {name} is {metres}; give a positive number of metres.")


def _check_reach(reach: float, resolution: float) -> None:
    _check_positive("reach", reach)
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
