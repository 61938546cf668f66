"""A run's results as one ROS 2 MCAP file, for RViz and Foxglove."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from depthsight.errors import needs_extra
from depthsight.files import PARTIAL, writing
from depthsight.frame import Array
from depthsight.io.writers.ply import labelled_points
from depthsight.io.writers.record import FrameRecord
from depthsight.ros.messages import FLOOR_FRAME, Messages
from depthsight.ros.poses import camera_from_floor
from depthsight.scene import Scene

_MOST_POINTS = 640 * 480
_PERIOD_NS = 100_000_000  # between frames that have no clock
_CAMERA_FRAME = "camera_optical_frame"


@contextmanager
def open_mcap(
    path: Path, colours: Array, *, tight: bool = False, instances: bool = False
) -> Iterator[Callable[[Scene, FrameRecord], None]]:
    """Yield a function of a scene and its record. `path` appears at the end, whole.

    `tight` draws the boxes that are turned freely, and `instances` adds the id picture.
    """
    with needs_extra("sensors", "--mcap"):
        from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as hidden:
        folder = Path(hidden, "run")
        writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            recorder = _Recorder(writer, colours, tight, instances)
            yield recorder.write
        if recorder.frames:
            os.replace(folder / f"{folder.name}.mcap", path)


class _Recorder:
    def __init__(self, writer: Any, colours: Array, tight: bool, instances: bool) -> None:
        from rosbags.typesys import Stores, get_typestore

        self.writer, self.colours = writer, colours
        self.tight, self.instances = tight, instances
        self.store = get_typestore(Stores.ROS2_JAZZY)
        self.connections: dict[str, Any] = {}
        self.frames = 0

    def write(self, scene: Scene, record: FrameRecord) -> None:
        frame = scene.frame
        stamp_ns = self.frames * _PERIOD_NS if frame.stamp_ns is None else frame.stamp_ns
        build = Messages(self.store.types, stamp_ns, frame.frame_id or _CAMERA_FRAME)
        for topic, message in self._messages(build, scene, record):
            kind = message.__msgtype__
            if topic not in self.connections:
                connection = self.writer.add_connection(topic, kind, typestore=self.store)
                self.connections[topic] = connection
            data = self.store.serialize_cdr(message, kind)
            self.writer.write(self.connections[topic], stamp_ns, data)
        self.frames += 1

    def _messages(
        self, build: Messages, scene: Scene, record: FrameRecord
    ) -> Iterator[tuple[str, Any]]:
        frame, labels = scene.frame, scene.labels
        if (floor := camera_from_floor(scene.floor)) is not None:
            yield "/tf", build.transform(floor, FLOOR_FRAME)
            yield "/depthsight/floor", build.stamped_pose(floor)
        yield "/depthsight/labels", build.image(labels)
        yield "/depthsight/labels_color", build.image(self.colours.take(labels, 0))
        if self.instances:
            yield "/depthsight/instances", build.image(scene.instances)
        if frame.camera is not None:
            yield "/depthsight/camera_info", build.camera_info(frame.camera, frame.size)
        if frame.camera is not None and frame.depth is not None:
            points = labelled_points(frame, labels, _MOST_POINTS)
            yield "/depthsight/cloud", build.cloud(points, self.colours)
        yield "/depthsight/markers", build.markers(scene, self.colours, self.tight)
        line = {**record, "files": {}, "class_names": scene.class_names}
        yield "/depthsight/scene", build.new("std_msgs/String", json.dumps(line))
