"""The whole node but for ROS: messages come in as bytes, and go out through an `Outlet`."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Camera, Frame
from depthsight.io.bags.file import Message
from depthsight.model.loading import load
from depthsight.model.model import Model
from depthsight.naming.gallery import Gallery
from depthsight.naming.vocabulary import Vocabulary
from depthsight.naming.voting import NameVotes
from depthsight.node import mapper
from depthsight.node.health import Health, Level
from depthsight.node.intake import Intake
from depthsight.node.outlet import DIAGNOSTICS, Outlet
from depthsight.node.pairing import JUMP_NS
from depthsight.node.perception import Perception
from depthsight.node.settings import Parameters
from depthsight.node.whereabouts import Whereabouts
from depthsight.ros.messages import Messages

_GLANCE = 0.1  # seconds after which a waiting thread looks whether it is to stop
_DIAGNOSTICS_PERIOD = 1.0  # seconds, as REP 107 has it
_JUMP_NOTICE = 5.0  # seconds for which the diagnostics tell of a clock that was set back


class Live:
    """One thread gives it messages and ticks; `start` runs the rest on threads of their own.

    Args:
        name: the node's, with its namespace, such as /robot/depthsight.
    """

    def __init__(
        self, parameters: Parameters, name: str, outlet: Outlet, log: Callable[[Level, str], None]
    ) -> None:
        self._name, self._outlet = name.lstrip("/"), outlet
        self.health = health = Health(log)
        self.mapper = mapper.Mapper(parameters, outlet, health)
        self.whereabouts = Whereabouts(
            parameters, parameters.world or self.mapper.room.world, health
        )
        tree, namespace = self.whereabouts.tree, name.rpartition("/")[0]
        self.intake = Intake(parameters, namespace, tree, health, self._set_back)
        self._is_mapping, self._names = parameters.mapping, _names(parameters)
        parts = _model(parameters), self._names, self.intake, self.whereabouts, outlet, health
        self.perception = Perception(parameters, *parts, f"{self._name}_floor")
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(3, "depthsight")
        self._threads: list[Future[None]] = []
        self._clock_ns = 0
        self._joined: list[str] = []
        self._set_back_at = self._diagnosed_at = -np.inf

    def start(self) -> None:
        """Start the threads of the obstacles, the model and the map."""
        loops = self._find_obstacles, self._segment, self._map
        self._threads = [self._pool.submit(loop) for loop in loops]

    def close(self) -> None:
        """End the threads, and save the map if that was asked for."""
        self._stop.set()
        self._pool.shutdown()
        if self._names is not None:
            self._names.close()
        self.mapper.close()

    def hear_camera(self, message: Message) -> None:
        """Take a message of a topic that `tick` has asked for."""
        self.intake.hear(message, time.monotonic())

    def hear_transforms(self, message: Message, static: bool) -> None:
        """Take a message of /tf or /tf_static. A damaged one leaves a gap, as a lost one does."""
        with suppress(InputError):
            self.whereabouts.hear(message.decode(message.topic), static)
        if static:
            self.intake.reconsider()

    def tick(self, offered: Mapping[str, str], clock_ns: int) -> set[str]:
        """Call it a few times a second. Returns the camera's topics to subscribe to.

        Args:
            offered: the type of each topic that has a publisher.
            clock_ns: ROS's time.
        """
        for thread in self._threads:
            if thread.done():
                thread.result()  # raises what has ended it
        now, intake = time.monotonic(), self.intake
        if clock_ns < self._clock_ns - JUMP_NS:
            self._set_back()
        self._clock_ns = clock_ns
        if now - self._set_back_at > _JUMP_NOTICE:
            self.health.report("clock", Level.OK, "It has not been set back lately.")
        topics = intake.topics(offered, now)
        if intake.last and intake.frame_id is not None and intake.is_running(now):
            self.whereabouts.follow(intake.frame_id)
            self.whereabouts.report(intake.last.stamp_ns)
            if (joined := self.whereabouts.tree.connected(intake.frame_id)) != self._joined:
                self._joined = joined
                intake.reconsider()  # /tf may be what joins the colour to the depth
        if self.health.has_changed or now - self._diagnosed_at >= _DIAGNOSTICS_PERIOD:
            build, self._diagnosed_at = Messages(clock_ns, ""), now
            message = self.health.diagnostics(build, self._name, intake.frame_id or "")
            self._outlet.publish(DIAGNOSTICS, message)
        return topics

    def _set_back(self) -> None:
        self.intake.epoch += 1
        self.whereabouts.tree.forget_motion()
        self._set_back_at = time.monotonic()
        self.health.report("clock", Level.WARN, "It jumped back; tracking starts anew.")

    def _find_obstacles(self) -> None:
        while not self._stop.is_set():
            if (shot := self.intake.shots.take(_GLANCE)) is not None:
                self.perception.find_obstacles(shot)

    def _segment(self) -> None:
        """Where only the floor and the map need the model, a few frames a second do."""
        while not self._stop.is_set():
            if (shot := self.perception.shots.take(_GLANCE)) is None:
                continue
            due = time.monotonic() + mapper.PERIOD
            if (scene := self.perception.segment(shot)) is not None and self._is_mapping:
                self.mapper.scenes.put(scene)
            if not self.perception.is_in_demand():
                self._stop.wait(due - time.monotonic())

    def _map(self) -> None:
        while not self._stop.wait(mapper.PERIOD):
            self.mapper.step()
        self.mapper.step()


def _model(given: Parameters) -> Model:
    """It has run at 4:3 and 16:9, so that the first frame does not wait for the compiler."""
    model = load(
        given.model,
        classes=given.classes or None,
        device=given.device,
        threads=given.threads or None,
        backbone=given.backbone or None,
    )
    for shape in (480, 640), (360, 640):
        blank = Frame(np.zeros((*shape, 3), np.uint8), np.ones(shape), Camera.usual(shape[::-1]))
        _ = model.segment(blank).objects
    return model


def _names(given: Parameters) -> NameVotes | None:
    if not given.gallery and not given.names:
        return None
    threads, backbone = given.threads or None, given.backbone or None
    gallery = vocabulary = None
    if given.gallery:
        gallery = Gallery(given.gallery, create=False, threads=threads, backbone=backbone)
    if given.names:
        vocabulary = Vocabulary(given.names, threads=threads, backbone=backbone)
    return NameVotes(gallery, vocabulary, background=True)
