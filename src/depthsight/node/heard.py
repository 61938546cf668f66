"""The last message of each live topic, in the shape of a recording, for the bag reader's rules."""

from collections.abc import Generator, Iterable
from pathlib import Path

from depthsight.frame import Array
from depthsight.io.bags.file import Bag, Message
from depthsight.io.bags.transforms import RecordedTransforms
from depthsight.ros.transforms import TransformTree

SOURCE = Path("ROS")
"""What the reader's errors call it."""


class Heard(Bag):
    """A recording of one message a topic."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._messages = {message.topic: message for message in messages}
        self.path, self.losses = SOURCE, {}
        self.topics = {topic: message.kind for topic, message in self._messages.items()}

    def messages(self, *topics: str) -> Generator[Message, None, None]:
        """The one of each topic."""
        yield from (self._messages[topic] for topic in topics)


class HeardTransforms(RecordedTransforms):
    """A tree that fills by itself."""

    def __init__(self, tree: TransformTree) -> None:
        self.tree = tree

    def first(self, target: str, source: str) -> Array | None:
        """target_from_source, as last stated."""
        return self.tree.lookup(target, source)
