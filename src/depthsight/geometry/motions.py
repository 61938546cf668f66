"""Rigid motions as 4x4 matrices in metres."""

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.registration import rigid

OPENGL_AXES = np.diag([1.0, -1, -1, 1])
"""On a pose's right, it turns a camera with y up and z backwards into an optical one, or back."""


def from_quaternions(positions: Array, xyzw: Array) -> Array:
    """(N, 4, 4) from (N, 3) and (N, 4)."""
    from scipy.spatial.transform import Rotation  # slow to import, and matrices need none

    motions = np.tile(np.eye(4), (len(positions), 1, 1))
    if len(positions):
        motions[:, :3, :3], motions[:, :3, 3] = Rotation.from_quat(xyzw).as_matrix(), positions
    return motions


def between(start: Array, end: Array, share: float) -> Array:
    """The motion a share of the way from one to another, at an even speed and rate of turn."""
    turn = cv2.Rodrigues(start[:3, :3].T @ end[:3, :3])[0]
    position = start[:3, 3] + share * (end[:3, 3] - start[:3, 3])
    return rigid(start[:3, :3] @ cv2.Rodrigues(share * turn)[0], position)


def moved(points: Array, motion: Array) -> Array:
    """(..., 3) points after a motion."""
    return np.asarray(points @ motion[:3, :3].T + motion[:3, 3])
