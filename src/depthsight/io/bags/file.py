"""The topics and messages of a ROS 1 or ROS 2 recording, read without ROS."""

import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from depthsight.errors import InputError, needs_extra
from depthsight.io.limits import decoding

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, TF = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"
_TF_DEFINITION = "geometry_msgs/TransformStamped[] transforms"
_REMEDY = (
    "If the recording was cut off, mend a copy with `rosbag reindex`, `ros2 bag reindex` or "
    "`mcap recover`."
)


@dataclass(frozen=True)
class Message:
    """A message that is not decoded yet."""

    kind: str
    data: bytes
    ros1: bool
    logged_ns: int

    @property
    def stamp_ns(self) -> int:
        """The time in its header; 0 if it has none."""
        if len(self.data) < 12:
            return 0
        order = "<" if self.ros1 or self.data[1] else ">"
        seconds, nanoseconds = struct.unpack_from(f"{order}II", self.data, 4)
        return int(seconds * 10**9 + nanoseconds)

    def decode(self, name: str) -> Any:
        """The message. An image gains `depth_units`: metres a unit, or 0 if it does not say."""
        from rosbags.serde import SerdeError

        store = _types(self.ros1)
        deserialize = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
        # The RealSense SDK appends a float to each image, and leaves it out of the definition.
        for tail in (0, 4) if self.ros1 and self.kind == IMAGE else (0,):
            with suppress(SerdeError, KeyError):  # the latter for a type that is not standard
                message = deserialize(self.data[: len(self.data) - tail], self.kind)
                if tail:
                    (message.depth_units,) = struct.unpack("<f", self.data[-tail:])
                return message
        raise InputError(f"{name}: not a whole {self.kind}; the message is damaged.")


@cache
def _types(ros1: bool) -> Any:
    """The standard types. The recording's own are not parsed, so odd ones do no harm."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if TF not in store.types:
        store.register(get_types_from_msg(_TF_DEFINITION, TF))
    return store


def _kind(connection: Any) -> str:
    """A type's name as ROS 2 spells it."""
    parts = str(connection.msgtype).split("/")
    return TF if parts[-1] == "tfMessage" else f"{parts[0]}/msg/{parts[-1]}"


class _UriSafePath(type(Path())):  # type: ignore[misc]
    """rosbags formats a database's path into a URI, where #, ? and % mean something else."""

    def __format__(self, spec: str) -> str:
        return quote(str(self))


class Bag:
    """An open recording. `topics` gives the type of each topic that has messages."""

    def __init__(self, path: Path, reader: Any, ros1: bool) -> None:
        self.path = path
        self._reader = reader
        self._ros1 = ros1
        self.topics: dict[str, str] = {
            x.topic: _kind(x) for x in reader.connections if x.msgcount and isinstance(x.topic, str)
        }

    def messages(self, topic: str) -> Iterator[Message]:
        """A topic's messages, in the order of their arrival. Use one such stream at a time."""
        connections = [x for x in self._reader.connections if x.topic == topic]
        kind = self.topics[topic]
        with closing(self._reader.messages(connections)) as stream:
            while True:
                with _blaming(self.path):
                    record = next(stream, None)
                if record is None:
                    return
                _, logged_ns, data = record
                # SQLite has no fixed types, so a damaged row can hold anything.
                if isinstance(logged_ns, int) and isinstance(data, bytes | memoryview):
                    yield Message(kind, bytes(data), self._ros1, logged_ns)
                else:
                    yield Message(kind, b"", self._ros1, 0)

    def first(self, topic: str) -> Any:
        """A topic's first message."""
        for message in self.decoded(topic, 1):
            return message
        raise InputError(f"{self.path}: {topic} has lost its messages; the recording is damaged.")

    def decoded(self, topic: str, count: int) -> list[Any]:
        """The first messages of a topic."""
        return [x.decode(f"{self.path}: {topic}") for x in islice(self.messages(topic), count)]


def _blaming(path: Path) -> AbstractContextManager[None]:
    """For calls into rosbags alone, which raises errors of every kind on a damaged file."""
    return decoding(path, "a recording", Exception, remedy=_REMEDY)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a `.bag`, `.db3` or `.mcap` file, or the folder of a ROS 2 recording."""
    with needs_extra("sensors", f"{path}: reading a recording"):
        from rosbags import rosbag1, rosbag2

    ros1 = path.suffix.lower() == ".bag" and path.is_file()
    with _blaming(path):
        reader = rosbag1.Reader(path) if ros1 else rosbag2.Reader(_UriSafePath(path))
        reader.open()
    with closing(reader):
        yield Bag(path, reader, ros1)
