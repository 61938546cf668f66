"""A frame at the small size at which frames are compared."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame, Size
from depthsight.geometry.points import sample_depth, unproject

NEIGHBOURS = np.ones((3, 3), np.uint8)

_PIXELS = 160 * 120  # a thing of 16 pixels a side in 640x480 still fills a patch of 4 by 4
_SHORTEST_SIDE = 16
_WITHOUT_DEPTH = 2.0  # metres; a picture without any is moved as a wall at this distance
_HOLE_REACH = _SHADING = (15, 15)
_DARK = 24  # grey levels


@dataclass(frozen=True, eq=False)
class View:
    """What is kept of a frame.

    Attributes:
        colour: (h, w, 3) uint8.
        depth: (h, w) float32 metres; 0 in holes, and everywhere if the frame has none.
        camera: at this size; a usual one if the frame has none.
    """

    colour: Array
    depth: Array
    camera: Camera

    @classmethod
    def from_frame(cls, frame: Frame) -> "View":
        """Frames of one shape give views of one size, whatever their own."""
        scale = math.sqrt(_PIXELS / math.prod(frame.size))
        width, height = (max(_SHORTEST_SIDE, round(scale * side)) for side in frame.size)
        size, colour = (width, height), frame.rgb
        while colour.shape[1] >= 3 * width and colour.shape[0] >= 3 * height:
            colour = cv2.resize(colour, (colour.shape[1] // 2, colour.shape[0] // 2))
        if frame.depth is None:
            depth = np.zeros((height, width), np.float32)
        else:
            depth = sample_depth(frame.depth, size).copy()
        camera = frame.camera or Camera.usual(frame.size)
        return cls(cv2.resize(colour, size), depth, camera.resized(frame.size, size))

    @property
    def size(self) -> Size:
        """Width and height."""
        return self.depth.shape[1], self.depth.shape[0]

    @cached_property
    def filled(self) -> Array:
        """The depth, with a guess from their surroundings in the holes."""
        known = self.depth > 0
        if not known.any():
            return np.full_like(self.depth, _WITHOUT_DEPTH)
        hint = 1e-3  # the weight of the whole picture's mean, which decides in wide holes
        mean = float(self.depth.sum() / np.count_nonzero(known))
        around = cv2.blur(self.depth, _HOLE_REACH) + hint * mean
        around /= cv2.blur(known.astype(np.float32), _HOLE_REACH) + hint
        return np.where(known, self.depth, around)

    @cached_property
    def points(self) -> Array:
        """(h, w, 3) float32 in the camera's frame, from `filled`."""
        return cv2.merge(list(unproject(self.filled, self.camera)))

    @cached_property
    def depth_range(self) -> Array:
        """(h, w, 2): the least and the greatest depth around each pixel; 0 in holes."""
        known = self.depth > 0
        least = cv2.erode(np.where(known, self.depth, np.float32(1e9)), NEIGHBOURS)
        return cv2.merge([least * known, cv2.dilate(self.depth, NEIGHBOURS) * known])

    @cached_property
    def contrast(self) -> Array:
        """(h, w) uint8: the range of the colours around each pixel."""
        return greatest_channel(cv2.morphologyEx(self.colour, cv2.MORPH_GRADIENT, NEIGHBOURS))

    @cached_property
    def is_dark(self) -> bool:
        """The lights are off, and colours are noise."""
        return bool(np.count_nonzero(self.colour > _DARK) < 0.02 * self.colour.size)

    def in_the_light_of(self, other: "View") -> "View":
        """This view with the broad shading of another from the same place."""
        own, others = (cv2.blur(x.colour, _SHADING).astype(np.float32) + 1 for x in (self, other))
        return View(cv2.convertScaleAbs(self.colour * (others / own)), self.depth, self.camera)

    def project(self, points: Array) -> Array:
        """(..., 2) float32 pixels of (..., 3) points. What is behind the camera lands outside."""
        camera, z = self.camera, points[..., 2]
        inverse = 1 / np.maximum(z, 1e-3)
        pixels = np.empty((*z.shape, 2), np.float32)
        pixels[..., 0] = points[..., 0] * inverse * camera.fx + camera.cx
        pixels[..., 1] = points[..., 1] * inverse * camera.fy + camera.cy
        pixels[z <= 1e-3] = -1
        return pixels

    def holds(self, pixels: Array) -> Array:
        """Which of the (..., 2) pixels lie in the picture."""
        x, y = pixels[..., 0], pixels[..., 1]
        return (x > -0.5) & (x < self.size[0] - 0.5) & (y > -0.5) & (y < self.size[1] - 0.5)


def middle(values: Array) -> Array:
    """The median along the first axis, in a fraction of the time of `np.median`; 0 of nothing."""
    return np.sort(values, 0)[len(values) // 2] if len(values) else np.zeros(values.shape[1:])


def greatest_channel(colours: Array) -> Array:
    """(h, w) from (h, w, 3)."""
    red, green, blue = cv2.split(colours)
    return cv2.max(cv2.max(red, green), blue)
