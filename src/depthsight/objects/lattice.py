"""A scene at two fixed scales, so that finding objects costs the same at any frame size.

Things are told apart on a lattice of about 160x120 nodes, and outlined on about 640x480 pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depthsight.frame import Array, Camera
from depthsight.geometry.points import Surface
from depthsight.scene import Scene

_PIXELS = 640 * 480
_NODES = 160 * 120
_STEEPEST = 8.0  # metres of depth a metre sideways, on one surface
_BRIDGED = 4  # nodes from a hole's rim that borrow its depth
_QUIET = 2e-4  # noise that is 2 mm at 3 m
_GRAZING = 4  # times as steep a surface may be if its slope is steady
_EDGE = 35  # levels of colour
_FOLD = 0.6  # radians
_NO_DEPTH = 1.0

ACROSS = np.s_[:, :-1], np.s_[:, 1:]
DOWN = np.s_[:-1, :], np.s_[1:, :]


@dataclass(frozen=True, eq=False)
class Pixels:
    """Every `step`th pixel of a frame, starting at `step // 2`."""

    rgb: Array
    depth: Array
    camera: Camera
    step: int


@dataclass(frozen=True, eq=False)
class Lattice:
    """Every `step`th of `pixels`, starting at 0. Arrays are (h, w) or (3, h, w).

    Attributes:
        measured: the sensor gave this node's depth.
        solid: it did, or the node borrows the depth of one nearby.
        noise: the deviation of inverse depth, which is the same near and far on most sensors.
    """

    pixels: Pixels
    step: int
    rgb: Array
    labels: Array
    confidence: Array
    surface: Surface
    measured: Array
    solid: Array
    noise: float

    @classmethod
    def of(cls, scene: Scene) -> "Lattice":
        """Sample a scene. Without a camera a usual one stands in; without depth all is a hole."""
        pixels = _pixels(scene)
        step = _step(pixels.depth, _NODES)
        depth = _every(pixels.depth, 0, step)
        filled, solid = _fill(depth)
        nodes = pixels.step // 2, step * pixels.step
        return cls(
            pixels,
            step,
            _every(pixels.rgb, 0, step),
            _every(scene.labels, *nodes),
            _every(scene.confidence, *nodes),
            Surface.from_depth(filled, _thinned(pixels.camera, 0, step), depth.shape[::-1]),
            depth > 0,
            solid,
            _noise(depth),
        )

    @property
    def depth(self) -> Array:
        """Metres, with no holes."""
        return self.surface.depth

    @cached_property
    def spacing(self) -> Array:
        """Metres from a node to the next, on a surface that faces the camera."""
        return self.depth / np.float32(self.surface.camera.fx)

    @cached_property
    def links(self) -> tuple[Array, Array]:
        """Whether one surface runs from a node to the next: `ACROSS`, and `DOWN`."""
        limit = self.spacing * (_STEEPEST / self.step) + 5 * self.noise * self.depth**2 + 0.002
        fine, step = self.pixels.depth, self.step
        across = _linked(fine[::step].T, self.depth.T, limit.T, step).T
        down = _linked(fine[:, ::step], self.depth, limit, step)
        return (
            across & self.solid[ACROSS[0]] & self.solid[ACROSS[1]],
            down & self.solid[DOWN[0]] & self.solid[DOWN[1]],
        )

    @cached_property
    def hollows(self) -> Array:
        """Nodes where the surface folds toward the camera, along a row or a column."""
        depth = self.depth
        wide = cv2.copyMakeBorder(depth, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
        run, clear = 2 * self.spacing, 7 * self.noise * depth**2 + 0.002
        hollow = np.zeros(depth.shape, bool)
        rgb = cv2.copyMakeBorder(self.rgb, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
        edges = (
            cv2.absdiff(rgb[2:-2, 1:-3], rgb[2:-2, 3:-1]),
            cv2.absdiff(rgb[1:-3, 2:-2], rgb[3:-1, 2:-2]),
        )
        sides = (wide[2:-2, :-4], wide[2:-2, 4:]), (wide[:-4, 2:-2], wide[4:, 2:-2])
        for (before, after), edge in zip(sides, edges, strict=True):
            fall, rise = depth - before, depth - after
            fold = np.arctan(fall / run) + np.arctan(rise / run)
            # Sensors round a crease off, so less of one is enough where the colour changes too.
            weight = 1 + (cv2.cvtColor(edge, cv2.COLOR_RGB2GRAY) > _EDGE).astype(np.float32)
            hollow |= (fold * weight > _FOLD) & ((fall + rise) * weight > clear)
        return hollow


def _step(image: Array, wanted: int) -> int:
    return max(1, min(round(math.sqrt(image.size / wanted)), *image.shape))


def _every(image: Array, first: int, step: int) -> Array:
    """`image[first::step, first::step]` in one piece; OpenCV copies it several times faster."""
    if step == 1:
        return image
    size = [len(range(first, side, step)) for side in image.shape[1::-1]]
    mapping = np.array([[step, 0, first], [0, step, first]], np.float64)
    return cv2.warpAffine(image, mapping, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def _thinned(camera: Camera, first: int, step: int) -> Camera:
    return Camera(
        camera.fx / step, camera.fy / step, (camera.cx - first) / step, (camera.cy - first) / step
    )


def _pixels(scene: Scene) -> Pixels:
    frame = scene.frame
    camera = frame.camera or Camera.usual(frame.size)
    step = _step(scene.labels, _PIXELS)
    rgb = _every(frame.rgb, step // 2, step)
    depth: Array
    if frame.depth is None:
        depth = np.zeros(rgb.shape[:2], np.float32)
    else:
        depth = _every(frame.depth, step // 2, step)
    if _noise(depth[::8, ::4]) > _QUIET:  # a median also rounds corners off
        depth = cv2.medianBlur(depth, 3)
    return Pixels(rgb, depth, _thinned(camera, step // 2, step), step)


def _fill(depth: Array) -> tuple[Array, Array]:
    """Depth with each hole given the nearest reading, and where that reading is close by."""
    holes = depth == 0
    if holes.all() or not holes.any():
        return np.where(holes, np.float32(_NO_DEPTH), depth), ~holes
    distance, nearest = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return depth[~holes].take(nearest - 1), distance <= _BRIDGED


def _noise(depth: Array) -> float:
    """From second differences, which are 0 on any plane."""
    rows = depth[::3]
    three = np.stack([rows[:, :-4], rows[:, 2:-2], rows[:, 4:]]).reshape(3, -1)
    before, here, after = 1 / three.compress(three.all(0), 1)
    if len(here) == 0:
        return 0.0
    return float(np.sort(np.abs(before + after - 2 * here))[len(here) // 2]) * 1.48 / math.sqrt(6)


def _linked(fine: Array, coarse: Array, limit: Array, step: int) -> Array:
    """Down the rows: no step between the pixels from one node to the next is a jump."""
    span = (len(coarse) - 1) * step
    fine = np.ascontiguousarray(fine[: span + 1])
    shape = (len(coarse) - 1, step, coarse.shape[1])
    steps = fine[1:] - fine[:-1]
    jumps, change = np.abs(steps), np.abs(steps[1:] - steps[:-1])
    jumps[1:-1] = np.minimum(
        jumps[1:-1], np.minimum(change[1:], change[:-1]) + jumps[1:-1] / _GRAZING
    )
    jump = jumps.reshape(shape).max(1)
    broken = np.minimum(fine[1:], fine[:-1]).reshape(shape).min(1) == 0
    jump = np.where(broken, np.abs(coarse[1:] - coarse[:-1]) / 1.5, jump)
    return jump < np.minimum(limit[1:], limit[:-1])
