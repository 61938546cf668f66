"""One object's part of a depth picture, and its points without the background."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array, Camera
from depthsight.geometry.boxes import OrientedBox

_SLOPE = 2.5  # metres of depth a metre sideways, by which an edge may curve away from the inside
_DEVIATIONS = 3
_FLUSH = 0.003  # metres; a point this near the support lies in it


@dataclass(frozen=True, eq=False)
class DepthCrop:
    """What an object keeps of its frame.

    Attributes:
        depth: inside the object's box in the picture.
        corner: x and y of `depth[0, 0]` in the picture.
        camera: of the whole picture.
        upright: the object's measured box.
        stands: the box's base is the surface that it stands on, and the object rises from it.
        margin: pixels by which the mask's edge may be off.
        noise: the deviation of inverse depth.
    """

    depth: Array
    corner: tuple[int, int]
    camera: Camera
    upright: OrientedBox
    stands: bool
    margin: float
    noise: float

    def points(self, mask: Array) -> Array:
        """(N, 3) float32, the points of `mask` that lie on the object."""
        measured = mask & (self.depth > 0)
        rows, columns = np.nonzero(measured)
        z, camera, box = self.depth[measured], self.camera, self.upright
        x = (columns + self.corner[0] - camera.cx) / camera.fx
        y = (rows + self.corner[1] - camera.cy) / camera.fy
        points = np.stack([x * z, y * z, z], 1).astype(np.float32)
        distance = float(box.centre[2])
        scatter = _DEVIATIONS * self.noise * distance**2
        blur = self.margin * distance / camera.fx
        in_box = box.contains(points, scatter + blur)

        inside = cv2.erode(mask.view(np.uint8), self._square(1), borderValue=(0,)).view(bool)
        at_edge = ~inside[measured]
        measured[measured] = in_box
        nearest, farthest = (part[rows, columns] for part in self._depths_around(measured & inside))
        slack = scatter + _SLOPE * blur
        # A thin part has no inside to compare with, and only the box vouches for it.
        skirt = (farthest > 0) & ((z < nearest - slack) | (z > farthest + slack))
        if self.stands:
            height = (points - box.centre) @ box.axes[2] + box.size[2] / 2
            skirt |= height < _FLUSH + scatter * abs(box.centre @ box.axes[2]) / distance
        return points[in_box & ~(at_edge & skirt)]

    def _depths_around(self, pixels: Array) -> tuple[Array, Array]:
        """The least and the greatest depth among the `pixels` near each place."""
        around = self._square(2)
        nearest = cv2.erode(np.where(pixels, self.depth, np.float32(np.inf)), around)
        return nearest, cv2.dilate(self.depth * pixels, around)

    def _square(self, margins: int) -> Array:
        side = 2 * math.ceil(margins * self.margin) + 1
        return np.ones((side, side), np.uint8)
