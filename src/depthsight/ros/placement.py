"""What a transform tree says of a camera: where it is, and which way is up."""

import math

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.ros.transforms import TransformTree, frame_name

# The frames whose z points up (REP 103, 105 and 120). A base tilts with a drone or a walking
# robot, so the world's frames come first.
_LEVEL_FRAMES = ("odom", "map", "world", "base_footprint", "base_link")
_BODY_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_OWN_SIZE = 0.1  # metres from a camera's housing to any of its lenses
_UNTURNED = math.radians(3)
_LEVEL = math.sin(math.radians(10))  # an axis with less of up in it counts as level


def optical_frame(tree: TransformTree, frame_id: str) -> str:
    """Simulators name the housing's frame in their images, and hang the optical one on it."""
    below = [] if _named_optical(frame_id) else [*filter(_named_optical, tree.children(frame_id))]
    return below[0] if len(below) == 1 else frame_name(frame_id)


class Placement:
    """Follows one camera, whose images name `frame_id`. Ask in the order of the frames."""

    def __init__(self, tree: TransformTree, frame_id: str) -> None:
        self.tree, self.frame_id = tree, frame_name(frame_id)
        self._own_frames: set[str] = set()
        self._is_optical: bool | None = None

    def up(self, stamp_ns: int) -> Array | None:
        """A unit vector in the optical frame; None unless the tree really tells it."""
        camera = optical_frame(self.tree, self.frame_id)
        for frame in self._level_frames(camera):
            level_from_camera = self.tree.lookup(frame, camera, stamp_ns)
            if level_from_camera is None:
                continue
            up: Array = level_from_camera[2, :3]
            is_own = _coincide(level_from_camera)
            if self._is_optical is None and (not is_own or "base_" in frame):
                self._is_optical = not _could_be_housing(up)
            if is_own:
                # Visual odometry starts wherever the camera is held, and a base that was never
                # measured is the camera itself. Neither knows of gravity, now or later.
                self._own_frames.add(frame)
                continue
            return up if self._is_optical or _named_optical(camera) else None
        return None

    def pose(self, world: str, stamp_ns: int) -> Array | None:
        """world_from_camera; None where the tree has no answer."""
        camera = optical_frame(self.tree, self.frame_id)
        if self._is_optical is None:
            self.up(stamp_ns)
        if self._is_optical is False and not _named_optical(camera):
            raise InputError(
                f"The images name the frame {camera!r}, which stands like a housing (x forward, "
                "z up) and not like an optical frame (z forward, y down). Add a static transform "
                f"from it to the optical frame, and call that {camera}_optical."
            )
        return self.tree.lookup(world, camera, stamp_ns)

    def _level_frames(self, camera: str) -> list[str]:
        frames = [x for x in self.tree.connected(camera)[1:] if x not in self._own_frames]
        return [x for name in _LEVEL_FRAMES for x in frames if x.rpartition("/")[2] == name]


def _named_optical(frame: str) -> bool:
    return "optical" in frame.lower()


def _coincide(frame_from_camera: Array) -> bool:
    """Whether a frame is the camera's own, with an optical frame's axes or a housing's."""
    rotation, place = frame_from_camera[:3, :3], frame_from_camera[:3, 3]
    trace = max(np.trace(rotation), np.sum(rotation * _BODY_FROM_OPTICAL))
    return bool(np.linalg.norm(place) < _OWN_SIZE and trace > 1 + 2 * math.cos(_UNTURNED))


def _could_be_housing(up: Array) -> bool:
    """As a housing it would be upright; as an optical frame, on its side and not looking down."""
    return bool(abs(up[1]) < _LEVEL and up[2] > -_LEVEL)
