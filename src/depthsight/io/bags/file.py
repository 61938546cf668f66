"""The topics and messages of a ROS 1 or ROS 2 recording, read without ROS."""

import struct
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from depthsight.errors import InputError, needs_extra
from depthsight.frame import MAX_PIXELS
from depthsight.io.limits import decoding

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, TF = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"
_TF_DEFINITION = "geometry_msgs/TransformStamped[] transforms"
_REPAIRS = {
    ".bag": "rosbag reindex FILE",
    ".mcap": "mcap recover FILE -o mended.mcap",
    ".db3": 'sqlite3 FILE ".clone mended.db3"',
}
_ZSTD = b"\x28\xb5\x2f\xfd"  # no CDR message starts so
_LARGEST_MESSAGE = 8 * MAX_PIXELS + 10**6  # bytes, of the largest picture in rgba16
_FINEST_SKIP_NS = 10**6
_MOST_SKIPS = 1000


@dataclass(frozen=True)
class Message:
    """A message that is not decoded yet."""

    topic: str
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

    @property
    def time_ns(self) -> int:
        """The time in its header, or else that of its arrival."""
        return self.stamp_ns or self.logged_ns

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


@dataclass(frozen=True)
class Loss:
    """Of the `expected` messages that a recording counts for a topic, `missing` cannot be read."""

    missing: int
    expected: int
    cause: str | None


class Bag:
    """An open recording.

    Attributes:
        topics: the type of each topic that has messages.
        losses: of the topics that have been read to their end, those that are not whole.
    """

    def __init__(self, path: Path, reader: Any, ros1: bool) -> None:
        self.path = path
        self._reader = reader
        self._ros1 = ros1
        self.topics: dict[str, str] = {
            x.topic: _kind(x) for x in reader.connections if x.msgcount and isinstance(x.topic, str)
        }
        self.losses: dict[str, Loss] = {}

    @contextmanager
    def twin(self) -> Iterator["Bag"]:
        """A second reader, so that one stream may lag another by any time and nothing piles up."""
        with open_bag(self.path) as twin:
            twin.losses = self.losses
            yield twin

    def messages(self, *topics: str) -> Generator[Message, None, None]:
        """The topics' messages, in the order of their arrival. Use one such stream at a time.

        Damaged stretches are stepped over, and noted in `losses`.
        """
        connections = [x for x in self._reader.connections if x.topic in topics]
        read: Counter[str] = Counter()
        start, cause = None, None
        for _ in range(_MOST_SKIPS if connections else 0):
            try:
                for message in self._from(connections, start):
                    read[message.topic] += 1
                    start = max(start or 0, message.logged_ns)
                    yield message
                break
            except InputError as error:
                cause = " ".join(str(error.__cause__ or error).split())[:120].rstrip(".")
                if (start := self._next_readable(connections, (start or 0) + 1)) is None:
                    break
        for topic in topics:
            counts = (x.msgcount for x in connections if x.topic == topic)
            expected = sum(count for count in counts if isinstance(count, int))
            if read[topic] < expected:
                self.losses[topic] = Loss(expected - read[topic], expected, cause)

    def _from(self, connections: list[Any], start_ns: int | None) -> Iterator[Message]:
        with closing(self._reader.messages(connections, start_ns)) as stream:
            while True:
                with _blaming(self.path):
                    record = next(stream, None)
                if record is None:
                    return
                connection, logged_ns, data = record
                # SQLite has no fixed types, so a damaged row can hold anything.
                if isinstance(logged_ns, int) and isinstance(data, bytes | memoryview):
                    topic, kind = connection.topic, _kind(connection)
                    yield Message(topic, kind, _inflated(data), self._ros1, logged_ns)

    def _next_readable(self, connections: list[Any], start_ns: int) -> int | None:
        """The time from which reading works again, found by doubling a step and halving it."""

        def works(time_ns: int) -> bool:
            with suppress(InputError):
                list(islice(self._from(connections, time_ns), 1))
                return True
            return False

        bad, step = max(start_ns, self._reader.start_time) - 1, _FINEST_SKIP_NS
        while not works(good := bad + step):
            if good > self._reader.end_time:
                return None
            bad, step = good, 2 * step
        while good - bad > _FINEST_SKIP_NS:
            middle = (bad + good) // 2
            bad, good = (bad, middle) if works(middle) else (middle, good)
        return good

    def first(self, topic: str) -> Any:
        """A topic's first message."""
        for message in self.messages(topic):
            return message.decode(f"{self.path}: {topic}")
        raise InputError(f"{self.path}: {topic} has lost its messages; the recording is damaged.")


def _inflated(data: bytes | memoryview) -> bytes:
    """Only a recording's folder says that each message is compressed; its file does not."""
    if data[: len(_ZSTD)] != _ZSTD:
        return bytes(data)
    with needs_extra("sensors", "A recording of compressed messages"):
        import zstandard

    with suppress(zstandard.ZstdError):
        if zstandard.frame_content_size(data) <= _LARGEST_MESSAGE:
            return zstandard.ZstdDecompressor().decompress(data, _LARGEST_MESSAGE)
    return b""  # which fails alone when it is decoded


def _blaming(path: Path) -> AbstractContextManager[None]:
    """For calls into rosbags alone, which raises errors of every kind on a damaged file."""
    repair = _REPAIRS.get(path.suffix.lower())
    advice = f"mend a copy with `{repair}`" if repair else "give the .mcap or .db3 files in it"
    remedy = f"Copy it again; or, if it was cut off or damaged when it was written, {advice}."
    return decoding(path, "a recording", Exception, remedy=remedy)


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
