"""From a live camera's messages to its newest frame."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from depthsight.errors import InputError
from depthsight.frame import Frame
from depthsight.io.bags.file import CAMERA_INFO, Message
from depthsight.io.bags.frames import RecordedFrame
from depthsight.io.bags.rig import RecordedRigs
from depthsight.io.bags.topics import choose_streams, image_topic_of
from depthsight.io.calibration import load_calibration
from depthsight.io.pictures.depth import DepthEncoding
from depthsight.node.health import Health, Level
from depthsight.node.heard import SOURCE, Heard, HeardTransforms
from depthsight.node.newest import Newest
from depthsight.node.pairing import JUMP_NS, LivePairs
from depthsight.node.search import Search, without_results
from depthsight.node.settings import Parameters
from depthsight.ros.camera_info import CameraInfo
from depthsight.ros.placement import optical_frame
from depthsight.ros.transforms import TransformTree

_TOGETHER_NS = 10_000_000  # stamps that make a pair before the rate is known


@dataclass(eq=False)
class Shot:
    """Colour and depth that belong together. They are decoded only if somebody needs them.

    Attributes:
        arrived: seconds on the monotonic clock.
        epoch: how often the clock had been set back.
    """

    colour: Message
    depth: Message
    arrived: float
    epoch: int
    frame: Frame | None = None

    @property
    def stamp_ns(self) -> int:
        """That of the colour."""
        return self.colour.time_ns


class Intake:
    """Finds the camera and follows it. `read` may be called beside the other methods.

    Attributes:
        shots: the newest that has not been taken.
        last: the newest of all.
        frame_id: of the colour images, once they are calibrated.
    """

    def __init__(
        self,
        parameters: Parameters,
        namespace: str,
        tree: TransformTree,
        health: Health,
        on_jump: Callable[[], None],
    ) -> None:
        self._timeout, self._tree, self._health = parameters.timeout, tree, health
        self._on_jump = on_jump
        self._given = load_calibration(parameters.camera or None)
        self._encoding = DepthEncoding.parse(parameters.depth_unit or None, None)
        self._search = Search(namespace, (parameters.color_topic, parameters.depth_topic))
        self._pairs: LivePairs | None = None
        self._heard_at: dict[str, float] = {}
        self._infos: dict[str, Message] = {}
        self._rigs: RecordedRigs | None = None
        self._fault: str | None = None
        self._lock = threading.RLock()
        self.shots: Newest[Shot] = Newest()
        self.last: Shot | None = None
        self.frame_id: str | None = None
        self.epoch = 0

    def is_running(self, now: float) -> bool:
        """Whether new pairs of images come."""
        return self.last is not None and now - self.last.arrived < self._timeout

    def topics(self, offered: Mapping[str, str], now: float) -> set[str]:
        """Those to subscribe to, of the topics that have a publisher. It also reports the state."""
        offered = without_results(offered)
        wanted = set() if self.is_running(now) else self._look_around(offered, now)
        if self._pairs is None:
            return wanted
        infos = {topic for topic, kind in offered.items() if kind == CAMERA_INFO}
        if self.last and self.is_running(now):
            self._search.restart()
            if used := self._report_running(self.last):
                beside = {image_topic_of(x).rpartition("/")[0] for x in self._pairs.topics}
                infos = {x for x in infos if x in used or x.rpartition("/")[0] in beside}
        return wanted | infos | set(self._pairs.topics)

    def hear(self, message: Message, now: float) -> None:
        """Take a message of `topics`."""
        if message.kind == CAMERA_INFO:
            self._hear_info(message)
            return
        self._search.hear(message, now)
        if self._pairs is None or message.topic not in self._pairs.topics:
            return
        self._heard_at[message.topic] = now
        if (pair := self._pairs.add(message)) is None:
            return
        if self.last and self.last.epoch == self.epoch:
            if pair[0].time_ns < self.last.stamp_ns - JUMP_NS:
                self._on_jump()
            elif pair[0].time_ns <= self.last.stamp_ns:
                return
        self.last = Shot(*pair, now, self.epoch)
        self._health.count("camera", "frames")
        self.shots.put(self.last)

    def reconsider(self) -> None:
        """Put the two cameras together anew, since something about them may have changed."""
        with self._lock:
            self._rigs = None

    def read(self, shot: Shot) -> Frame | None:
        """None if it cannot be used, which the camera's state then explains."""
        if shot.frame is None:
            try:
                shot.frame, self._fault = self._recorded(shot).read(), None
            except InputError as error:
                self._fault = str(error)
                self.reconsider()
        return shot.frame

    def _recorded(self, shot: Shot) -> RecordedFrame:
        with self._lock:
            if self._rigs is None:
                heard = Heard([shot.colour, shot.depth, *self._infos.values()])
                colour, depth = choose_streams(heard, shot.colour.topic, shot.depth.topic)
                transforms = HeardTransforms(self._tree)
                self._rigs = RecordedRigs(heard, transforms, colour, depth, self._given)
                self.frame_id = colour.frame_id
            cameras = self._rigs.at(shot.stamp_ns)
        if cameras.rig.colour is None:
            raise InputError(
                f"Waiting for a calibrated camera_info beside {shot.colour.topic}. If the driver "
                "has none, give the parameter camera."
            )
        frame_id = optical_frame(self._tree, self.frame_id or "") or None
        images = shot.colour, shot.depth
        name = shot.colour.topic
        return RecordedFrame(name, SOURCE, cameras, self._encoding, None, *images, frame_id, None)

    def _hear_info(self, message: Message) -> None:
        with self._lock:
            before, self._infos[message.topic] = self._infos.get(message.topic), message
            is_same = before is not None and before.data[12:] == message.data[12:]  # but the stamp
            if not is_same and (before is None or _calibration(before) != _calibration(message)):
                self._rigs = None

    def _report_running(self, shot: Shot) -> list[str]:
        """Return the camera_info topics that it uses; none while it is not calibrated."""
        if self._rigs is None or self._fault:
            self.read(shot)
        if self._fault:
            self._health.report("camera", Level.ERROR, self._fault)
            return []
        chosen = f"Colour from {shot.colour.topic}, depth from {shot.depth.topic}."
        self._health.report("camera", Level.OK, chosen)
        rigs = self._rigs
        return rigs.cameras.topics if rigs else []

    def _look_around(self, offered: Mapping[str, str], now: float) -> set[str]:
        wanted = self._search.topics(offered, now)
        try:
            colour, depth = self._search.choose(now)
        except InputError as error:
            self._health.report("camera", Level.ERROR, self._why_stopped(now) or str(error))
            return wanted
        if self._pairs and all(topic in offered for topic in self._pairs.topics):
            self._health.report("camera", Level.ERROR, self._why_stopped(now) or "")
            return wanted  # no other stream hides the failure of one that is still on offer
        self._pairs = LivePairs(colour.topic, depth.topic)
        self._heard_at = {topic: self._search.heard_at[topic] for topic in self._pairs.topics}
        self.reconsider()
        older, newer = sorted((colour, depth), key=lambda message: message.time_ns)
        is_pair = newer.time_ns - older.time_ns < _TOGETHER_NS
        for message in (older, newer) if is_pair else (newer,):
            self.hear(message, self._heard_at[message.topic])
        return wanted

    def _why_stopped(self, now: float) -> str | None:
        if self._pairs is None:
            return None
        if silent := [x for x, at in self._heard_at.items() if now - at >= self._timeout]:
            return f"The camera has stopped: no images come on {' and '.join(silent)}."
        return f"The stamps on {' and '.join(self._pairs.topics)} stand still or do not match."


def _calibration(message: Message) -> tuple[str, str] | None:
    with suppress(InputError):
        decoded = message.decode(message.topic)
        return decoded.header.frame_id, CameraInfo(message.topic, decoded).numbers
    return None
