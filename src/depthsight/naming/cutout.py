"""One object cut out of a frame: all that a gallery needs of a view, and all that it keeps."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.points import resize_nearest

LONGEST_SIDE = 224
_FARTHEST_MM = 65535


@dataclass(frozen=True, eq=False)
class Cutout:
    """At most `LONGEST_SIDE` pixels a side. Whatever is outside the mask is 0.

    Attributes:
        rgb: (h, w, 3) uint8.
        mask: (h, w) bool.
        depth_mm: (h, w) uint16, or None unless there is also a camera.
        camera: the intrinsics of this small picture.
    """

    rgb: Array
    mask: Array
    depth_mm: Array | None = None
    camera: Camera | None = None

    @classmethod
    def of(cls, frame: Frame, box: tuple[int, int, int, int], box_mask: Array) -> "Cutout":
        """Cut out `box_mask`, which lies in `box` and is not empty."""
        x0, y0, x1, y1 = box
        scale = min(1.0, LONGEST_SIDE / max(box_mask.shape))
        old = x1 - x0, y1 - y0
        new = max(1, round(old[0] * scale)), max(1, round(old[1] * scale))
        rgb, mask = shrink(frame.rgb[y0:y1, x0:x1], box_mask, new)
        if frame.depth is None or frame.camera is None:
            return cls(rgb, mask)
        depth = resize_nearest(frame.depth[y0:y1, x0:x1] * box_mask, new) * 1000
        depth_mm = np.where(mask & (depth < _FARTHEST_MM), depth + 0.5, 0).astype(np.uint16)
        fx, fy, cx, cy = vars(frame.camera).values()
        return cls(rgb, mask, depth_mm, Camera(fx, fy, cx - x0, cy - y0).resized(old, new))


def shrink(rgb: Array, mask: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """A smaller picture and mask, in which no colour from outside the mask is mixed in."""
    inside = np.ascontiguousarray(mask).view(np.uint8)
    rgb = cv2.bitwise_and(rgb, rgb, mask=inside)
    if size == mask.shape[::-1]:
        return rgb, inside.view(bool)
    cover = cv2.resize(inside.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    kept = cover >= 0.5 * cover.max()
    gain = kept / np.maximum(cover, 1e-6)
    small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA) * gain[..., None]
    return np.minimum(small + 0.5, 255).astype(np.uint8), kept
