"""Choosing a recording's colour and depth topics."""

import re
from dataclasses import dataclass
from itertools import islice, product, takewhile

from depthsight.errors import InputError
from depthsight.frame import Size
from depthsight.io.bags.file import COMPRESSED, IMAGE, Bag
from depthsight.io.calibration import size_of
from depthsight.io.pictures.colour import could_be_depth
from depthsight.ros.images import decode_message
from depthsight.ros.transforms import frame_name

_PROBES = 8  # messages from which a topic's kind and rate are told
_TRANSPORT = re.compile(r"/compressed(Depth)?$")
_ALIGNED = re.compile(r"aligned(?!_depth_to_(infra|fisheye))|registered|depth_to_(rgb|colou?r)")
_RECTIFIED = re.compile(r"[/_]rect(ified)?(_[^/]*)?$|[/_]rect/|[/_]rectified[/_]")
_RAW = re.compile(r"[/_]raw(_[^/]*)?$")
_DEPTH = re.compile(r"/(aligned_)?depth(\b|_to_|_registered|_image)")
_NO_DEPTH = re.compile(r"(\b|_)(ir|infra\w*|confidence|disparity|thermal|amplitude|label\w*)(\b|_)")
_SECOND_BEST = re.compile(r"right|(\b|_)(ir|infra\w*|fisheye\w*|depth)(\b|_)")


@dataclass(frozen=True)
class Stream:
    """An image topic, as its first messages show it.

    Attributes:
        wide: one channel of more than 8 bits, as depth has.
        fault: why none of those messages could be decoded.
    """

    topic: str
    stamps_ns: tuple[int, ...]
    logged_ns: tuple[int, ...]
    frame_id: str = ""
    size: Size = (0, 0)
    wide: bool = False
    coloured: bool = False
    eight_bit: bool = True
    fault: str | None = None

    @property
    def image_topic(self) -> str:
        """The topic without the name of its compression."""
        return image_topic_of(self.topic)

    @property
    def named_aligned(self) -> bool:
        """Whether the topic's name says that it is aligned to colour."""
        return bool(_ALIGNED.search(self.topic.lower().replace("unaligned", "")))

    @property
    def named_rectified(self) -> bool:
        """Whether the picture's name says so; a robot's name, before it, says nothing."""
        return bool(_RECTIFIED.search(f"/{self.image_topic.lower()}"))

    @property
    def named_raw(self) -> bool:
        """Whether the picture's name says that it is as the sensor gave it."""
        return bool(_RAW.search(f"/{self.image_topic.lower()}"))


def image_topic_of(topic: str) -> str:
    """A topic without the name of its compression."""
    return _TRANSPORT.sub("", topic)


def choose_streams(
    bag: Bag, colour_topic: str | None, depth_topic: str | None
) -> tuple[Stream, Stream | None]:
    """The user's topics, or else the best pair. Depth is None if none was recorded."""
    topics = [topic for topic, kind in bag.topics.items() if kind in (IMAGE, COMPRESSED)]
    streams = [_probe(bag, topic) for topic in sorted(topics)]
    colours = _named(bag, streams, colour_topic, "--color-topic") or [
        x for x in streams if not x.wide and not x.fault
    ]
    depths = _named(bag, streams, depth_topic, "--depth-topic") or [
        x for x in streams if x.wide and (x.named_aligned or not _NO_DEPTH.search(x.topic.lower()))
    ]
    if not colours:
        raise InputError(
            next((x.fault for x in streams if x.fault), None)
            or f"{bag.path}: found no colour topic (its images are {_listed(streams)}); add "
            "colour beside the depth, or name a topic with --color-topic."
        )
    if not depths:  # a depth topic that cannot be used is refused, not passed over
        best = max(colours, key=_colour_rank)
        depths = [x for x in streams if x != best and _DEPTH.search(x.topic.lower())]
    pairs = [(colour, depth) for colour, depth in product(colours, depths) if colour != depth]
    if not pairs:
        return max(colours, key=_colour_rank), None
    colour, depth = best_pair = max(pairs, key=_pair_rank)
    for rival in pairs:
        if rival[0] != colour and rival[1] != depth and _pair_rank(rival) == _pair_rank(best_pair):
            raise InputError(
                f"{bag.path}: it holds several cameras ({_listed(streams)}); choose with "
                "--color-topic and --depth-topic (color_topic= and depth_topic= in Python)."
            )
    if depth.fault:
        raise InputError(depth.fault)
    return colour, depth


def _probe(bag: Bag, topic: str) -> Stream:
    stamps, logged, shown, fault = [], [], None, None
    name = f"{bag.path}: {topic}"
    for message in islice(bag.messages(topic), _PROBES):
        stamps.append(message.stamp_ns)
        logged.append(message.logged_ns)
        if shown is None:
            try:
                image = message.decode(name)
                pixels = decode_message(image, name)
                frame_id = frame_name(image.header.frame_id)
                layout = could_be_depth(pixels), pixels.ndim == 3, pixels.itemsize == 1
                shown = frame_id, size_of(pixels), *layout
            except InputError as error:
                fault = str(error)
    if not stamps:
        raise InputError(f"{name}: its messages are missing; the recording is damaged or cut off.")
    if shown is None:
        return Stream(topic, tuple(stamps), tuple(logged), fault=fault)
    return Stream(topic, tuple(stamps), tuple(logged), *shown)


def _named(bag: Bag, streams: list[Stream], topic: str | None, option: str) -> list[Stream]:
    if topic is None:
        return []
    chosen = [stream for stream in streams if stream.topic.strip("/") == topic.strip("/")]
    if not chosen:
        raise InputError(
            f"{bag.path}: it has no images on {topic}; give {option} one of {_listed(streams)}."
        )
    if chosen[0].fault:
        raise InputError(chosen[0].fault)
    if option == "--color-topic" and chosen[0].wide and not _NO_DEPTH.search(topic.lower()):
        raise InputError(f"{bag.path}: {topic} looks like depth; give {option} a colour topic.")
    return chosen


def _listed(streams: list[Stream]) -> str:
    return ", ".join(stream.topic for stream in streams) or "none"


def _shared_namespace(first: Stream, second: Stream) -> int:
    """How many leading parts two topics share, without the last, which names the picture."""
    parts = zip(*(x.image_topic.split("/")[:-1] for x in (first, second)), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], parts))


def _colour_rank(colour: Stream) -> tuple[bool, ...]:
    topic = colour.topic.lower()
    return colour.coloured, not _SECOND_BEST.search(topic), "compressed" not in topic


def _pair_rank(pair: tuple[Stream, Stream]) -> tuple[int, ...]:
    colour, depth = pair
    coloured, first_choice, raw = _colour_rank(colour)
    return (
        coloured,
        first_choice,
        _shared_namespace(colour, depth),
        colour.frame_id == depth.frame_id,
        depth.named_aligned,
        "depth" in depth.topic.lower(),
        colour.named_rectified + depth.named_rectified,
        raw + ("compressed" not in depth.topic),
    )
