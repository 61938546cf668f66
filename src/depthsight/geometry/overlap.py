"""How well two depth pictures show the same surfaces, if the camera moved so between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.points import sample_depth, unproject

_WIDTH = 160  # pixels
_STEP = 5  # between the pixels that are compared: about 750, which fix a share to 2 points
_LEAST_POINTS = 50
_NOISE, _NOISE_A_METRE = 0.02, 0.02  # metres: a sensor's, and a degree or so of the poses'
_NARROW_MISS = 3  # times that noise; by chance, twice as many points miss so as agree


class Overlap(NamedTuple):
    """Shares of the two pictures' points. The others are hidden, or out of the other's view.

    Attributes:
        agreeing: those at which the other picture shows a surface.
        seen_through: those behind which it shows one, so that they cannot be there.
        missing: those that narrowly miss a surface. Right poses leave few, whatever has moved.
    """

    agreeing: float
    seen_through: float
    missing: float

    @property
    def score(self) -> float:
        return self.agreeing - self.seen_through


@dataclass(frozen=True, eq=False)
class SmallDepth:
    """A frame's depth at a small size, and (3, N) of its points."""

    depth: Array
    camera: Camera
    points: Array

    @classmethod
    def from_frame(cls, frame: Frame) -> "SmallDepth | None":
        """None without a camera, or with too little depth."""
        if frame.depth is None or frame.camera is None:
            return None
        size = _WIDTH, max(1, round(_WIDTH * frame.size[1] / frame.size[0]))
        depth, camera = (
            sample_depth(frame.depth, size).copy(),
            frame.camera.resized(frame.size, size),
        )
        points = unproject(depth, camera)[:, _STEP // 2 :: _STEP, _STEP // 2 :: _STEP]
        points = points[:, points[2] > 0]
        return cls(depth, camera, points) if points.shape[1] >= _LEAST_POINTS else None

    def overlap(self, other: "SmallDepth", self_from_other: Array) -> Overlap:
        """The mean of both directions."""
        there = self._shown(other.points, self_from_other)
        back = other._shown(self.points, np.linalg.inv(self_from_other))
        return Overlap(*((there + back) / 2).tolist())

    def _shown(self, points: Array, motion: Array) -> Array:
        x, y, z = self.camera.matrix @ (motion[:3, :3] @ points + motion[:3, 3:])
        z = np.maximum(z, 1e-6)
        columns, rows, (height, width) = np.rint(x / z), np.rint(y / z), self.depth.shape
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        measured = self.depth[rows[inside].astype(np.intp), columns[inside].astype(np.intp)]
        beyond = ((measured - z[inside]) / (_NOISE + _NOISE_A_METRE * measured))[measured > 0]
        off = np.abs(beyond)
        kinds = off <= 1, beyond > 1, (off > 1) & (off <= _NARROW_MISS)
        return np.array([np.count_nonzero(kind) for kind in kinds]) / points.shape[1]
