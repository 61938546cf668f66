"""A view whose floor is known, and the cameras that such views are taken with."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from depthsight.frame import Array, Camera, Size
from depthsight.geometry.points import Surface
from depthsight.geometry.turns import turn_camera, turn_image
from depthsight.model.inputs import choose_grid

UNLABELLED, FLOOR, NOT_FLOOR = range(3)

_SHAPES = ((4, 3),) * 5 + ((3, 4),) * 2 + ((16, 9),) * 2  # each as often as it is drawn
_FIELD_OF_VIEW = (55.0, 100.0)  # degrees across the diagonal: from a zoomed Kinect to a wide stereo


@dataclass(frozen=True, eq=False)
class View:
    """An upright picture with its truth.

    Attributes:
        picture: (h, w, 3) uint8, as the encoder takes it.
        depth: float32 metres at the size of the cues.
        camera: at that size.
        parts: at that size, UNLABELLED, FLOOR or NOT_FLOOR.
        up: a unit vector in the camera's frame.
        camera_height: over the level that the camera stands on; NaN if no part of it shows.
    """

    picture: Array
    depth: Array
    camera: Camera
    parts: Array
    up: Array
    camera_height: float

    def surface(self, depth: Array, turns: int) -> Surface:
        """An upright `depth` of this view, as a camera after so many quarter turns has it."""
        camera, turned = (
            turn_camera(self.camera, depth.shape[::-1], turns),
            turn_image(depth, turns),
        )
        return Surface.from_depth(turned, camera, turned.shape[::-1])


def random_grid(tokens: int, rng: Generator) -> Size:
    """Columns and rows of about `tokens` patches, in a usual shape."""
    return choose_grid(_SHAPES[rng.integers(len(_SHAPES))], tokens)


def random_lens(size: Size, rng: Generator, widest: float = _FIELD_OF_VIEW[1]) -> Camera:
    """A camera with square pixels and a usual field of view."""
    angle = math.radians(rng.uniform(_FIELD_OF_VIEW[0], widest))
    focal = math.hypot(*size) / 2 / math.tan(angle / 2)
    return Camera(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)


def random_roll(pitch: float, rng: Generator) -> float:
    """Degrees. Most cameras are held nearly level, but one that looks down may lie any way."""
    if pitch > 75:
        return rng.uniform(-180, 180)
    return float(np.clip(rng.normal(0, 3 if rng.random() < 0.7 else 20), -50, 50))


def world_from_camera(yaw: float, pitch: float, roll: float) -> Array:
    """The 3x3 rotation in a world with y ahead and z up. Degrees; pitch counts downwards."""
    level = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
    about_up, about_right, about_axis = (
        cv2.Rodrigues(np.radians(vector))[0]
        for vector in ([0, 0, yaw], [-pitch, 0, 0], [0, 0, roll])
    )
    return about_up @ about_right @ level @ about_axis
