"""Marking and clearing clouds for Nav2's obstacle layer.

That layer is flat. It frees every cell between the camera and each clearing point, and then marks.
So a ray over a low box that has left the picture would erase the box just before the robot reaches
it. Here, rays stop short of whatever was marked before and has not been seen to go.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.cells import PixelCells
from depthsight.geometry.grid import FREE, OCCUPIED, OccupancyGrid, check_lengths, occupancy_grid
from depthsight.geometry.ground import HEIGHT_NOISE
from depthsight.geometry.motions import moved
from depthsight.geometry.points import rays
from depthsight.geometry.region import Region
from depthsight.scene import Scene

CLOUD_HEIGHT = 0.2
"""Metres above the floor of every point, so that Nav2's height filters pass drops and low boxes."""

_CELL = 0.05  # metres, as in Nav2's usual costmap
_BEARINGS = 720  # rays are less than a cell apart at 5 m
_ANGLES = (np.arange(_BEARINGS, dtype=np.float32) + 0.5) * (2 * math.pi / _BEARINGS) - math.pi
_LONGEST_REACH = 20
_SAMPLES = 160 * 120
_STRAY = 0.1  # metres by which two grids and a traced line can set a ray off from a mark
_OVERHANG = 0.07  # metres by which a marked cell can reach out of the view
_OVERHANG_BEARINGS = 16  # as many as that spans at half a metre
_SEEN_THROUGH = 0.05, 0.03  # metres, and a share of the depth, that a sensor's noise stays under
_LEAST_PIT = 0.1  # metres
_NEAREST_FLOOR = 0.3  # metres of floor along the picture's near edge in which a pit is looked for
_HEIGHT_BAND = 0.25  # metres; a cell remembers one point in each, so a box outlasts a passer-by
_MOST_REMEMBERED = 8000


@dataclass(frozen=True)
class Robot:
    """What is an obstacle. The lengths are those of `occupancy_grid`.

    Attributes:
        body: the robot's own parts that the camera sees.
    """

    height: float = 1.0
    step_height: float = 0.04
    reach: float = 5.0
    body: tuple[Region, ...] = ()

    def __post_init__(self) -> None:
        check_lengths(robot_height=self.height, resolution=_CELL, step_height=self.step_height)
        if not _CELL <= self.reach <= _LONGEST_REACH:
            raise InputError(f"The reach is {self.reach}; give {_CELL} to {_LONGEST_REACH} metres.")


