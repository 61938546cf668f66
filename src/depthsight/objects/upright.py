"""Which way is up for the objects, also where the floor is not seen."""

import math
from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import level_axes
from depthsight.geometry.floor import Floor, Mount, find_floor
from depthsight.geometry.up import estimate_up
from depthsight.objects.lattice import Lattice
from depthsight.objects.planes import Planes

_LEVEL = math.cos(math.radians(15))
_LEVEL_CAMERA = np.array([0.0, -1.0, 0.0])
_SAME_HEIGHT = 0.06


@dataclass(frozen=True, eq=False)
class Upright:
    """A frame that stands on the floor, or on whatever carries the objects.

    Attributes:
        axes: rows right, forward and up, in the camera's frame.
        places, normals: (3, h, w), the lattice's points and normals along `axes`.
        floor: the floor's place along up (so it is negative), if a floor is known or likely.
        level: for each of `Planes.index`'s values, whether things can stand on it.
        ground: for each, whether it is the floor.
    """

    axes: Array
    places: Array
    normals: Array
    floor: float | None
    level: Array
    ground: Array

    @classmethod
    def of(cls, floor: Floor, lattice: Lattice, planes: Planes) -> "Upright":
        """Trust `floor` where it knows; otherwise go by the surfaces."""
        if floor.up is None:
            floor = Floor(camera_height=floor.camera_height, up=_find_up(lattice, planes))
        assert floor.up is not None
        level = planes.normals @ floor.up > _LEVEL
        height = floor.camera_height
        if height is None and level.any():
            height = _likely_floor(lattice, floor.up)
        ground = level & (np.abs(planes.distances - (height or np.inf)) < _SAME_HEIGHT)
        axes = level_axes(floor.up)
        return cls(
            axes,
            np.tensordot(axes, lattice.surface.points, 1),
            np.tensordot(axes, lattice.surface.normals, 1),
            None if height is None else -height,
            np.append(False, level),
            np.append(False, ground),
        )


def _likely_floor(lattice: Lattice, up: Array) -> float | None:
    return find_floor(lattice.surface, None, Mount(up=up))[0].camera_height


def _find_up(lattice: Lattice, planes: Planes) -> Array:
    """The normal of the largest plane that is level, or that the camera looks down on."""
    normals = lattice.surface.normals[:, 1::3, 1::3].reshape(3, -1)
    normals = normals.compress(normals.any(0) & lattice.measured[1::3, 1::3].ravel(), 1)
    rough = estimate_up(normals)
    if rough is not None and (level := planes.normals @ rough > _LEVEL).any():
        largest = planes.normals[0]
        shares = np.bincount(planes.index.ravel(), minlength=len(level) + 1)[1:]
        # From above, the side of a box can pass for a scrap of floor, and the table for a wall.
        if level[0] or shares[level].sum() > 0.1 * shares[0] or largest[2] > -0.8:
            return planes.normals[level.argmax()].astype(np.float64)
    if len(planes.normals) and planes.normals[0, 2] < -0.5:
        return planes.normals[0].astype(np.float64)
    return _LEVEL_CAMERA if rough is None else rough
