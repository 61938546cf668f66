"""The one shape that the ray caster knows: a box, cut by a surface of revolution."""

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike

from depthsight.frame import Array

Profile: TypeAlias = tuple[float, float, float]
"""a, b and c of x² + y² ≤ a + b·z + c·z², in axes in which the box runs from -1 to 1."""

BOX: Profile = (9.0, 0.0, 0.0)
CYLINDER: Profile = (1.0, 0.0, 0.0)
ELLIPSOID: Profile = (1.0, 0.0, -1.0)
BOWL: Profile = (0.8, 0.4, -0.2)


def cone(bottom: float, top: float) -> Profile:
    """The profile between two radii, each at most 1."""
    middle, slope = (top + bottom) / 2, (top - bottom) / 2
    return middle**2, 2 * middle * slope, slope**2


@dataclass(frozen=True)
class Look:
    """A surface's appearance.

    Attributes:
        texture: an index into the textures that `render` is given.
        tint: multiplies the texture's red, green and blue.
        tile: metres after which the texture repeats; with 0 it is stretched over each face.
        shine: the strength of highlights, from 0 to 1.
        lumps: metres by which the surface is crumpled.
    """

    texture: int = 0
    tint: tuple[float, float, float] = (1.0, 1.0, 1.0)
    tile: float = 0.0
    shine: float = 0.0
    lumps: float = 0.0


@dataclass(frozen=True, eq=False)
class Solid:
    """`size` is in metres along the columns of `axes`. A `hollow` one is open at its top."""

    centre: ArrayLike
    size: ArrayLike
    look: Look = Look()
    profile: Profile = BOX
    hollow: bool = False
    axes: Array = field(default_factory=lambda: np.eye(3))

    def moved(self, rotation: Array, shift: ArrayLike) -> "Solid":
        """This solid, turned about the origin and then shifted."""
        centre = rotation @ np.asarray(self.centre) + np.asarray(shift)
        return replace(self, centre=centre, axes=rotation @ self.axes)


def turn(x: float = 0, y: float = 0, z: float = 0) -> Array:
    """The rotation by so many degrees about x, then y, then z."""
    about = [cv2.Rodrigues(axis)[0] for axis in np.diag(np.radians([x, y, z]))]
    return np.asarray(about[2] @ about[1] @ about[0])


def camera_pose(position: ArrayLike, yaw: float = 0, pitch: float = 0, roll: float = 0) -> Array:
    """world_from_camera, in degrees. With all 0 it looks along y; `pitch` is below level."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn(x=-90 - pitch, z=yaw) @ turn(z=roll), position
    return pose


def looking_at(target: ArrayLike, distance: float, yaw: float, pitch: float, roll: float) -> Array:
    """The pose of a camera that sees `target` in the middle of its picture."""
    pose = camera_pose(target, yaw, pitch, roll)
    pose[:3, 3] -= distance * pose[:3, 2]
    return pose
