"""A labelled frame as a camera elsewhere in its room would have seen it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.datasets.dataset import Sample
from depthsight.frame import Array, Camera, Size
from depthsight.geometry.boxes import level_axes
from depthsight.geometry.points import Surface, resize_nearest, unproject
from depthsight.model import inputs
from depthsight.model.backbone import PATCH
from depthsight.training.floor import views
from depthsight.training.floor.views import FLOOR, NOT_FLOOR, UNLABELLED, View

KINDS = ("held", "low", "high", "overhead", "upward", "close", "ceiling")
"""Where the camera goes: it stays, or is a robot's, on a wall, over a surface, tilted up, near,
or under a ceiling that fills as much of the view as a floor would."""

_FLOOR_NAMES = ("floor", "floor mat")
_SURVEY_SIZE = (160, 120)
_FEWEST_FLOOR_POINTS = 30
_HAND_HELD = 1.35  # metres; stands in for the camera's height where no floor shows
_HELD_HEIGHTS = (0.95, 1.9)
_FLAT = 0.04  # metres
_WIDEST = 85.0  # degrees; a wider view would mostly show what the frame did not
_COVERED, _ATTEMPTS = 0.8, 4
_SAME_DEPTH = 0.04
_MARGIN = 9  # pixels; NYUv2's pictures have a white border
_ENOUGH_FLOOR = 0.04  # of the picture; with less, a low or high view would be mostly made up
_ENOUGH_CEILING = 0.015  # of the picture
_OVERHEAD = 2.0  # metres; what faces down from above this height is a ceiling
_FAR = np.float32(1e3)


@dataclass(frozen=True, eq=False)
class Room:
    """A frame's points in a world with z up, whose origin is on the floor under its camera.

    Attributes:
        axes: world_from_camera's rotation.
        points: (3, H, W) float32.
        bare_floor: the picture with the floor's colours spread over all else; None without floor.
        facing: at `_SURVEY_SIZE`, the upward part of each normal.
    """

    rgb: Array
    depth: Array
    camera: Camera
    parts: Array
    axes: Array
    camera_height: float
    points: Array
    bare_floor: Array | None
    facing: Array

    @classmethod
    def surveyed(cls, sample: Sample, class_names: Sequence[str]) -> "Room":
        """Up and the floor, fitted to the labelled floor and the upright and level surfaces."""
        frame = sample.frame
        assert frame.depth is not None and frame.camera is not None
        table = [FLOOR if name in _FLOOR_NAMES else NOT_FLOOR for name in class_names[1:]]
        parts = np.array([UNLABELLED, *table], np.uint8)[sample.labels]
        surface = Surface.from_depth(frame.depth, frame.camera, _SURVEY_SIZE)
        floor = surface.points[:, resize_nearest(parts, _SURVEY_SIZE) == FLOOR].astype(np.float64)
        has_floor = floor.shape[1] >= _FEWEST_FLOOR_POINTS
        up = _true_up(surface.normals.reshape(3, -1), floor if has_floor else None)
        height = -float(np.median(up @ floor)) if has_floor else _HAND_HELD
        axes = level_axes(up)
        points = np.tensordot(axes.astype(np.float32), unproject(frame.depth, frame.camera), 1)
        points[2] += np.float32(height)
        inner = frame.rgb[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        rgb = cv2.copyMakeBorder(inner, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_REFLECT)
        bare = _filled(rgb, parts == FLOOR) if has_floor else None
        facing = np.tensordot(up, surface.normals, 1)
        return cls(rgb, frame.depth, frame.camera, parts, axes, height, points, bare, facing)

    @property
    def is_plausible(self) -> bool:
        """Whether the labelled floor is flat and where a hand-held camera's would be.

        The depth of a dark or distant scrap of floor is often all in-painted, and then is neither.
        """
        off = np.abs(self.points[2, self.parts == FLOOR])
        flat = self.bare_floor is None or np.quantile(off, 0.75) < _FLAT
        return bool(flat and _HELD_HEIGHTS[0] < self.camera_height < _HELD_HEIGHTS[1])

    @property
    def has_ceiling(self) -> bool:
        """Whether enough of one shows for a view of the kind "ceiling"."""
        return self._ceiling().shape[1] > _ENOUGH_CEILING * self.facing.size

    def view(self, kind: str, grid: Size, rng: Generator) -> View:
        """A view of one of `KINDS` that shows mostly what the frame saw."""
        if kind in ("low", "high") and np.mean(self.parts == FLOOR) < _ENOUGH_FLOOR:
            kind = "held"
        if kind == "ceiling" and not self.has_ceiling:
            kind = "upward"
        size, tried = inputs.cue_size(grid), []
        for _ in range(_ATTEMPTS):
            lens = views.random_lens(size, rng, 75.0 if kind == "held" else _WIDEST)
            rotation, place = self._pose(kind, rng)
            rotation = rotation * [rng.choice([-1, 1]), 1, 1]  # a mirrored room is a room too
            tried.append(self._seen_from(rotation, place, lens, grid))
            if np.mean(tried[-1].depth > 0) > _COVERED:
                break
        return max(tried, key=lambda view: np.count_nonzero(view.depth))

    def _pose(self, kind: str, rng: Generator) -> tuple[Array, Array]:
        if kind == "held":
            pitch = -math.degrees(math.asin(self.axes[2, 2])) + rng.normal(0, 3)
            rotation = views.world_from_camera(rng.normal(0, 3), pitch, views.random_roll(0, rng))
            return rotation, np.array([0, 0, self.camera_height])
        target = self._target(kind, rng)
        yaw = math.degrees(math.atan2(-target[0], target[1])) * 0.5 + rng.normal(0, 10)
        reach = float(np.linalg.norm(target - [0, 0, self.camera_height]))
        pitch, distance = {
            "low": (rng.uniform(-18, 18), reach * rng.uniform(0.6, 1)),
            "high": (rng.uniform(25, 60), reach * rng.uniform(0.7, 1.1)),
            "overhead": (rng.triangular(30, 45, 95), max(0.5, reach * rng.uniform(0.3, 0.75))),
            "upward": (rng.uniform(-50, -8), reach * rng.uniform(0.5, 0.8)),
            "close": (rng.uniform(0, 40), max(0.5, reach * rng.uniform(0.4, 0.8))),
            "ceiling": (rng.uniform(-30, 0), reach * rng.uniform(0.55, 1)),
        }[kind]
        rotation = views.world_from_camera(yaw, pitch, views.random_roll(pitch, rng))
        place = target - distance * rotation[:, 2]
        place[2] = rng.uniform(0.12, 0.7) if kind == "low" else max(0.15, place[2])
        return rotation, place

    def _target(self, kind: str, rng: Generator) -> Array:
        """A point to look at, away from the picture's edges."""
        if kind == "ceiling":  # a little below it, so that the walls under it show too
            return rng.choice(self._ceiling(), axis=1) - np.array([0, 0, rng.uniform(0.2, 0.9)])
        inner = np.s_[..., 12:-12, 30:-30]
        points = self._surveyed_points()[inner].reshape(3, -1)
        level = (self.facing[inner].ravel() > 0.9) & (points[2] < self.camera_height - 0.3)
        raised = level & (points[2] > 0.3)
        wanted = {
            "low": (points[2] < 1) & (points[1] >= np.median(points[1])),
            "high": points[2] < 0.9,
            "overhead": raised if rng.random() < 0.65 and raised.any() else level,
            "upward": points[2] >= np.quantile(points[2], 0.8),
            "close": points[2] > 0.3,
        }[kind]
        chosen = rng.choice(np.flatnonzero(wanted) if wanted.any() else len(wanted))
        return points[:, chosen].astype(np.float64)

    def _surveyed_points(self) -> Array:
        step = self.points.shape[2] // _SURVEY_SIZE[0]
        return self.points[:, ::step, ::step]

    def _ceiling(self) -> Array:
        points = self._surveyed_points()
        return points[:, (self.facing < -0.85) & (points[2] > _OVERHEAD)]

    def _seen_from(self, rotation: Array, place: Array, lens: Camera, grid: Size) -> View:
        size, picture_size = inputs.cue_size(grid), (grid[0] * PATCH, grid[1] * PATCH)
        splatted = self._splat(rotation, place, lens, size)
        depth = 1 / np.maximum(_filled(1 / splatted, splatted < _FAR), 1 / _FAR)
        x, y, z = self._in_source(depth, lens, rotation, place)
        shown = np.abs(cv2.remap(self.depth, x, y, cv2.INTER_NEAREST) - z) < _SAME_DEPTH * z
        parts = cv2.remap(self.parts, x, y, cv2.INTER_NEAREST) * shown

        # The floor goes on where the frame did not look, up to whatever stands on it.
        falling = -np.tensordot(rotation[2], unproject(np.ones_like(depth), lens), 1)
        to_floor = (place[2] / np.maximum(falling, 1e-3)).astype(np.float32)
        on_floor = ~shown & (to_floor < 1.1 * depth) & (self.bare_floor is not None)
        depth[on_floor], parts[on_floor] = to_floor[on_floor], FLOOR

        fine_lens = lens.resized(size, picture_size)
        x, y, _ = self._in_source(cv2.resize(depth, picture_size), fine_lens, rotation, place)
        picture = cv2.remap(self.rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        if self.bare_floor is not None:
            added = resize_nearest(on_floor.view(np.uint8), picture_size).view(bool)
            bare = cv2.remap(self.bare_floor, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            picture[added] = bare[added]
        height = float(place[2]) if self.bare_floor is not None else math.nan
        return View(picture, depth * (shown | on_floor), lens, parts, rotation[2], height)

    def _splat(self, rotation: Array, place: Array, lens: Camera, size: Size) -> Array:
        """The depth of the nearest point in each pixel, or `_FAR`."""
        projection = (lens.matrix @ rotation.T).astype(np.float32)
        points = self.points[:, ::2, ::2].reshape(3, -1) - place.astype(np.float32)[:, None]
        u, v, z = projection @ points
        u, v = (np.rint(value / np.maximum(z, 0.05)).astype(np.intp) for value in (u, v))
        inside = (z > 0.3) & (u >= 0) & (u < size[0]) & (v >= 0) & (v < size[1])
        depth = np.full(size[0] * size[1], _FAR)
        np.minimum.at(depth, (v * size[0] + u)[inside], z[inside])
        image = depth.reshape(size[::-1])
        closed = cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        return np.where(
            (image < _FAR) & (image > 1.1 * closed), closed, image
        )  # seen through cracks

    def _in_source(self, depth: Array, lens: Camera, rotation: Array, place: Array) -> Array:
        """Column, row and depth in the frame of each pixel of a view."""
        projection = self.camera.matrix @ self.axes.T
        offset = projection @ (place - [0, 0, self.camera_height])
        found = np.tensordot(projection @ rotation, unproject(depth, lens), 1)
        found += offset[:, None, None]
        found[:2] = np.clip(found[:2] / np.maximum(found[2], 0.2), -2000, 2000)
        return found.astype(np.float32)


def _true_up(normals: Array, floor: Array | None) -> Array:
    """Least squares on the floor's points, and on the normals that are nearly level or upright."""
    up = np.array([0, -math.cos(0.25), -math.sin(0.25)])  # NYUv2 looks some 15 degrees down
    for angle in np.radians([30, 22, 15, 10, 6]):
        cosine = np.abs(up @ normals)
        weight = 1.0 * (cosine < math.sin(angle)) - (cosine > math.cos(angle))
        cost = (normals * weight) @ normals.T / len(weight) - 0.01 * np.outer(up, up)
        if floor is not None:
            off = up @ floor
            near = floor[:, np.abs(off - np.median(off)) < 0.02 + 2 * angle**2]
            cost += 300 * np.cov(near) * near.shape[1] / len(weight) if near.shape[1] > 3 else 0
        turned = np.linalg.eigh(cost)[1][:, 0]
        up = turned * np.sign(turned @ up)
    return up


def _filled(image: Array, known: Array) -> Array:
    """`image` with all but its `known` pixels taken from ever coarser means of those."""
    if known.all() or not known.any():
        return image
    half = (known.shape[1] + 1) // 2, (known.shape[0] + 1) // 2
    weight = known.astype(np.float32).reshape(known.shape + (1,) * (image.ndim - 2))
    total, share = (
        cv2.resize(x, half, interpolation=cv2.INTER_AREA) for x in (image * weight, weight)
    )
    coarse = _filled((total.T / np.maximum(share.T, 1e-6)).T, share > 0)
    return np.where(weight > 0, image, cv2.resize(coarse, known.shape[::-1])).astype(image.dtype)
