"""Bringing colour and depth to one pinhole image: undistortion and registration."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Size
from depthsight.geometry.points import rays, resize_nearest

_UNSEEN_SHIFT = 0.25  # pixels; a lens that moves nothing further counts as a pinhole
_MARGIN = 0.2  # a barrel lens sees past its pinhole picture, by up to this share on each side
_NEAREST = 0.01  # metres in front of the colour camera
_CRACK = 1.05  # a pixel this much further away than both its neighbours shows through a crack


@dataclass(frozen=True)
class Lens:
    """A real camera.

    Attributes:
        size: of the picture that `camera` describes.
        distortion: in OpenCV's order (k1, k2, p1, p2, k3, ...), or k1 to k4 of a fisheye.
    """

    camera: Camera
    size: Size
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    @property
    def coefficients(self) -> Array:
        """The distortion at the length that OpenCV takes."""
        return np.array([*self.distortion, *[0.0] * 14][: 4 if self.fisheye else 14])

    def pixels_of(
        self, pinhole: Camera, size: Size, pinhole_from_lens: Array
    ) -> tuple[Array, Array]:
        """The x and the y in this lens's picture of each pixel of a pinhole camera, turned so."""
        make = cv2.fisheye.initUndistortRectifyMap if self.fisheye else cv2.initUndistortRectifyMap
        cameras = self.camera.matrix, self.coefficients, pinhole_from_lens, pinhole.matrix
        return make(*cameras, size, cv2.CV_32FC1)

    def resized(self, size: Size) -> "Lens":
        """The lens of the same view at another size."""
        if size == self.size:
            return self
        return replace(self, camera=self.camera.resized(self.size, size), size=size)

    def same_view(self, other: "Lens", tolerance: float) -> bool:
        """Whether both pictures' borders agree within `tolerance`, a share of their size."""
        ours, theirs = self.camera, other.resized(self.size).camera
        zoom = max(abs(ours.fx / theirs.fx - 1), abs(ours.fy / theirs.fy - 1))
        shift = max(
            abs(ours.cx - theirs.cx) / self.size[0], abs(ours.cy - theirs.cy) / self.size[1]
        )
        return zoom / 2 + shift <= tolerance


def rigid(rotation: Array, translation: Array) -> Array:
    """The 4x4 transform that rotates by a 3x3 matrix and then moves."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation, translation
    return transform


def quaternion_matrix(w: float, x: float, y: float, z: float) -> Array:
    """The 3x3 rotation of a quaternion of any length but zero."""
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix: Array = np.eye(3) + 2 / (w * w + x * x + y * y + z * z) * (w * cross + cross @ cross)
    return matrix


def undistort_colour(rgb: Array, lens: Lens) -> Array:
    """The picture that a pinhole with `lens.camera` would have taken."""
    maps = _source_pixels(lens, lens.camera, lens.size)
    if maps is None:
        return rgb
    return cv2.remap(rgb, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def undistort_depth(depth: Array, lens: Lens) -> Array:
    """Like `undistort_colour`, but no values are blended and what the lens missed is a hole."""
    maps = _source_pixels(lens, lens.camera, lens.size)
    return depth if maps is None else cv2.remap(depth, *maps, cv2.INTER_NEAREST)


def register(depth: Array, lens: Lens, colour_from_depth: Array, colour: Lens) -> Array:
    """The depth that a pinhole with `colour.camera` would have measured.

    Where two points land on one pixel the nearer wins; what only the colour camera sees is a hole.
    """
    depth, camera = _whole_view(depth, lens)
    # Points land on a grid as coarse as they are, so that they leave cracks and not gaps.
    width = max(1, round(colour.size[0] * min(1, camera.fx / colour.camera.fx)))
    height = max(1, round(colour.size[1] * min(1, camera.fy / colour.camera.fy)))
    projection = colour.resized((width, height)).camera.matrix @ colour_from_depth[:3]
    x, y = rays(camera, (depth.shape[1], depth.shape[0]))
    u, v, z = (((a * x + c) + b * y) * depth + d for a, b, c, d in projection.tolist())
    nearness = np.divide(1, z, out=np.zeros_like(z), where=(depth > 0) & (z > _NEAREST))
    u, v = np.rint(u * nearness), np.rint(v * nearness)
    inside = (nearness > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
    pixel = v[inside].astype(np.intp) * width + u[inside].astype(np.intp)
    nearest = np.zeros(height * width, np.float32)
    np.maximum.at(nearest, pixel, nearness[inside])
    nearest = _close_cracks(nearest.reshape(height, width))
    return resize_nearest(np.divide(1, nearest, out=nearest, where=nearest > 0), colour.size)


def _close_cracks(nearness: Array) -> Array:
    square = np.ones((2, 2), np.uint8)
    closed = cv2.erode(cv2.dilate(nearness, square, anchor=(0, 0)), square, anchor=(1, 1))
    return np.where(closed > _CRACK * nearness, closed, nearness)


def _whole_view(depth: Array, lens: Lens) -> tuple[Array, Camera]:
    """Undistorted depth on a canvas large enough to lose nothing, and its camera."""
    if _source_pixels(lens, lens.camera, lens.size) is None:
        return depth, lens.camera
    left, top = (round(_MARGIN * side) for side in lens.size)
    camera = replace(lens.camera, cx=lens.camera.cx + left, cy=lens.camera.cy + top)
    maps = _source_pixels(lens, camera, (lens.size[0] + 2 * left, lens.size[1] + 2 * top))
    assert maps is not None
    return cv2.remap(depth, *maps, cv2.INTER_NEAREST), camera


@lru_cache(maxsize=4)
def _source_pixels(lens: Lens, pinhole: Camera, size: Size) -> tuple[Array, Array] | None:
    """Where each pixel of `pinhole` lies in the lens's picture; None if each stays in place."""
    if not lens.fisheye and not any(lens.distortion):
        return None
    x, y = lens.pixels_of(pinhole, size, np.eye(3))
    columns, rows = (np.arange(side, dtype=np.float32) for side in size)
    shift = max(np.abs(x - columns).max(), np.abs(y - rows[:, None]).max())
    if shift < _UNSEEN_SHIFT and pinhole == lens.camera:
        return None
    # Far from the centre a fitted polynomial turns back, and would show the picture a second time.
    x[(np.gradient(x, axis=1) <= 0) | (np.gradient(y, axis=0) <= 0)] = -1
    return x, y