class Obstacles:
    """What one frame shows. Get it from `of`."""

    def __init__(self, scene: Scene, robot: Robot, grid: OccupancyGrid) -> None:
        frame = scene.frame
        assert frame.depth is not None and frame.camera and grid.grid_from_camera is not None
        self.scene, self.robot, self.grid = scene, robot, grid
        self.depth, self.camera, self.pose = frame.depth, frame.camera, grid.grid_from_camera
        self.stride = max(1, round(math.sqrt(self.depth.size / _SAMPLES)))
        self.samples = np.ascontiguousarray(self.depth[:: self.stride, :: self.stride])
        x, y = rays(self.camera, frame.size)
        x, y = x[:, :: self.stride], y[:: self.stride]
        turn = self.pose[:3, :3].tolist()
        ahead, left, self._rise = ((a * x + c + b * y).ravel() for a, b, c in turn)
        self._bearing, self._run = _bearing(ahead, left), np.sqrt(ahead * ahead + left * left)
        self._height = self._rise * self.samples.ravel() + float(self.pose[2, 3])
        self._level = np.maximum(robot.step_height, 2 * HEIGHT_NOISE * self.samples.ravel())
        self.occupied = grid.cells == OCCUPIED
        self.occupied.put(self._pit(), True)

    @classmethod
    def of(cls, scene: Scene, robot: Robot) -> "Obstacles | None":
        """None without depth, a camera or a floor."""
        grid = occupancy_grid(
            scene,
            robot_height=robot.height,
            resolution=_CELL,
            reach=robot.reach,
            step_height=robot.step_height,
            ignore=known_parts(robot.body, scene),
        )
        return None if grid.grid_from_camera is None else cls(scene, robot, grid)

    @cached_property
    def marks(self) -> Array:
        """(N, 3) in the camera's frame: a point over each occupied cell."""
        rows, columns = np.nonzero(self.occupied)
        x, y = self.grid.centres()
        return self.in_camera(x[0, columns], y[rows, 0])

    def in_camera(self, ahead: Array, left: Array) -> Array:
        """(N, 3) points of the clouds over these places."""
        rise = np.full(len(ahead), CLOUD_HEIGHT - self.pose[2, 3])
        return np.column_stack([ahead, left, rise]) @ self.pose[:3, :3]

    def cells(self, ahead: Array, left: Array) -> Array:
        """The flat index of each place's cell, or of the nearest at the grid's rim."""
        side, corner = len(self.occupied), self.grid.origin[0]
        column, row = (((x - corner) / _CELL).clip(0, side - 1).astype(int) for x in (ahead, left))
        return np.asarray(row * side + column)

    def sight(self) -> Array:
        """For each bearing, the metres to the farthest surface at a height that matters."""
        counts = (self._height > -self._level) & (self._height <= self.robot.height)
        farthest = np.zeros(_BEARINGS, np.float32)
        np.maximum.at(farthest, self._bearing, self._run * self.samples.ravel() * counts)
        around = sliding_window_view(np.pad(farthest, _OVERHANG_BEARINGS, "wrap"), _BEARINGS)
        apart = np.abs(np.arange(len(around)) - _OVERHANG_BEARINGS) * (2 * math.pi / _BEARINGS)
        longest = np.minimum(_OVERHANG / np.maximum(apart, 1e-9), self.robot.reach)
        return np.asarray(np.minimum(around, longest[:, None]).max(0))

    def surfaces(self) -> Array:
        """(N, 3) in the camera's frame: a point of what stands at each mark; NaN for a drop."""
        height, side, width = self.scene.height, len(self.occupied), self.depth.shape[1]
        assert height is not None
        raised = np.flatnonzero((height > self.robot.step_height) & (height <= self.robot.height))
        # The last one of a cell holds, and the one nearest the middle row stays longest in view.
        upper, lower = np.split(raised, [np.searchsorted(raised, height.size // 2)])
        raised = np.concatenate([upper, lower[::-1]])
        index = PixelCells.from_depth(self.depth, self.camera, self.pose, _CELL, side).index
        pixels = np.full((side + 2, side + 2), -1)
        pixels.put(index.take(raised), raised)
        pixels = pixels[1:-1, 1:-1][self.occupied]
        x, y = rays(self.camera, self.scene.frame.size)
        depth = np.where(pixels < 0, np.nan, self.depth.take(pixels))
        return np.column_stack(
            [x.take(pixels % width) * depth, y.take(pixels // width) * depth, depth]
        )

    def depth_behind(self, points: Array) -> tuple[Array, Array]:
        """Which points are in the picture, and the nearest depth about each; 0 if there is none."""
        x, y, z = np.nan_to_num(points).T
        camera, (height, width), ahead = self.camera, self.depth.shape, np.maximum(z, 1e-6)
        column = np.rint(camera.fx * x / ahead + camera.cx)
        row = np.rint(camera.fy * y / ahead + camera.cy)
        in_view = (column >= 0) & (column < width) & (row >= 0) & (row < height) & (z > 0)
        measured = np.where(self.samples > 0, self.samples, np.float32(np.inf))
        nearest = cv2.erode(measured, np.ones((3, 3), np.uint8))
        depth = nearest[tuple((x * in_view // self.stride).astype(int) for x in (row, column))]
        return in_view, np.where(in_view & (depth < np.inf), depth, 0)

    def _pit(self) -> Array:
        """Cells where the view begins beyond a drop's edge. The grid marks only an edge it sees."""
        is_deep = self._height < -np.maximum(self._level, _LEAST_PIT)
        if not is_deep.any():
            return np.empty(0, int)
        crossing = self._run * float(self.pose[2, 3]) / np.maximum(-self._rise, 1e-6)
        nearest = np.full(_BEARINGS, self.robot.reach, np.float32)
        np.minimum.at(nearest, self._bearing, crossing)
        is_near = crossing < nearest.take(self._bearing) + _NEAREST_FLOOR
        near = np.bincount(self._bearing[is_near], minlength=_BEARINGS)
        deep = np.bincount(self._bearing[is_near & is_deep], minlength=_BEARINGS)
        is_pit = (2 * deep > near) & (nearest < self.robot.reach)
        is_pit &= np.roll(is_pit, 1) | np.roll(is_pit, -1)
        metres, angles = nearest[is_pit], _ANGLES[is_pit]
        cells = self.cells(metres * np.cos(angles), metres * np.sin(angles))
        return cells[self.grid.cells.take(cells) != FREE]


class Clearing:
    """The clearing clouds of one camera's frames, in order."""

    def __init__(self) -> None:
        self._remembered = np.empty((0, 2, 3))  # in the world: a mark, and its surface
        self._bands = np.empty(0, int)

    def ray_ends(self, seen: Obstacles, world_from_camera: Array | None) -> Array:
        """(N, 3) in the camera's frame. Without a pose, no earlier mark is known."""
        metres = seen.sight()
        angles, metres = _ANGLES[metres > 0], metres[metres > 0]
        if world_from_camera is not None:
            metres = np.minimum(metres, _room(self._unseen(seen, world_from_camera), angles))
            self._remember(seen, world_from_camera)
        angles, metres = angles[metres > 0], metres[metres > 0]
        return seen.in_camera(metres * np.cos(angles), metres * np.sin(angles))

    def _unseen(self, seen: Obstacles, world_from_camera: Array) -> Array:
        """Forget what has gone. (N, 2) places of the rest that this frame does not mark again."""
        shifted = self._remembered - world_from_camera[:3, 3]
        marks, surfaces = (shifted[:, part] @ world_from_camera[:3, :3] for part in (0, 1))
        places = marks @ seen.pose[:2, :3].T
        cells, distance = seen.cells(*places.T), np.hypot(*places.T)
        in_view, depth = seen.depth_behind(surfaces)
        is_gone = depth > surfaces[:, 2] * (1 + _SEEN_THROUGH[1]) + _SEEN_THROUGH[0]
        is_gone = (is_gone | (seen.grid.cells.take(cells) == FREE)) & ~seen.occupied.take(cells)
        kept = ~is_gone & (distance > _STRAY) & (distance < 2 * seen.robot.reach)
        self._remembered, self._bands = self._remembered[kept], self._bands[kept]
        near_marks = cv2.dilate(seen.occupied.view(np.uint8), np.ones((3, 3), np.uint8))
        return places[kept & ~(in_view & near_marks.view(bool).take(cells))]

    def _remember(self, seen: Obstacles, world_from_camera: Array) -> None:
        surfaces = seen.surfaces()
        heights = surfaces @ seen.pose[2, :3] + seen.pose[2, 3]
        bands = np.nan_to_num(heights // _HEIGHT_BAND + 1).astype(int)
        new = moved(np.stack([seen.marks, surfaces], 1), world_from_camera)
        points = np.concatenate([self._remembered, new])
        bands = np.concatenate([self._bands, bands])
        voxels = np.floor(points[:, 0] / _CELL).astype(np.int64) & 0xFFFF
        keys = voxels @ [1, 1 << 16, 1 << 32] + (bands << 48)
        # A cell keeps its first point: the last would be the sliver at the picture's edge.
        first = np.sort(np.unique(keys, return_index=True)[1])[-_MOST_REMEMBERED:]
        self._remembered, self._bands = points[first], bands[first]


def known_parts(body: tuple[Region, ...], scene: Scene) -> tuple[Region, ...]:
    """The parts whose place the frame has. Another is marked, which errs on the safe side."""
    frame = scene.frame
    placed = {None, frame.frame_id, *frame.links, *([] if frame.pose is None else [frame.world])}
    return tuple(part for part in body if part.frame in placed)


def _bearing(ahead: Array, left: Array) -> Array:
    turns = (np.arctan2(left, ahead) + math.pi) * (_BEARINGS / (2 * math.pi))
    return np.asarray(np.minimum(turns.astype(np.intp), _BEARINGS - 1))


def _room(places: Array, angles: Array) -> Array:
    """For each angle, the metres that a ray can go before it comes near one of (N, 2) places."""
    nearest = np.full(_BEARINGS, np.inf, np.float32)
    np.minimum.at(nearest, _bearing(*places.T), np.hypot(*places.T).astype(np.float32))
    metres, bearings = nearest[nearest < np.inf, None], _ANGLES[nearest < np.inf, None]
    x, y = metres * np.cos(bearings), metres * np.sin(bearings)
    cosine, sine = np.cos(angles), np.sin(angles)
    along, across = x * cosine + y * sine, y * cosine - x * sine
    in_the_way = (along > 0) & (np.abs(across) < _STRAY)
    return np.asarray(np.where(in_the_way, along - _STRAY, np.inf).min(0, initial=np.inf))
