"""Other views of a labelled frame: a turned and zoomed camera, other light, a worse sensor."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.evaluation.degrade import sensor_holes, sensor_noise
from depthsight.frame import Array, Camera, Frame, Size
from depthsight.geometry.points import Surface
from depthsight.geometry.up import estimate_up

_GREY = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A second camera at the same place, so that depth stays exact.

    Attributes:
        source: the frame's own camera.
        rotation: from this camera's axes to the source's; it may mirror.
        lens: this camera, for a picture of `size`.
    """

    source: Camera
    rotation: Array
    lens: Camera
    size: Size

    @classmethod
    def random(cls, frame: Frame, size: Size, rng: Generator) -> "Viewpoint":
        """Mostly a mild zoom and roll; sometimes the whole frame, sometimes a close-up."""
        source = frame.camera or Camera.usual(frame.size)
        kind = rng.random()
        zoom, roll = 1.0, 0.0
        if kind > 0.15:
            zoom = math.exp(rng.uniform(*np.log((0.8, 1.6) if kind < 0.89 else (1.6, 4.5))))
            roll = math.radians(rng.normal(0, 4 if rng.random() < 0.75 else 14))
        scale = zoom * max(size[0] / frame.size[0], size[1] / frame.size[1])
        lens = Camera(source.fx * scale, source.fy * scale, (size[0] - 1) / 2, (size[1] - 1) / 2)
        spare = np.abs(np.array(frame.size) - np.array(size) / scale) / 2 + 0.015 * frame.size[0]
        shift = rng.uniform(-1, 1, 2) * spare + (np.array(frame.size) - 1) / 2
        pan, tilt = np.arctan((shift - (source.cx, source.cy)) / (source.fx, source.fy))
        rotation = (
            cv2.Rodrigues(np.array([-tilt, pan, 0]))[0] @ cv2.Rodrigues(np.array([0, 0, roll]))[0]
        )
        return cls(source, rotation * [rng.choice([-1, 1]), 1, 1], lens, size)

    @classmethod
    def overhead(cls, frame: Frame, size: Size, rng: Generator) -> "Viewpoint":
        """A floor or a table top as it looks from above, which NYUv2 itself never shows."""
        source = frame.camera or Camera.usual(frame.size)
        depth = np.zeros(frame.size[::-1], np.float32) if frame.depth is None else frame.depth
        surface = Surface.from_depth(depth, source, (80, 60))
        normals, points = surface.normals.reshape(3, -1), surface.points.reshape(3, -1)
        up = estimate_up(normals[:, normals.any(0)])
        if up is None:
            return cls.random(frame, size, rng)
        level = np.flatnonzero((up @ normals > 0.9) & (up @ points < -0.3 * points[2]))
        if len(level) < 200:
            return cls.random(frame, size, rng)
        target = points[:, rng.choice(level)]
        axis = rng.uniform(0, 0.8) * target / np.linalg.norm(target) - up
        axis /= np.linalg.norm(axis)
        right = np.cross(rng.normal(size=3), axis)
        right /= np.linalg.norm(right)
        rotation = np.stack([right, np.cross(axis, right), axis], 1)
        x, y, z = target @ rotation
        focal = size[0] * z / (rng.uniform(0.4, 0.9) * np.linalg.norm(target))
        lens = Camera(focal, focal, size[0] / 2 - focal * x / z, size[1] / 2 - focal * y / z)
        return cls(source, rotation, lens, size)

    def camera(self, size: Size) -> Camera:
        """This camera for a picture of `size`."""
        return self.lens.resized(self.size, size)

    def colour(self, rgb: Array) -> Array:
        """The picture at the view's own size."""
        return self._warp(rgb, self.size, cv2.INTER_LINEAR, (124, 116, 104))

    def labels(self, labels: Array, size: Size) -> Array:
        """Labels at `size`, void outside the frame."""
        return self._warp(labels, size, cv2.INTER_NEAREST)

    def depth(self, depth: Array, size: Size) -> Array:
        """Depth along this camera's axis at `size`, with holes outside the frame."""
        a, b, c = (self.rotation @ np.linalg.inv(self.camera(size).matrix))[2].astype(np.float32)
        x, y = (np.arange(n, dtype=np.float32) for n in size)
        ahead = a * x + (b * y + c)[:, None]
        return self._warp(depth, size, cv2.INTER_NEAREST) * (ahead > 0.1) / np.maximum(ahead, 0.1)

    def _warp(self, image: Array, size: Size, mode: int, outside: tuple[int, ...] = (0,)) -> Array:
        to_source = self.source.matrix @ self.rotation @ np.linalg.inv(self.camera(size).matrix)
        flags = mode | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, to_source, size, flags=flags, borderValue=outside)


def relight(rgb: Array, rng: Generator) -> Array:
    """Other exposure, contrast, saturation and white balance; now and then grey, or blurred."""
    saturation = rng.uniform(0.6, 1.4) if rng.random() > 0.04 else 0.0
    contrast = rng.uniform(0.75, 1.25)
    gains = rng.uniform(0.7, 1.25) * rng.uniform(0.9, 1.1, (3, 1))
    mixing = saturation * np.eye(3) + (1 - saturation) * _GREY
    rgb = cv2.transform(rgb, gains * np.c_[contrast * mixing, np.full(3, 116 * (1 - contrast))])
    return cv2.GaussianBlur(rgb, (3, 3), rng.uniform(0.4, 1.0)) if rng.random() < 0.1 else rgb


def wear(depth: Array, rng: Generator) -> Array | None:
    """Depth as real sensors give it: with holes, with noise, a little off in scale, or absent."""
    kind = rng.random()
    if kind < 0.08:
        return None
    depth = depth * np.float32(rng.uniform(0.94, 1.06))
    if kind < 0.55:
        depth = sensor_holes(depth, rng, rng.uniform(0.03, 0.55), rng.uniform(4, 10))
    if 0.2 < kind < 0.6:
        depth = sensor_noise(depth, rng, rng.uniform(0, 0.0045))
    return depth
