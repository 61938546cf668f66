"""The frames of a ROS 1, ROS 2 or RealSense recording, streamed."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median_low

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.io.bags.cameras import RecordedCameras
from depthsight.io.bags.file import Bag, Message, open_bag
from depthsight.io.bags.realsense import sdk_prefix, units_a_metre
from depthsight.io.bags.rig import RecordedRig, RecordedRigs
from depthsight.io.bags.topics import Stream, choose_streams
from depthsight.io.bags.transforms import RecordedTransforms
from depthsight.io.calibration import CameraSpec, calibration_file, load_calibration
from depthsight.io.pending import LeftOut, Listed, PendingFrame, Place
from depthsight.io.pictures.colour import to_rgb, white_level
from depthsight.io.pictures.depth import DepthEncoding, to_metres
from depthsight.io.timing import pair_by_time, tolerance_ns
from depthsight.ros.images import decode_message
from depthsight.ros.placement import Placement, optical_frame

_OTHER_CLOCK_NS = 60 * 10**9  # no stream arrives this much later than another
_EPOCH_NS = 10**18  # later stamps are dates
_FAR = 100  # further than a depth camera sees in metres, and nearer than it sees in millimetres
_STRAYS = 0.01  # of the pixels
_WHITE_EVERY = 10  # pictures; light changes slowly


_Pair = tuple[int, Message, Message | None]
"""The number of a colour message, that message, and its depth."""


@dataclass(frozen=True, eq=False)
class RecordedFrame:
    """Everything that a frame is made of, so that any thread or machine can decode it."""

    name: str
    path: Path
    cameras: RecordedRig
    encoding: DepthEncoding
    white: int | None
    colour: Message
    depth: Message | None
    frame_id: str | None
    up: Array | None

    def read(self) -> Frame:
        where = f"{self.path}: frame {self.name}"
        rgb = to_rgb(decode_message(self.colour.decode(where), where), where, self.white)
        if self.cameras.rectification:
            rgb = self.cameras.rectification.apply(rgb)
        rig = replace(self.cameras.rig, ray_depth=bool(self.encoding.is_ray))
        depth, assumed = None, False
        if self.depth is not None:
            message = self.depth.decode(where)
            values = decode_message(message, where)
            scale = units_a_metre(getattr(message, "depth_units", 0)) or rig.depth_scale
            if scale is None and values.dtype.kind == "f" and not _converted(values):
                scale = 1.0
            decoded = to_metres(values, where, self.encoding.unit, scale)
            depth, assumed = decoded.metres, decoded.assumed and values.dtype.kind != "f"
        return Frame(
            *rig.combine(rgb, depth, where),
            self.colour.time_ns / 10**9,
            up=self.up,
            cropped=True,  # the rig has checked the camera, which may have a region of interest
            name=self.name,
            frame_id=self.frame_id,
            stamp_ns=self.colour.time_ns,
            unit_assumed=assumed,
        )


def _converted(depth: Array) -> bool:
    """REP 118 makes float depth metres, but a converted data set may keep its millimetres.

    Then nothing is near, and yet the picture is more than a simulator's empty sky.
    """
    sample = depth[::4, ::4]
    sample = sample[(sample > 0) & (sample < np.inf)]
    return bool(sample.size and np.quantile(sample, _STRAYS) > _FAR and sample.min() < sample.max())


def bag_frames(
    path: Path,
    camera: CameraSpec,
    encoding: DepthEncoding,
    colour_topic: str | None,
    depth_topic: str | None,
    world: str | None,
    links: Sequence[str] = (),
) -> Generator[Listed]:
    """Frames named after the recording and the number of their colour message."""
    parts = sorted(x for x in path.iterdir() if x.is_file()) if path.is_dir() else [path]
    files = (*parts, *filter(None, [calibration_file(camera)]))
    stem = path.resolve().name if path.is_dir() else path.stem
    with open_bag(path) as bag:
        colour, depth = choose_streams(bag, colour_topic, depth_topic)
        white = None if colour.eight_bit else _white(bag, colour)
        with RecordedTransforms(bag, colour) as transforms:
            rigs = RecordedRigs(bag, transforms, colour, depth, load_calibration(camera))
            named = [name for name in (world, *links) if name is not None]
            for name in named:
                transforms.require(name)
            placement = Placement(transforms.tree, colour.frame_id)
            for pair in _pairs(bag, colour, depth, rigs.cameras):
                if isinstance(pair, LeftOut):
                    yield replace(pair, name=f"{path}: {pair.name}")
                    continue
                number, rgb, partner = pair
                name, time_ns = f"{stem}-{number:06d}", rgb.time_ns
                transforms.advance(rgb.logged_ns)
                try:
                    cameras = rigs.at(time_ns)
                except InputError as error:
                    cause = str(error).removeprefix(f"{path}: ")
                    yield PendingFrame.failed(name, path, f"frame {name}: {cause}")
                    continue
                recorded = RecordedFrame(
                    name,
                    path,
                    cameras,
                    encoding,
                    white,
                    rgb,
                    partner,
                    frame_id=optical_frame(transforms.tree, colour.frame_id) or None,
                    up=placement.up(time_ns),
                )
                pending = PendingFrame(name, files, recorded.read, time_ns)
                found = {x: pose for x in named if (pose := placement.pose(x, time_ns)) is not None}
                linked = {x: found[x] for x in links if x in found}
                place = Place(found.get(world or ""), world, linked)
                yield pending.placed(place) if named else pending
        yield from _losses(bag, colour)
    for log in (Path(f"{part}-wal") for part in parts if part.suffix == ".db3"):
        if log.is_file() and log.stat().st_size:
            reason = (
                "its recorder is running or was killed, and the last messages are in the -wal file "
                'beside it. When it has ended, run `sqlite3 FILE "PRAGMA wal_checkpoint"`.'
            )
            yield LeftOut(str(log).removesuffix("-wal"), 0, reason, is_fault=True)


def usual_world(path: Path, colour_topic: str | None, depth_topic: str | None) -> str | None:
    """The recording's `map` or `odom`, if its transforms join the camera to one."""
    with open_bag(path) as bag:
        colour, _ = choose_streams(bag, colour_topic, depth_topic)
        return RecordedTransforms(bag, colour).usual_world()


