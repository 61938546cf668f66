"""The motion between two nearby views, from their brightness and depth. It is no odometry.

Gauss-Newton steps with robust weights, from coarse pictures to fine ones. Inverse depth is linear
in the pixel on a plane, so its error is one of point to plane, and is treated as brightness is.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.motions import moved
from depthsight.mapping.tracking.view import View, middle

# For each level: the view's pixels in one of its own, between its samples, and the most steps.
_LEVELS = ((4, 6, 10), (2, 6, 5), (1, 4, 4))
_LEAST_NOISE = np.array([[0.015], [0.002]], np.float32)  # of log brightness, and of 1 / metres
_OUTLIER = 3.0  # median errors at which a sample has a quarter of its weight
_SMOOTH = 0.12  # of a depth; more between neighbours is an edge, which has no slope
_DONE = 0.04  # of a level's pixel
_FEWEST = 40
_LOOSELY_STILL = 1 / 0.1**2  # holds what no sample pins down, to within 0.1 metres or radians
_DEPENDENT = 3.0  # neighbouring samples share their errors, so the fit is this much less sure


@dataclass(frozen=True, eq=False)
class Alignment:
    """A motion, and the deviation of its least sure direction in metres or radians."""

    earlier_from_view: Array
    deviation: float


@dataclass(frozen=True, eq=False)
class Aligner:
    """Aligns later views with `earlier`."""

    earlier: View

    def align(self, view: View, start: Array) -> Alignment | None:
        """The best motion near `start`, or None if the views cease to overlap. Check its fit."""
        motion, brightness = start, _brightness(view)
        information = None
        for (scale, stride, steps), maps in zip(_LEVELS, self._maps, strict=True):
            grid = np.s_[stride // 2 :: stride, stride // 2 :: stride]
            points, has_depth = view.points[grid].reshape(-1, 3), view.depth[grid].ravel() > 0
            taken = has_depth | (np.count_nonzero(has_depth) <= _FEWEST)
            shades = _blurred(brightness, scale)[grid].ravel()
            samples = points[taken], shades[taken], has_depth[taken]
            for _ in range(steps):
                equations = self._equations(maps, motion, *samples)
                if equations is None:
                    return None
                information, slope = equations
                step = -np.linalg.solve(information, slope)
                change = np.eye(4)
                change[:3, :3], change[:3, 3] = cv2.Rodrigues(step[:3])[0], step[3:]
                motion = change @ motion
                if np.abs(step).max() * self.earlier.camera.fx < _DONE * scale:
                    break
        assert information is not None
        return Alignment(motion, _DEPENDENT / math.sqrt(np.linalg.eigvalsh(information)[0]))

    def turn_towards(self, view: View) -> Array:
        """The pan and tilt that best explain the picture's shift: a start after a quick turn."""
        before = _brightness(self.earlier)
        now = cv2.resize(_brightness(view), self.earlier.size)
        window = cv2.createHanningWindow(self.earlier.size, cv2.CV_32F)
        (x, y), _ = cv2.phaseCorrelate(now - now.mean(), before - before.mean(), window)
        camera, motion = self.earlier.camera, np.eye(4)
        motion[:3, :3] = cv2.Rodrigues(np.arctan([-y / camera.fy, x / camera.fx, 0]))[0]
        return motion

    @cached_property
    def _maps(self) -> list[tuple[Array, Array]]:
        """For each level, brightness and inverse depth: the value and its slopes along x and y."""
        view, brightness = self.earlier, _brightness(self.earlier)
        least, greatest = cv2.split(view.depth_range)
        is_smooth = ((least > 0) & (greatest - least < _SMOOTH * least)).astype(np.float32)
        inverse, maps = 1 / view.filled, []
        for scale, _, _ in _LEVELS:
            depth = [*_with_slopes(_blurred(inverse, scale)), _blurred(is_smooth, scale)]
            maps.append((cv2.merge(_with_slopes(_blurred(brightness, scale))), cv2.merge(depth)))
        return maps

    def _equations(
        self,
        maps: tuple[Array, Array],
        motion: Array,
        points: Array,
        shades: Array,
        has_depth: Array,
    ) -> tuple[Array, Array] | None:
        """The normal equations of a small turn and shift."""
        points = moved(points, motion.astype(np.float32))
        pixels = self.earlier.project(points)
        inside = self.earlier.holds(pixels)
        if np.count_nonzero(inside) < _FEWEST:
            return None
        bright, deep = (
            cv2.remap(
                values, pixels[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )[0].T  # type: ignore[call-overload]
            for values in maps
        )
        x, y, z = points.T
        inverse = 1 / np.maximum(z, 1e-2)
        counts = np.array([inside, inside & has_depth & (deep[3] > 0.9)])
        errors = np.array([bright[0] - shades, deep[0] - inverse])
        errors[0] -= middle(errors[0, inside])  # the exposure
        typical = [[middle(np.abs(row[own]))] for row, own in zip(errors, counts, strict=True)]
        noise = np.maximum(np.array(typical, np.float32), _LEAST_NOISE)
        roots = counts / (noise * (1 + (errors / (_OUTLIER * noise)) ** 2))

        a = np.array([bright[1], deep[1]]) * (self.earlier.camera.fx * inverse)
        b = np.array([bright[2], deep[2]]) * (self.earlier.camera.fy * inverse)
        c = -(a * x + b * y) * inverse
        c[1] += inverse * inverse
        rows = np.array([y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, errors]) * roots
        rows = rows.reshape(7, -1).astype(np.float64)
        products = rows[:6] @ rows.T
        return products[:, :6] + _LOOSELY_STILL * np.eye(6), products[:, 6]


def _brightness(view: View) -> Array:
    """Logarithms, in which exposure is an offset. The sum keeps the noise of the dark down."""
    return np.log(cv2.cvtColor(view.colour, cv2.COLOR_RGB2GRAY).astype(np.float32) + 24)


def _blurred(image: Array, scale: int) -> Array:
    return cv2.blur(image, (2 * scale - 1,) * 2) if scale > 1 else image


def _with_slopes(image: Array) -> list[Array]:
    return [image, *(cv2.Sobel(image, -1, *way, scale=1 / 8) for way in ((1, 0), (0, 1)))]
