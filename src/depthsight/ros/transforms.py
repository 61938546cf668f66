"""ROS's tree of coordinate frames, for recordings and live cameras alike."""

import math
import threading
from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.motions import between

SAMPLES = 5000
"""Kept of each moving link: five seconds of the quickest odometry."""
LONGEST_GAP_NS = 2 * 10**9
"""Between two samples that differ. What a link did in a longer gap is not known."""

_HOLD_NS = 50 * 10**6  # a link's nearest sample stands in this long, about a frame's time
_HOLD_STILL_NS = 10 * 10**9  # and as long as tf2 remembers, if the link has never moved
_UNIT_LENGTH = 0.1  # hand-typed quaternions are rounded; anything further off is no rotation
_FARTHEST = 1e9  # metres; no frame on or about the earth lies this far from another


def frame_name(frame_id: str) -> str:
    """A frame's id without ROS 1's leading slash, which tf2 rejects."""
    return frame_id.lstrip("/")


class _Sample(NamedTuple):
    parent: str
    translation: tuple[float, ...]
    xyzw: tuple[float, ...]

    def matrix(self) -> Array:
        """parent_from_child."""
        return as_matrix(self.translation, self.xyzw)


@dataclass
class _Link:
    """A child frame's place over time. `fixed` is a static one's parent_from_child."""

    latest: _Sample
    fixed: Array | None = None
    has_moved: bool = False
    stamps: list[int] = field(default_factory=list)  # sorted
    samples: dict[int, _Sample] = field(default_factory=dict)  # in the order of their arrival

    def add(self, stamp_ns: int, sample: _Sample) -> None:
        self.has_moved |= sample != self.latest
        self.latest = sample
        if stamp_ns not in self.samples:
            insort(self.stamps, stamp_ns)
        self.samples[stamp_ns] = sample
        if len(self.stamps) > SAMPLES:
            # Forgetting by arrival, not by stamp, survives a stray stamp and a clock that is reset.
            oldest = next(iter(self.samples))
            del self.samples[oldest], self.stamps[bisect_left(self.stamps, oldest)]

    def at(self, stamp_ns: int | None) -> tuple[str, Array | None]:
        """The parent, and parent_from_child if that is known."""
        if self.fixed is not None:
            return self.latest.parent, self.fixed
        if stamp_ns is None:
            return self.latest.parent, self.latest.matrix()
        index = bisect_left(self.stamps, stamp_ns)
        before, after = (
            self.stamps[max(index - 1, 0)],
            self.stamps[min(index, len(self.stamps) - 1)],
        )
        first, second = self.samples[before], self.samples[after]
        if 0 < after - before <= LONGEST_GAP_NS and first.parent == second.parent:
            share = (stamp_ns - before) / (after - before)
            return first.parent, between(first.matrix(), second.matrix(), share)
        nearest = min(before, after, key=lambda stamp: abs(stamp - stamp_ns))
        held = abs(nearest - stamp_ns) <= (_HOLD_NS if self.has_moved else _HOLD_STILL_NS)
        sample = self.samples[nearest]
        return sample.parent, sample.matrix() if held else None