def _white(bag: Bag, colour: Stream) -> int | None:
    """One level for the whole recording, which may start in the dark."""
    levels = []
    for message in islice(bag.messages(colour.topic), 0, None, _WHITE_EVERY):
        with suppress(InputError):  # that frame fails when its turn comes
            levels.append(white_level(decode_message(message.decode(colour.topic), colour.topic)))
    return max(levels, default=None)


def _colours(bag: Bag, colour: Stream, cameras: RecordedCameras) -> Iterator[Message]:
    """The colour messages. camera_info lies among them, so following it takes no further pass."""
    held: list[Message] = []  # until the next, since its camera_info may arrive just after it
    for message in bag.messages(colour.topic, *cameras.topics):
        if message.topic == colour.topic:
            yield from held
            held = [message]
        else:
            cameras.add(message)
    yield from held


def _pairs(
    bag: Bag, colour: Stream, depth: Stream | None, cameras: RecordedCameras
) -> Iterator[_Pair | LeftOut]:
    colours = enumerate(_colours(bag, colour, cameras))
    if depth is None:
        yield from ((number, message, None) for number, message in colours)
        return
    stamped = _share_a_clock(colour, depth)
    tolerance = tolerance_ns(*(x.stamps_ns if stamped else x.logged_ns for x in (colour, depth)))

    def time(message: Message) -> int:
        return message.stamp_ns if stamped else message.logged_ns

    found = False
    with bag.twin() as twin:
        firsts = ((time(message), (number, message)) for number, message in colours)
        seconds = ((time(message), message) for message in twin.messages(depth.topic))
        for pair in pair_by_time(firsts, seconds, tolerance, (colour.topic, depth.topic)):
            found = True
            yield pair if isinstance(pair, LeftOut) else (*pair[1], pair[2])
    if not found:
        raise InputError(
            f"{bag.path}: no image on {depth.topic} is within {tolerance / 1e6:.0f} ms of one on "
            f"{colour.topic}; record both at once, or choose others with --color-topic and "
            "--depth-topic."
        )


def _share_a_clock(colour: Stream, depth: Stream) -> bool:
    """Whether the headers' stamps can be compared; if not, the times of arrival are."""
    streams = colour, depth
    if sdk_prefix(colour) and median_low(colour.stamps_ns) < _EPOCH_NS:
        return False  # each of its sensors counts from its own zero
    delays = [median_low(x.logged_ns) - median_low(x.stamps_ns) for x in streams]
    running = all(
        x.stamps_ns[-1] and len(set(x.stamps_ns)) >= len(x.stamps_ns) / 2 for x in streams
    )
    return running and abs(delays[0] - delays[1]) < _OTHER_CLOCK_NS


def _losses(bag: Bag, colour: Stream) -> Iterator[LeftOut]:
    """Only lost colour counts as frames here; the colour of lost depth has been counted."""
    if not bag.losses:
        return
    lost = ", ".join(f"{x.missing} of {x.expected} on {topic}" for topic, x in bag.losses.items())
    cause = next((f" ({x.cause})" for x in bag.losses.values() if x.cause), "")
    reason = f"the recording is damaged{cause}. Messages that are lost: {lost}. Copy it again."
    count = bag.losses[colour.topic].missing if colour.topic in bag.losses else 0
    yield LeftOut(str(bag.path), count, reason, is_fault=True)
