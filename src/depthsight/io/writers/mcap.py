"""A run's results as one ROS 2 MCAP file, for RViz and Foxglove."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from depthsight.errors import needs_extra
from depthsight.files import PARTIAL, writing
from depthsight.frame import WORLD, Array
from depthsight.geometry.region import Region
from depthsight.io.writers.record import FrameRecord
from depthsight.ros.cdr import serialised, type_store
from depthsight.ros.messages import FLOOR_FRAME, Messages
from depthsight.ros.obstacles import Clearing, Robot
from depthsight.ros.outputs import OBSTACLE_TOPICS, SCENE_TOPICS, Outputs
from depthsight.ros.poses import camera_from_floor
from depthsight.scene import Scene

_PERIOD_NS = 100_000_000  # between frames that have no clock
_CAMERA_FRAME = "camera_optical_frame"
_POSED_FRAME = "depthsight_camera"  # a recording's own camera frame has a parent already
_ZSTD_LEVEL = -1  # as small as 1 makes a cloud, and a tenth quicker


@contextmanager
def open_mcap(
    path: Path,
    colours: Array,
    *,
    tight: bool = False,
    instances: bool = False,
    ignore: Sequence[Region] = (),
) -> Iterator[Callable[[Scene, FrameRecord], None]]:
    """Yield a function of a scene and its record. `path` appears at the end, whole.

    `tight` draws the boxes that are turned freely, `instances` adds the id pictures, and `ignore`
    is left out of the obstacles.
    """
    with needs_extra("sensors", "--mcap"):
        import zstandard
        from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as hidden:
        folder = Path(hidden, "run")
        writer: Any = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer, ThreadPoolExecutor(1, "depthsight-mcap") as pool:
            writer.storage.compressor = partial(zstandard.compress, level=_ZSTD_LEVEL)
            outputs = Outputs(colours, Robot(body=tuple(ignore)), tight)
            recorder = _Recorder(writer, pool, outputs, instances)
            yield recorder.write
            recorder.wait()
        if recorder.frames:
            os.replace(folder / f"{folder.name}.mcap", path)


class _Recorder:
    """One frame is compressed and stored on `pool` while the messages of the next are built."""

    def __init__(
        self, writer: Any, pool: ThreadPoolExecutor, outputs: Outputs, instances: bool
    ) -> None:
        self.writer, self.pool, self.outputs = writer, pool, outputs
        self.topics = {*SCENE_TOPICS, *OBSTACLE_TOPICS} - {"ids", "instances"}
        self.topics |= {"instances"} if instances else set()
        self.clearing = Clearing()
        self.connections: dict[str, Any] = {}
        self.storing: Future[None] | None = None
        self.frames = 0

    def write(self, scene: Scene, record: FrameRecord) -> None:
        stamp_ns = scene.frame.stamp_ns
        stamp_ns = self.frames * _PERIOD_NS if stamp_ns is None else stamp_ns
        if "instances" in self.topics and any(thing.id is not None for thing in scene.objects):
            self.topics.add("ids")
        messages = list(self._messages(stamp_ns, scene, record))
        self.wait()
        self.storing = self.pool.submit(self._store, stamp_ns, messages)
        self.frames += 1

    def wait(self) -> None:
        if self.storing is not None:
            self.storing.result()

    def _store(self, stamp_ns: int, messages: list[tuple[str, Any]]) -> None:
        for topic, message in messages:
            if topic not in self.connections:
                kind, store = message.__msgtype__, type_store()
                self.connections[topic] = self.writer.add_connection(topic, kind, typestore=store)
            self.writer.write(self.connections[topic], stamp_ns, serialised(message))

    def _messages(
        self, stamp_ns: int, scene: Scene, record: FrameRecord
    ) -> Iterator[tuple[str, Any]]:
        frame, outputs, topics = scene.frame, self.outputs, self.topics
        frame_id = frame.frame_id or _CAMERA_FRAME
        if frame.frame_id and (frame.pose is not None or frame.world):
            frame_id = _POSED_FRAME
        if frame.pose is not None:
            yield "/tf", Messages(stamp_ns, frame.world or WORLD).transform(frame.pose, frame_id)
        build = Messages(stamp_ns, frame_id)
        if (floor := camera_from_floor(scene.floor)) is not None:
            yield "/tf", build.transform(floor, FLOOR_FRAME)
        for topic, message in (
            *outputs.of_obstacles(build, scene, topics, self.clearing, frame.pose),
            *outputs.of_scene(build, scene, topics, lambda: record),
        ):
            yield f"/depthsight/{topic}", message
