"""The live node without ROS or threads: messages go in as bytes, and each step is taken."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np
import painted
from recordings import ALIGNED, COLOUR, OPTICAL, PERIOD, START, Recorder
from rooms import Box, render
from scipy.spatial.transform import Rotation

from depthsight.io.bags.file import Message
from depthsight.node.live import Live
from depthsight.node.settings import Parameters
from depthsight.ros.cdr import serialised

INFO = "/camera/color/camera_info"
HEIGHT, PITCH = 0.8, 25
BOX = Box((0.1, 2.2), (0.5, 0.4, 0.4))


@lru_cache
def view(ahead=0.0, pitch=PITCH, boxes=(BOX,), wall=5):
    """The robot has driven `ahead` metres along the room's y, which is odom's x."""
    moved = [replace(box, centre=(box.centre[0], box.centre[1] - ahead)) for box in boxes]
    return render(moved, HEIGHT, pitch, size=painted.SIZE, walls=(3, wall - ahead)).frame


def tilt(degrees):
    return Rotation.from_euler("y", degrees, degrees=True).as_quat().tolist()


class Clock:
    """Stands in for the module `time`."""

    now = 100.0

    def monotonic(self):
        return self.now

    thread_time = monotonic


class Wire(Recorder):
    """`sent` holds what the node has published on the topics in `subscribers`."""

    def __init__(self, clock, name="/depthsight", **parameters):
        super().__init__(None, None, False)
        self.clock, self.stamp, self.offered, self.subscribed = clock, START, {}, set()
        self.subscribers, self.sent, self.log = {"obstacles", "/tf"}, defaultdict(list), []
        given = Parameters(model="model").with_values(parameters)
        self.live = Live(given, name, self, lambda _, text: self.log.append(text))

    def wanted(self):
        return set(self.subscribers)

    def publish(self, topic, message):
        assert topic.startswith("/") or topic in self.subscribers
        assert serialised(message)
        self.sent[topic].append(message)

    def write(self, topic, message, logged=START, edit=bytes):
        kind = message.__msgtype__
        sent = Message(
            topic, kind, edit(bytes(self.store.serialize_cdr(message, kind))), False, logged
        )
        if topic.startswith("/tf"):
            self.live.hear_transforms(sent, topic == "/tf_static")
            return
        self.offered[topic] = kind
        if topic in self.subscribed:
            self.live.hear_camera(sent)

    def tick(self, seconds=0.25):
        self.clock.now += seconds
        self.subscribed = self.live.tick(self.offered, self.stamp)

    def mount(self, base="base_footprint", height=HEIGHT):
        self.link(base, "camera_link", (0, 0, height), tilt(PITCH))
        self.link("camera_link", "colour", (0, 0, 0), OPTICAL)

    def odometry(self, ahead=0.0, base="base_footprint", parent="odom"):
        self.link(parent, base, (ahead, 0, 0), topic="/tf", stamp=self.stamp)

    def pictures(self, frame=None, colour=COLOUR, depth=ALIGNED, info=INFO):
        frame = frame or view()
        if info:
            self.info(info, frame.camera, frame.size, stamp=self.stamp)
        if colour:
            self.image(colour, frame.rgb, "rgb8", self.stamp)
        if depth:
            self.image(depth, painted.millimetres(frame), "16UC1", self.stamp)
        self.stamp += PERIOD

    def connect(self, **topics):
        """Send pictures until the node has had time to choose."""
        for _ in range(5):
            self.pictures(**topics)
            self.tick()
        self.live.intake.shots.take()

    def find_obstacles(self):
        if shot := self.live.intake.shots.take():
            self.live.perception.find_obstacles(shot)

    def segment(self):
        shot = self.live.perception.shots.take()
        self.live.mapper.scenes.put(shot and self.live.perception.segment(shot))

    def step(self, frame=None, **topics):
        """One frame, all the way."""
        self.pictures(frame, **topics)
        self.find_obstacles()
        self.segment()
        self.live.mapper.step()
        self.tick(PERIOD / 10**9)

    def state(self, part):
        """The level and the words of the last diagnostics."""
        statuses = self.sent["/diagnostics"][-1].status
        return next((x.level, x.message) for x in statuses if x.name.endswith(f": {part}"))

    def stamps(self, topic):
        return [x.header.stamp.sec * 10**9 + x.header.stamp.nanosec for x in self.sent[topic]]

    def marks(self, pitch=PITCH):
        """(N, 2) metres ahead and to the left, of the last obstacles."""
        points = self.sent["obstacles"][-1].data.view("<f4").reshape(-1, 3)
        return Rotation.from_quat(tilt(pitch)).apply(Rotation.from_quat(OPTICAL).apply(points))[
            :, :2
        ]

    def is_marked(self, ahead, left, metres=0.1, **options):
        return bool((np.hypot(*(self.marks(**options) - (ahead, left)).T) < metres).any())
