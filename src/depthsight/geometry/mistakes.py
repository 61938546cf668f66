"""The usual ways in which poses are wrong, each with the way to put them right."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.motions import OPENGL_AXES, from_quaternions
from depthsight.geometry.registration import rigid

LONGEST_SHIFT = 30
"""Frames by which poses are tried earlier and later: a second of a camera."""

_HOUSING_AXES = rigid(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.zeros(3))
_LEFT_HANDED = np.diag([1.0, -1, 1, 1])
_UNITS = {0.001: "millimetres", 0.01: "centimetres"}
_OTHER_SCALES = (0.03, 0.1, 0.2, 0.3, 0.5, 2, 3, 5, 10, 100, 1000)
_JITTER = 0.1  # metres; shrinking the positions also mends the noise of a camera that only turns
_SHIFTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, LONGEST_SHIFT)


@dataclass(frozen=True)
class Mistake:
    """One way to be wrong.

    Attributes:
        cause: what is wrong, and the remedy.
        mended: the right pose of a wrong one.
        shift: the right pose stands this many frames later.
        least_error: metres by which it has to change a motion, not to be taken for jitter.
    """

    cause: str
    mended: Callable[[Array], Array] = np.asarray
    shift: int = 0
    least_error: float = 0.0


def _scaled(factor: float, pose: Array) -> Array:
    return rigid(pose[:3, :3], factor * pose[:3, 3])


def _reordered(places: int, pose: Array) -> Array:
    from scipy.spatial.transform import Rotation  # slow to import, and right poses need none

    xyzw = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), places)
    return np.asarray(from_quaternions(pose[None, :3, 3], xyzw[None])[0])


def _in_unit(factor: float) -> Mistake:
    cause = (
        f"the positions are in {_UNITS[factor]}; give them in metres"
        if factor in _UNITS
        else f"the positions and the depth have different units, since they fit at about "
        f"{factor:g} times the positions; give the positions in metres, and check --depth-unit"
    )
    return Mistake(cause, partial(_scaled, factor), least_error=_JITTER)


def _shifted(shift: int) -> Mistake:
    frames = f"about {abs(shift)} frames" if abs(shift) > 1 else "one frame"
    return Mistake(
        f"they are shifted in time, since each frame fits the pose of {frames} "
        f"{'later' if shift > 0 else 'earlier'}; check that both start at one frame, or share a "
        "clock",
        shift=shift,
    )


MISTAKES = (
    Mistake("they are inverted (world to camera); give camera to world", np.linalg.inv),
    Mistake(
        "they have OpenGL's axes (y up, z backwards); negate each matrix's second and third "
        "column, so that y is down and z forward",
        lambda pose: pose @ OPENGL_AXES,
    ),
    Mistake(
        "they are inverted (world to camera) and have OpenGL's axes (y up, z backwards); invert "
        "each matrix, and then negate its second and third column",
        lambda pose: np.linalg.inv(pose) @ OPENGL_AXES,
    ),
    Mistake(
        "they are those of a body or a housing (x forward, z up); give those of the optical "
        "frame (z forward, y down)",
        lambda pose: pose @ _HOUSING_AXES,
    ),
    Mistake(
        "they are left-handed, as Unity's are; negate each matrix's second row and second column",
        lambda pose: _LEFT_HANDED @ pose @ _LEFT_HANDED,
    ),
    Mistake(
        "their rotations are inverted (transposed), though not their positions; transpose each",
        lambda pose: rigid(pose[:3, :3].T, pose[:3, 3]),
    ),
    Mistake(
        "their quaternions are in the order w, x, y, z; give x, y, z, w, or name the columns",
        partial(_reordered, -1),
    ),
    Mistake(
        "they were made of quaternions in the order x, y, z, w, taken for w, x, y, z",
        partial(_reordered, 1),
    ),
    *map(_in_unit, (*_UNITS, *_OTHER_SCALES)),
    *(_shifted(sign * frames) for frames in _SHIFTS for sign in (1, -1)),
)
"""The likelier first."""