class TransformTree:
    """Static links, and the recent past of moving ones. Threads may share it.

    Example:
        >>> tree = TransformTree()
        >>> tree.add("base_link", "camera", (0, 0, 1), (0, 0, 0, 1))
        >>> tree.add("odom", "base_link", (0, 0, 0), (0, 0, 0, 1), stamp_ns=100)
        >>> tree.add("odom", "base_link", (2, 0, 0), (0, 0, 0, 1), stamp_ns=200)
        >>> tree.lookup("odom", "camera", 150)[:3, 3]
        array([1., 0., 1.])
    """

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._lock = threading.RLock()

    def add(
        self,
        parent: str,
        child: str,
        translation: Sequence[float],
        xyzw: Sequence[float],
        stamp_ns: int | None = None,
    ) -> None:
        """State parent_from_child at a time, or for all times. The last static link holds.

        What is no rigid motion between two frames is ignored, as tf2 ignores it.
        """
        sample, child = _Sample(frame_name(parent), (*translation,), (*xyzw,)), frame_name(child)
        named = child and sample.parent and child != sample.parent
        if not named or not is_rigid(translation, xyzw):
            return
        with self._lock:
            if stamp_ns is None:
                self._links[child] = _Link(sample, sample.matrix())
                return
            link = self._links.get(child) or self._links.setdefault(child, _Link(sample))
            if link.fixed is None:
                link.add(stamp_ns, sample)

    def add_message(self, message: Any, static: bool) -> None:
        """Add the links of a `TFMessage` from `/tf_static` or `/tf`."""
        for link in message.transforms:
            stamp, t, q = link.header.stamp, link.transform.translation, link.transform.rotation
            stamp_ns = None if static else stamp.sec * 10**9 + stamp.nanosec
            parent, child = link.header.frame_id, link.child_frame_id
            self.add(parent, child, (t.x, t.y, t.z), (q.x, q.y, q.z, q.w), stamp_ns)

    def forget_motion(self) -> None:
        """Drop the moving links, when a clock has been set back and their stamps come again."""
        with self._lock:
            self._links = {x: link for x, link in self._links.items() if link.fixed is not None}

    def lookup(self, target: str, source: str, stamp_ns: int | None = None) -> Array | None:
        """target_from_source, 4x4, at a time or as last stated; None if it is not known."""
        with self._lock:
            from_source = self._upwards(frame_name(source), stamp_ns)
            for frame, from_target in self._upwards(frame_name(target), stamp_ns).items():
                if frame in from_source:
                    return np.linalg.inv(from_target) @ from_source[frame]
        return None

    def connected(self, frame: str) -> list[str]:
        """The frames of one tree with `frame`: itself, those above it in order, then the rest."""
        with self._lock:
            above = self._ancestors(frame_name(frame))
            others = (x for x in sorted(self._links) if x not in above)
            return [*above, *(x for x in others if self._ancestors(x)[-1] == above[-1])]

    def children(self, frame: str) -> list[str]:
        """The frames that hang on `frame`."""
        with self._lock:
            return [x for x, link in self._links.items() if link.latest.parent == frame_name(frame)]

    def has_moved(self, target: str, source: str) -> bool:
        """Whether a link between two frames has changed so far."""
        with self._lock:
            return any(link.has_moved for link in self._between(target, source))

    def known_until(self, target: str, source: str) -> float:
        """The last stamp that every link between two frames has reached; infinite if none moves."""
        with self._lock:
            moving = (link for link in self._between(target, source) if link.fixed is None)
            return min((link.stamps[-1] for link in moving), default=math.inf)

    def _between(self, target: str, source: str) -> list[_Link]:
        path = {*self._ancestors(frame_name(target))} ^ {*self._ancestors(frame_name(source))}
        return [self._links[frame] for frame in path if frame in self._links]

    def _ancestors(self, frame: str) -> list[str]:
        found = [frame]
        while (link := self._links.get(found[-1])) and link.latest.parent not in found:
            found.append(link.latest.parent)
        return found

    def _upwards(self, frame: str, stamp_ns: int | None) -> dict[str, Array]:
        """The transform from `frame` to itself and to each frame above it, as far as is known."""
        found = {frame: np.eye(4)}
        while link := self._links.get(frame):
            parent, step = link.at(stamp_ns)
            if step is None or parent in found:
                break
            found[parent], frame = step @ found[frame], parent
        return found


def as_matrix(translation: Sequence[float], xyzw: Sequence[float]) -> Array:
    """The 4x4 transform of a shift and a quaternion. SciPy takes too long for a live camera."""
    length = math.hypot(*xyzw)
    x, y, z, w = (part / length for part in xyzw)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), translation[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), translation[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), translation[2]],
            [0, 0, 0, 1],
        ]
    )


def is_rigid(translation: Sequence[float], xyzw: Sequence[float]) -> bool:
    """Whether the numbers are a finite shift and a rotation."""
    return math.hypot(*translation) < _FARTHEST and abs(math.hypot(*xyzw) - 1) < _UNIT_LENGTH
