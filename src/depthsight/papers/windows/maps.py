"""From a frame to the eight maps that windows are cut from. Training and inference share this."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame, Size
from depthsight.geometry.floor import Floor, Mount, find_floor
from depthsight.geometry.points import Surface, resize_nearest, unproject
from depthsight.model.preprocessing import MAPS, HeightSource, WindowSettings
from depthsight.papers.windows.height import cluster_height, floor_height
from depthsight.papers.windows.hod import kinect_like_hod
from depthsight.papers.windows.settings import HEIGHT, HOD

PAPER_FOCAL = 519.0
"""Pixels, in the 640x480 pictures to which the published window sides belong."""

_PIXELS = 320 * 240
_LONGEST = 1280
_DEPTH_RANGE = (0.01, 100.0)


@dataclass(frozen=True, eq=False)
class FrameMaps:
    """A frame at the working size: about 320x240, with square pixels.

    Attributes:
        values: (8, H, W) float32 colour from 0 to 1, HOD and height; NaN in a map that is absent.
        measured: (H, W) metres with holes, or None if the frame has no depth at all.
        depth: the same with the holes filled.
        camera: at the working size; a Kinect's field of view if the frame has no camera.
        floor: what may be reported of the floor.
    """

    values: Array
    measured: Array | None
    depth: Array | None
    camera: Camera
    floor: Floor

    @property
    def size(self) -> Size:
        """Width and height."""
        return self.values.shape[2], self.values.shape[1]

    def standardised(self, settings: WindowSettings) -> Array:
        """(H, W, 8) float32 maps of mean 0 and variance 1. An absent map is 0."""
        planes = [
            np.zeros(plane.shape, np.float32)
            if np.isnan(plane[0, 0]) or (index == HEIGHT and settings.height == "none")
            else (plane - settings.mean[index]) * (1 / settings.deviation[index])
            for index, plane in enumerate(self.values)
        ]
        return cv2.merge(planes)


def frame_maps(frame: Frame, height: HeightSource, mount: Mount | None = None) -> FrameMaps:
    """The maps of a frame, with height from the given source."""
    mount = mount or Mount()
    full_camera = frame.camera or Camera.usual(frame.size)
    size = _working_size(frame.size, full_camera)
    camera = full_camera.resized(frame.size, size)
    values = np.full((MAPS, size[1], size[0]), np.nan, np.float32)
    colour = cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA)
    np.multiply(cv2.split(colour), np.float32(1 / 255), out=values[:3])
    measured = None if frame.depth is None else resize_nearest(frame.depth, size)
    if measured is None or not measured.any():
        return FrameMaps(values, None, None, camera, mount.unseen())

    depth = np.clip(fill_holes(measured), *_DEPTH_RANGE)
    values[HOD] = kinect_like_hod(cv2.GaussianBlur(depth, (0, 0), 1.0))
    half = max(1, size[0] // 2), max(1, size[1] // 2)
    surface = Surface.from_depth(measured, camera, half)
    floor, up = find_floor(surface, mount=mount)
    if height == "floor":
        values[HEIGHT] = floor_height(unproject(depth, camera), floor, up)
    elif height == "clusters":
        values[HEIGHT] = cluster_height(unproject(depth, camera), surface)
    return FrameMaps(values, measured, depth, camera, floor if frame.camera else mount.unseen())


def fill_holes(depth: Array) -> Array:
    """Fill holes from ever coarser means of the depth around them. Some depth must be there."""
    if depth.all():
        return depth
    rows, columns = depth.shape
    half = (columns + 1) // 2, (rows + 1) // 2
    total, share = (
        cv2.resize(image, half, interpolation=cv2.INTER_AREA)
        for image in (depth, (depth > 0).astype(np.float32))
    )
    coarse = fill_holes(np.divide(total, share, out=np.zeros_like(total), where=share > 0))
    return np.where(depth > 0, depth, cv2.resize(coarse, (columns, rows)))


def _working_size(size: Size, camera: Camera) -> Size:
    aspect = (size[0] / camera.fx) / (size[1] / camera.fy)
    width, height = math.sqrt(_PIXELS * aspect), math.sqrt(_PIXELS / aspect)
    shrink = min(1.0, _LONGEST / max(width, height))
    return max(1, round(width * shrink)), max(1, round(height * shrink))
