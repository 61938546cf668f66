"""From depth to points, normals and heights. Holes are 0, and normals face the camera."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Size

_SAME_SURFACE = 0.04  # neighbours whose depths differ by a smaller share are smoothed together
_MAX_SLOPE = 12.0  # a steeper step, in metres of depth a metre sideways, is an edge


def resize_nearest(image: Array, size: Size) -> Array:
    """Resize depth, labels or a mask without blending values."""
    if image.shape[1::-1] == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)


def sample_depth(depth: Array, size: Size) -> Array:
    """Resize depth. A sample that falls in a hole takes the next pixel, if that is in its cell too.

    Registering depth to a finer colour picture leaves a net of one-pixel holes over everything.
    """
    small, (height, width) = resize_nearest(depth, size), depth.shape
    if width < 3 * size[0] or height < 3 * size[1] or small.all():
        return small
    rows, columns = np.nonzero(small == 0)
    y, x = (2 * rows + 1) * height // (2 * size[1]), (2 * columns + 1) * width // (2 * size[0])
    beside = depth[y + 1, x + 1]
    for other in (depth[y, x + 1], depth[y + 1, x]):
        beside = np.where(beside > 0, beside, other)
    small[rows, columns] = beside
    return small


@lru_cache(maxsize=16)
def rays(camera: Camera, size: Size) -> tuple[Array, Array]:
    """x / z of each column, (1, W), and y / z of each row, (H, 1)."""
    x = (np.arange(size[0], dtype=np.float32) - camera.cx) / camera.fx
    y = (np.arange(size[1], dtype=np.float32) - camera.cy) / camera.fy
    x.flags.writeable = y.flags.writeable = False
    return x[None, :], y[:, None]


def unproject(depth: Array, camera: Camera) -> Array:
    """(3, H, W) planes of x, y and z; a hole is the origin."""
    x, y = rays(camera, (depth.shape[1], depth.shape[0]))
    return np.stack([x * depth, y * depth, depth])


def height_map(depth: Array, camera: Camera, up: Array, camera_height: float) -> Array:
    """(H, W) float32 metres above the floor; NaN in holes."""
    x, y = rays(camera, (depth.shape[1], depth.shape[0]))
    right, down, forward = map(float, up)
    height: Array = (right * x + forward) + down * y
    height *= depth
    height += np.float32(camera_height)
    height[depth == 0] = np.nan
    return height


@dataclass(frozen=True, eq=False)
class Surface:
    """A small depth image as points and normals.

    Attributes:
        camera: intrinsics at this size.
        points: (3, H, W) float32; the origin in holes.
        normals: (3, H, W) float32 unit vectors; zero in holes and across depth edges.
    """

    camera: Camera
    points: Array
    normals: Array

    @classmethod
    def from_depth(cls, depth: Array, camera: Camera, size: Size) -> "Surface":
        """Sample `depth`, which `camera` describes, at `size`."""
        camera = camera.resized((depth.shape[1], depth.shape[0]), size)
        small = sample_depth(depth, size)
        return cls(camera, unproject(small, camera), _normals(small, camera))

    @property
    def depth(self) -> Array:
        """(H, W) metres."""
        return self.points[2]


def _normals(depth: Array, camera: Camera) -> Array:
    """Inverse depth is linear in the pixel on a plane, so its slopes give the normal."""
    valid = depth > 0
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=valid)
    share = cv2.blur(valid.astype(np.float32), (3, 3))
    mean = cv2.blur(inverse, (3, 3)) / np.maximum(share, 1e-3)
    inverse = np.where(np.abs(mean - inverse) < _SAME_SURFACE * inverse, mean, inverse)
    border = cv2.BORDER_REPLICATE
    x, y = rays(camera, (depth.shape[1], depth.shape[0]))
    normals = np.empty((3, *depth.shape), np.float32)
    cv2.Sobel(inverse, -1, 1, 0, normals[0], scale=-camera.fx / 8, borderType=border)
    cv2.Sobel(inverse, -1, 0, 1, normals[1], scale=-camera.fy / 8, borderType=border)
    normals[2] = -inverse - normals[0] * x - normals[1] * y
    length = np.sqrt(np.einsum("chw,chw->hw", normals, normals))
    keep = (share > 0.99) & (length < _MAX_SLOPE * inverse)
    keep[[0, -1]] = keep[:, [0, -1]] = False
    normals *= keep / np.maximum(length, 1e-9)
    return normals
