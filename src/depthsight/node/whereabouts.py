"""What live TF says of the camera at an image's stamp: its pose, its mount and the robot's body."""

import math
import threading
from copy import copy
from statistics import median
from typing import Any

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.region import frames_of
from depthsight.node.health import Health, Level
from depthsight.node.settings import Parameters
from depthsight.ros.placement import Placement, optical_frame
from depthsight.ros.transforms import TransformTree, frame_name
from depthsight.scene import Floor, Scene

_WORLDS = ("map", "odom", "world")  # REP 105's, the one that drifts least first
_BASES = ("base_footprint", "base_link")
_GROUNDED = "/base"  # among the links; no frame of tf2 has such a name
_SLACK_NS = 10_000_000  # a transform may be so much older than the image
_LATE_NS = 500_000_000  # one that is further behind is not waited for
_LOST_NS = 2 * 10**9
_LEVEL = math.cos(math.radians(2))  # the grid takes up as much tilt
_HIGHEST_BASE = 0.5  # metres above odom's zero or the floor; a higher one flies or is carried
_LEAST_MOUNT = 0.05  # metres; a lower camera's base was never measured, and is the camera itself
_SIGHTINGS = 9  # of the floor, which tell how high base_link rides


class Whereabouts:
    """Threads may share it.

    Attributes:
        world: the map's frame, once it is known. One that was not given only ever gets better.
    """

    def __init__(self, parameters: Parameters, world: str | None, health: Health) -> None:
        self.tree, self._health = TransformTree(), health
        self.world = frame_name(world) if world else None
        self._world_is_given, self._mount = bool(world), parameters.mount
        self._body_frames = frames_of(parameters.robot.body)
        self._placement = Placement(self.tree, "")
        self._odom: str | None = None
        self._base: str | None = None
        self._clearances: list[float] = []
        self._news = threading.Condition()

    def hear(self, message: Any, static: bool) -> None:
        """Take a `TFMessage`."""
        self.tree.add_message(message, static)
        with self._news:
            self._news.notify_all()

    def follow(self, frame_id: str) -> None:
        """Find the robot's frames among those that are joined to the camera's."""
        if frame_name(frame_id) != self._placement.frame_id:
            self._placement, self._clearances = Placement(self.tree, frame_id), []
        joined = self.tree.connected(frame_id)[1:]
        self._odom = _first_of(("odom",), joined) or self._odom
        self._base = _first_of(_BASES, joined)
        if not self._world_is_given:
            self.world = _first_of(_WORLDS, [*filter(None, [self.world]), *joined])

    def report(self, stamp_ns: int) -> None:
        """Say what TF gives and what it lacks, at the newest image's stamp."""
        camera, world = self._camera, self.world
        try:
            self._placement.pose(camera, stamp_ns)
        except InputError as error:
            self._health.report("transforms", Level.WARN, str(error))
            return
        level = Level.WARN
        if world is None:
            said = f"TF does not join {camera!r} to map or odom: no poses, and no map."
        elif not self._is_alive(world, stamp_ns):
            said = f"TF from {camera!r} to {world!r} is missing at the images' stamps: no poses."
        elif lost := [x for x in self._body_frames if not self._is_alive(x, stamp_ns)]:
            said = f"TF from {camera!r} to {lost[0]!r} is missing: the robot's body is an obstacle."
        else:
            level, said = Level.OK, f"Poses of {camera!r} in {world!r}."
        self._health.report("transforms", level, said)

    @property
    def local(self) -> str | None:
        """The frame to track in: odom, which unlike map never jumps."""
        return self._odom or self.world

    def placed(self, frame: Frame, world: str | None, patience: float) -> Frame:
        """The frame with its pose in `world`, its links and up. It shares the pictures.

        TF may take `patience` seconds to reach the frame's stamp. The base is among the links
        only while it stands level on the floor.
        """
        stamp_ns = frame.stamp_ns or 0
        pose = None if world is None else self._exactly(world, stamp_ns, patience)
        found = {x: self.tree.lookup(x, self._camera, stamp_ns) for x in self._body_frames}
        links = {name: link for name, link in found.items() if link is not None}
        if (base := self._grounded(stamp_ns)) is not None:
            links[_GROUNDED] = base
        frame = copy(frame)
        vars(frame).update(pose=pose, world=world, links=links, up=self._placement.up(stamp_ns))
        return frame

    def roughly(self, frame: Frame) -> Array | None:
        """local_from_camera at the frame's stamp or, if odometry is late, as last stated."""
        if frame.pose is not None or self.local is None:
            return frame.pose
        pose = self.tree.lookup(self.local, self._camera, frame.stamp_ns)
        return self.tree.lookup(self.local, self._camera) if pose is None else pose

    def camera_height(self, frame: Frame) -> float | None:
        """The user's, or TF's. base_footprint lies on the floor; base_link rides above it."""
        if self._mount.camera_height or (base := frame.links.get(_GROUNDED)) is None:
            return self._mount.camera_height
        if (self._base or "").endswith("footprint"):
            return round(float(base[2, 3]), 3)
        is_known = len(self._clearances) == _SIGHTINGS
        return round(float(base[2, 3]) + median(self._clearances), 3) if is_known else None

    def floor_of(self, scene: Scene) -> Floor:
        """The scene's floor or, if it has none, base_link's level. Give it the scenes in order."""
        floor, base = scene.floor, scene.frame.links.get(_GROUNDED)
        if base is None:
            return floor
        if floor.source is None:
            return Floor(False, self.camera_height(scene.frame) or float(base[2, 3]), base[2, :3])
        if floor.seen and floor.camera_height and len(self._clearances) < _SIGHTINGS:
            clearance = floor.camera_height - float(base[2, 3])
            if -_LEAST_MOUNT < clearance < _HIGHEST_BASE:
                self._clearances.append(clearance)
        return floor

    def carried(self, earlier: Scene, frame: Frame) -> Floor | None:
        """An earlier scene's floor as `frame` has it; None if the way between them is not known."""
        floor, before = earlier.floor, earlier.frame
        if floor.up is None or floor.camera_height is None:
            return None
        ways = [(before.pose, frame.pose)] if before.world == frame.world else []
        ways.append((before.links.get(_GROUNDED), frame.links.get(_GROUNDED)))
        for old, new in ways:
            if old is not None and new is not None:
                motion = np.linalg.inv(old) @ new
                height = floor.camera_height + float(floor.up @ motion[:3, 3])
                return Floor(False, height, floor.up @ motion[:3, :3], carried=True)
        return floor if self._mount.camera_height and self._mount.up is not None else None

    @property
    def _camera(self) -> str:
        return optical_frame(self.tree, self._placement.frame_id)

    def _exactly(self, name: str, stamp_ns: int, patience: float) -> Array | None:
        def lag() -> float:
            return stamp_ns - self.tree.known_until(name, self._camera)

        with self._news:
            self._news.wait_for(lambda: not 0 < lag() < _LATE_NS, patience)
        try:
            return self._placement.pose(name, stamp_ns) if lag() <= _SLACK_NS else None
        except InputError:  # which `report` says
            return None

    def _is_alive(self, name: str, stamp_ns: int) -> bool:
        until = int(min(stamp_ns, self.tree.known_until(name, self._camera)))
        is_known = self.tree.lookup(name, self._camera, until) is not None
        return is_known and stamp_ns - until < _LOST_NS

    def _grounded(self, stamp_ns: int) -> Array | None:
        base, local = self._base, self.local
        link = None if base is None else self._exactly(base, stamp_ns, 0)
        if base is None or link is None or link[2, 3] < _LEAST_MOUNT:
            return None
        stance = None if local is None else self.tree.lookup(local, base)
        stands = stance is None or (stance[2, 2] > _LEVEL and abs(stance[2, 3]) < _HIGHEST_BASE)
        return link if stands else None


def is_grounded(frame: Frame) -> bool:
    """Whether a placed frame's camera rides on a base that stands level on the floor."""
    return _GROUNDED in frame.links


def _first_of(names: tuple[str, ...], frames: list[str]) -> str | None:
    """A frame may have its robot's name before it."""
    return next((x for name in names for x in frames if x.rpartition("/")[2] == name), None)
