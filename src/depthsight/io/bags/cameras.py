"""The camera that took one stream of a recording."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from depthsight.errors import InputError
from depthsight.frame import Size
from depthsight.io.bags.file import CAMERA_INFO, Bag, Message
from depthsight.io.bags.realsense import sdk_prefix
from depthsight.io.bags.topics import Stream
from depthsight.io.calibration import Intrinsics
from depthsight.ros.camera_info import CameraInfo
from depthsight.ros.transforms import frame_name

_STARTING = 30  # messages; a driver may send zeros until it has loaded its calibration


@dataclass(frozen=True)
class StreamCamera:
    """`intrinsics` are those of the stream's pictures, which are `rectified` or raw."""

    info: CameraInfo
    intrinsics: Intrinsics
    rectified: bool


class RecordedCameras:
    """The calibration of each stream that is asked for: its first, until that changes."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._topics: dict[Stream, str | None] = {}
        self._current: dict[str, CameraInfo | None] = {}
        self._newest: dict[str, CameraInfo | None] = {}
        self._changes: deque[tuple[int, str, CameraInfo]] = deque()

    @property
    def topics(self) -> list[str]:
        """Those that have been asked for, and so are to be followed."""
        return list(self._current)

    def info(self, stream: Stream) -> CameraInfo | None:
        """None if the recording has no calibration for the stream."""
        if stream not in self._topics:
            self._topics[stream] = _topic(self._bag, stream)
        if (topic := self._topics[stream]) is None:
            return None
        if topic not in self._current:
            found = map(self._read, islice(self._bag.messages(topic), _STARTING))
            self._current[topic] = self._newest[topic] = next(filter(None, found), None)
        return self._current[topic]

    def add(self, message: Message) -> None:
        """Take a message of `topics`. One that is damaged or not calibrated changes nothing."""
        with suppress(InputError):
            info, newest = self._read(message), self._newest[message.topic]
            if info and (newest is None or info.numbers != newest.numbers):
                self._newest[message.topic] = info
                self._changes.append((message.time_ns, message.topic, info))

    def advance(self, time_ns: int) -> bool:
        """Go on to a picture's time, and tell whether a calibration has changed."""
        has_changed = False
        while self._changes and self._changes[0][0] <= time_ns:
            _, topic, info = self._changes.popleft()
            self._current[topic], has_changed = info, True
        return has_changed

    def _read(self, message: Message) -> CameraInfo | None:
        name = f"{self._bag.path}: {message.topic}"
        return CameraInfo.of(name, message.decode(name))


def stream_camera(
    info: CameraInfo | None, stream: Stream, other: Size | None = None
) -> StreamCamera | None:
    """Raises if `info` describes neither the stream's pictures nor those of the size `other`."""
    if info is None:
        return None
    rectified = _is_rectified(info, stream)
    try:
        intrinsics = info.intrinsics(rectified)
        intrinsics.fitted(stream.size, other)
    except InputError as error:
        raise InputError(f"{error} --camera replaces a recording's camera_info.") from error
    return StreamCamera(info, intrinsics, rectified)


def _is_rectified(info: CameraInfo, stream: Stream) -> bool:
    if stream.wide:  # a stereo camera's depth can only be that of its rectified pictures
        unsaid = not stream.named_raw and not stream.named_aligned
        return stream.named_rectified or (unsaid and info.rectified_from_raw is not None)
    # RealSense's driver calls a D405's colour image_rect_raw, and leaves its distortion in it.
    misnamed = stream.image_topic.endswith("image_rect_raw") and info.projects_as_raw
    return stream.named_rectified and not misnamed


def _topic(bag: Bag, stream: Stream) -> str | None:
    """The camera_info beside the image topic, or else the one in the same frame."""
    topics = sorted(topic for topic, kind in bag.topics.items() if kind == CAMERA_INFO)
    if sdk := sdk_prefix(stream):
        return next((topic for topic in topics if topic.startswith(f"{sdk}/")), None)
    image = stream.image_topic
    ranked = []
    for topic in topics:
        parent = topic.rpartition("/")[0]
        beside = parent in (image, image.rpartition("/")[0])
        frame_id = frame_name(bag.first(topic).header.frame_id)
        same_frame = frame_id == stream.frame_id
        above = image.startswith(f"{parent}/")
        if (
            beside
            or (same_frame and (frame_id or above or len(topics) == 1))
            or (above and not frame_id)
        ):
            same_role = ("depth" in topic) == ("depth" in image)
            ranked.append(((beside, same_frame, same_role, above * len(parent)), topic))
    return max(ranked)[1] if ranked else None
