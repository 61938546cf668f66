"""The node's map: it grows, is published and is saved on a thread of its own."""

import time
from collections.abc import Callable
from datetime import datetime
from itertools import count
from pathlib import Path
from queue import SimpleQueue

from depthsight.errors import DepthsightError, InputError
from depthsight.mapping.map import Map
from depthsight.node.health import Health, Level
from depthsight.node.newest import Newest
from depthsight.node.outlet import MAP, Outlet
from depthsight.node.settings import Parameters
from depthsight.ros.messages import Messages
from depthsight.ros.obstacles import known_parts
from depthsight.scene import Scene

PERIOD = 0.25
"""Seconds between the frames of the map. More would add little at a robot's speed."""

_GRID_PERIOD = 1.0  # seconds
_GRID_SHARE = 0.1  # of a core, at most, since a large map's grid takes long
_DEFAULT_FOLDER = "maps"

Reply = Callable[[bool, str], None]
"""Takes whether the map was saved, and its folder or the reason why not."""


class Mapper:
    """Only `scenes` and `requests` may be used beside `step`."""

    def __init__(self, parameters: Parameters, outlet: Outlet, health: Health) -> None:
        self._parameters, self._outlet, self._health = parameters, outlet, health
        self._body = parameters.robot.body
        extend = parameters.extend and Path(parameters.extend).expanduser()
        self.room = Map.open(extend, ignore=self._body) if extend else Map(ignore=self._body)
        self.scenes: Newest[Scene] = Newest()
        self.requests: SimpleQueue[Reply] = SimpleQueue()
        self._stamp_ns = 0
        self._is_published = self._is_saved = False
        self._next_grid = 0.0
        if parameters.mapping:
            health.report("map", Level.OK, "Waiting for frames with poses.")

    def step(self) -> None:
        """Do what has come up since the last step."""
        if (scene := self.scenes.take()) is not None:
            self._add(scene)
        while not self.requests.empty():
            self.requests.get()(*self._save())
        is_due = not self._is_published and time.monotonic() >= self._next_grid
        if is_due and self.room.frames and MAP in self._outlet.wanted():
            self._publish()

    def close(self) -> None:
        """Save what is new, if the user has named a folder for it. Raises if that fails."""
        if self._parameters.out and self.room.frames and not self._is_saved:
            is_saved, said = self._save()
            if not is_saved:
                raise DepthsightError(said)

    def _add(self, scene: Scene) -> None:
        frame = scene.frame
        if frame.pose is None or known_parts(self._body, scene) != self._body:
            return
        if self.room.frames and self.room.world != frame.world and not self._parameters.extend:
            self.room = Map(ignore=self._body)  # localisation has started, after the odometry
        try:
            self.room.add(scene)
        except InputError as error:
            self._health.report("map", Level.ERROR, str(error))
            return
        self._stamp_ns = frame.stamp_ns or 0
        self._is_published = self._is_saved = False
        self._health.count("map", "frames")
        self._health.report("map", Level.OK, f"Mapping in {frame.world!r}.")

    def _publish(self) -> None:
        started, room, given = time.thread_time(), self.room, self._parameters
        try:
            grid = room.grid(robot_height=given.robot_height, step_height=given.step_height)
        except InputError as error:
            self._health.report("grid", Level.ERROR, str(error))
        else:
            self._health.report("grid", Level.OK, "The map's grid is published.")
            build = Messages(self._stamp_ns, room.world or given.world or "map")
            self._outlet.publish(MAP, build.occupancy_grid(grid, room.grid_from_world.T))
        rest = max(_GRID_PERIOD, (time.thread_time() - started) / _GRID_SHARE)
        self._is_published, self._next_grid = True, time.monotonic() + rest

    def _save(self) -> tuple[bool, str]:
        given, folder = self._parameters, None
        if not self.room.frames:
            cause = "no frame has had a pose yet" if given.mapping else "mapping is off"
            return False, f"There is no map to save: {cause}."
        try:
            folder = _new_folder(Path(given.out or _DEFAULT_FOLDER).expanduser().resolve())
            self.room.save(folder, robot_height=given.robot_height, step_height=given.step_height)
        except (InputError, OSError) as error:
            if folder is not None and not any(folder.iterdir()):
                folder.rmdir()
            self._health.report("saving", Level.ERROR, said := f"The map was not saved: {error}")
            return False, said
        self._is_saved = True
        self._health.report("saving", Level.OK, f"Saved the map in {folder}.")
        return True, str(folder)


def _new_folder(parent: Path) -> Path:
    """Each save gets its own, so that a map that went wrong never replaces a good one."""
    parent.mkdir(parents=True, exist_ok=True)
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
    for number in count(1):
        folder = parent / (name if number == 1 else f"{name}_{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder
