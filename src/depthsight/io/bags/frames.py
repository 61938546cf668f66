"""The frames of a ROS 1, ROS 2 or RealSense recording, streamed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from depthsight.errors import InputError
from depthsight.frame import Frame
from depthsight.io.bags.file import Bag, Message, open_bag
from depthsight.io.bags.rig import from_realsense_sdk, recorded_rig, units_a_metre
from depthsight.io.bags.topics import Stream, choose_streams
from depthsight.io.calibration import CameraSpec, Rig, calibration_file, load_calibration
from depthsight.io.pending import PendingFrame
from depthsight.io.pictures.colour import to_rgb
from depthsight.io.pictures.depth import Unit, to_metres
from depthsight.io.timing import match_by_time, tolerance_ns
from depthsight.ros.images import decode_message

_OTHER_CLOCK_NS = 60 * 10**9  # no stream arrives this much later than another
_EPOCH_NS = 10**18  # later stamps are dates


@dataclass(frozen=True, eq=False)
class _Recorded:
    name: str
    path: Path
    rig: Rig
    unit: Unit | None
    colour: Message
    depth: Message | None

    def read(self) -> Frame:
        where = f"{self.path}: frame {self.name}"
        depth, assumed = None, False
        image = self.colour.decode(where)
        rgb = to_rgb(decode_message(image, where), where)
        if self.depth is not None:
            message = self.depth.decode(where)
            values = decode_message(message, where)
            scale = units_a_metre(getattr(message, "depth_units", 0)) or self.rig.depth_scale
            decoded = to_metres(values, where, self.unit, scale)
            # ROS defines float depth as metres, but converted data sets keep their integers.
            depth, assumed = decoded.metres, decoded.assumed and values.dtype.kind != "f"
        stamp_ns = self.colour.stamp_ns or self.colour.logged_ns
        return Frame(
            *self.rig.combine(rgb, depth, where),
            stamp_ns / 10**9,
            name=self.name,
            frame_id=image.header.frame_id or None,
            stamp_ns=stamp_ns,
            unit_assumed=assumed,
        )


def bag_frames(
    path: Path,
    camera: CameraSpec,
    unit: Unit | None,
    colour_topic: str | None,
    depth_topic: str | None,
) -> Iterator[PendingFrame]:
    """Frames named after the recording and the number of their colour message."""
    parts = sorted(x for x in path.iterdir() if x.is_file()) if path.is_dir() else [path]
    files = (*parts, *filter(None, [calibration_file(camera)]))
    stem = path.resolve().name if path.is_dir() else path.stem
    with open_bag(path) as bag:
        colour, depth = choose_streams(bag, colour_topic, depth_topic)
        rig = recorded_rig(bag, colour, depth, load_calibration(camera))
        rig.check(colour.size, depth.size if depth else None, path)
        for number, rgb, partner in _pairs(bag, colour, depth):
            name = f"{stem}-{number:06d}"
            yield PendingFrame(name, files, _Recorded(name, path, rig, unit, rgb, partner).read)


def _pairs(
    bag: Bag, colour: Stream, depth: Stream | None
) -> Iterator[tuple[int, Message, Message | None]]:
    colours = enumerate(bag.messages(colour.topic))
    if depth is None:
        yield from ((number, message, None) for number, message in colours)
        return
    stamped = _share_a_clock(colour, depth)
    tolerance = tolerance_ns(*(x.stamps_ns if stamped else x.logged_ns for x in (colour, depth)))

    def time(message: Message) -> int:
        return message.stamp_ns if stamped else message.logged_ns

    found = False
    # With a reader each, one stream may lag the other by any time and nothing piles up.
    with open_bag(bag.path) as twin:
        firsts = ((time(message), (number, message)) for number, message in colours)
        seconds = ((time(message), message) for message in twin.messages(depth.topic))
        for _, (number, message), partner in match_by_time(firsts, seconds, tolerance):
            found = True
            yield number, message, partner
    if not found:
        raise InputError(
            f"{bag.path}: no image on {depth.topic} is within {tolerance / 1e6:.0f} ms of one on "
            f"{colour.topic}; record both at once, or choose others with --color-topic and "
            "--depth-topic."
        )


def _share_a_clock(colour: Stream, depth: Stream) -> bool:
    """Whether the headers' stamps can be compared; if not, the times of arrival are."""
    if from_realsense_sdk(colour) and colour.stamps_ns[-1] < _EPOCH_NS:
        return False  # each of its sensors counts from its own zero
    delays = [stream.logged_ns[-1] - stream.stamps_ns[-1] for stream in (colour, depth)]
    running = all(
        x.stamps_ns[-1] and len(set(x.stamps_ns)) >= len(x.stamps_ns) / 2 for x in (colour, depth)
    )
    return running and abs(delays[0] - delays[1]) < _OTHER_CLOCK_NS
