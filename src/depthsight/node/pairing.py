"""Pairing live colour and depth by their stamps, at the moment when the second of them arrives."""

from collections import deque

from depthsight.io.bags.file import Message
from depthsight.io.timing import match_by_time, tolerance_ns

JUMP_NS = 250_000_000
"""A clock has been set back if it goes back further. Less is a message out of its order."""

_WAITING = 15  # messages of a stream: half a second at 30 Hz, by which the other may lag
_REMEMBERED = 2 * _WAITING  # stamps


class _Side:
    def __init__(self) -> None:
        self.waiting: deque[tuple[int, Message]] = deque(maxlen=_WAITING)
        self.stamps: deque[int] = deque(maxlen=_REMEMBERED)

    def add(self, message: Message) -> None:
        stamp = message.time_ns
        if self.stamps and stamp < self.stamps[-1] - JUMP_NS:
            self.waiting.clear()
            self.stamps.clear()
        if not self.stamps or stamp > self.stamps[-1]:
            self.waiting.append((stamp, message))
            self.stamps.append(stamp)

    def drop_through(self, message: Message) -> None:
        while self.waiting.popleft()[1] is not message:
            pass


class LivePairs:
    """Each message is used once at most, and one whose stamp is not new is dropped."""

    def __init__(self, colour_topic: str, depth_topic: str) -> None:
        self.topics = colour_topic, depth_topic
        self._sides = _Side(), _Side()

    def add(self, message: Message) -> tuple[Message, Message] | None:
        """The newest colour and depth that this message completes."""
        colour, depth = self._sides
        self._sides[self.topics.index(message.topic)].add(message)
        # Where the driver gives both one stamp, a neighbour must not stand in for a late partner.
        is_exact = not set(colour.stamps).isdisjoint(depth.stamps)
        tolerance = 0 if is_exact else tolerance_ns(colour.stamps, depth.stamps)
        pairs = list(match_by_time(colour.waiting, depth.waiting, tolerance))
        if not pairs:
            return None
        _, first, second = pairs[-1]
        colour.drop_through(first)
        depth.drop_through(second)
        return first, second
