"""A recording's transforms, read into a tree as its frames go by."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.io.bags.file import TF, Bag, Message
from depthsight.io.bags.topics import Stream
from depthsight.ros.transforms import LONGEST_GAP_NS, TransformTree, frame_name

_READ_AHEAD_NS = LONGEST_GAP_NS + 500 * 10**6  # the next sample, and its delay
_START = 500  # messages; old drivers repeat fixed transforms on /tf, so its start has them all
_LISTED_FRAMES = 30
_WORLDS = ("map", "odom", "world")  # REP 105's frames that stand still, the drift-free one first
_SEARCHED = 10_000  # messages, or minutes of a robot, within which its SLAM has started


class RecordedTransforms(ExitStack):
    """`tree` holds every static link, and the moving ones about the time given to `advance`."""

    def __init__(self, bag: Bag, camera: Stream) -> None:
        super().__init__()
        self._bag, self._camera = bag, camera
        topics = _topics(bag, camera)
        self._static = [topic for topic in topics if "static" in topic.rpartition("/")[2]]
        self._moving = [topic for topic in topics if topic not in self._static]
        self.tree = self._static_tree()
        self._stream: Generator[Message, None, None] | None = None
        self._read_until = -1

    def advance(self, logged_ns: int) -> None:
        """Read what a frame that arrived at this time may need."""
        if self._moving and self._stream is None:
            twin = self.enter_context(self._bag.twin())
            self._stream = self.enter_context(closing(twin.messages(*self._moving)))
        while self._stream and self._read_until <= logged_ns + _READ_AHEAD_NS:
            if (message := next(self._stream, None)) is None:
                return
            self._read_until = message.logged_ns
            _add(self.tree, message, static=False)

    def first(self, target: str, source: str) -> Array | None:
        """target_from_source, as the recording's start states it."""
        found = (tree.lookup(target, source) for tree in islice(self._growing(), _START))
        return next((transform for transform in found if transform is not None), None)

    def require(self, world: str) -> None:
        """Refuse a frame that the camera is never joined to."""
        for tree in self._growing():
            if tree.lookup(world, self._camera.frame_id) is not None:
                return
        frames = tree.connected(self._camera.frame_id)
        remedy = (
            f"choose one of {', '.join(frames[:_LISTED_FRAMES])}"
            if len(frames) > 1
            else "record /tf and /tf_static with the images"
        )
        raise InputError(
            f"{self._bag.path}: no transforms join the camera's frame {self._camera.frame_id!r} "
            f"to {frame_name(world)!r}; {remedy}."
        )

    def usual_world(self) -> str | None:
        """The frame to take poses in when none is named, if the camera is joined to one."""
        *_, tree = islice(self._growing(), _SEARCHED)
        frames = tree.connected(self._camera.frame_id)
        return next((x for name in _WORLDS for x in frames if x.rpartition("/")[2] == name), None)

    def _static_tree(self) -> TransformTree:
        tree = TransformTree()
        for message in self._bag.messages(*self._static):
            _add(tree, message, static=True)
        return tree

    def _growing(self) -> Iterator[TransformTree]:
        """A tree of its own: with the static links, and then after each message that moves it."""
        yield (tree := self._static_tree())
        for message in self._bag.messages(*self._moving):
            _add(tree, message, static=False)
            yield tree


def _topics(bag: Bag, camera: Stream) -> list[str]:
    """Robots in namespaces of their own use the same frame ids, so only the camera's counts."""
    typed = [topic for topic, kind in bag.topics.items() if kind == TF]
    usual = [topic for topic in typed if topic.rpartition("/")[2] in ("tf", "tf_static")] or typed
    spaces = {topic: topic.strip("/").rpartition("/")[0] for topic in usual}
    own = [x for x in usual if spaces[x] and camera.topic.strip("/").startswith(f"{spaces[x]}/")]
    return [*own, *(x for x in usual if not spaces[x])] if own else usual


def _add(tree: TransformTree, message: Message, static: bool) -> None:
    """A damaged message leaves a gap, as a lost one does."""
    with suppress(InputError):
        tree.add_message(message.decode(TF), static)
