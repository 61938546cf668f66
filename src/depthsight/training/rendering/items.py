"""A thing of several solids, and where it stands."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from depthsight.frame import Array
from depthsight.objects.roles import Kind
from depthsight.training.rendering.solids import BOX, Solid, turn

_ANGLES = np.arange(8) * np.pi / 4
_BOX_POINTS = np.array(list(product((-0.5, 0.5), repeat=3)))
_ROUND_POINTS = np.array([(np.cos(a) / 2, np.sin(a) / 2, z) for a in _ANGLES for z in (-0.5, 0.5)])


@dataclass(frozen=True, eq=False)
class Item:
    """One segment of a rendered frame. The makers of items stand them on the origin."""

    parts: tuple[Solid, ...]
    kind: Kind = Kind.PROP

    def corners(self) -> Array:
        """(N, 3) points whose hull is about the item's."""
        return np.vstack(
            [
                (_BOX_POINTS if s.profile == BOX else _ROUND_POINTS) * s.size @ s.axes.T + s.centre
                for s in self.parts
            ]
        )

    def size(self) -> Array:
        """Its extent along x, y and z."""
        return np.asarray(np.ptp(self.corners(), axis=0))

    def moved(self, shift: ArrayLike, yaw: float = 0) -> "Item":
        """Turned about the z axis, and then shifted."""
        return self._changed(turn(z=yaw), shift)

    def tipped(self, x: float = 0, y: float = 0, z: float = 0) -> "Item":
        """Turned as by `turn`, and stood on the origin again."""
        turned = self._changed(turn(x, y, z), (0, 0, 0))
        corners = turned.corners()
        low, high = corners.min(0), corners.max(0)
        return turned.moved(-np.array([*(low + high)[:2] / 2, low[2]]))

    def scaled(self, factor: float) -> "Item":
        """So many times as large, about the origin."""
        parts = (
            replace(s, centre=np.multiply(s.centre, factor), size=np.multiply(s.size, factor))
            for s in self.parts
        )
        return replace(self, parts=tuple(parts))

    def _changed(self, rotation: Array, shift: ArrayLike) -> "Item":
        return replace(self, parts=tuple(part.moved(rotation, shift) for part in self.parts))
