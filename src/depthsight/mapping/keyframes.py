"""Chooses the frames of a recording that add something to a map. Most are never decoded."""

import math

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.overlap import SmallDepth
from depthsight.io.pending import PendingFrame

_STEP, _TURN = 0.1, math.radians(8)  # metres and radians that each make a new view
_SOONEST_NS, _LEAP = 120_000_000, 3  # a view comes no sooner, unless it is new so many times over
_STILL = 0.3  # of a new view; a camera that has moved less is watched for changes
_LOOK = 4  # frames between two looks at a still camera's depth
_CHANGED = 0.01  # of the points of two frames, that the other one sees through
# Frames until the next is taken anyway. It doubles: clearing a thing takes three views.
_AFTER_A_CHANGE, _AFTER_A_MOVE, _LONGEST_WAIT = 2, 8, 32


class Keyframes:
    """Takes frames that have poses, in order. The same frames give the same choice."""

    def __init__(self) -> None:
        self._key: PendingFrame | None = None
        self._depth: SmallDepth | None = None
        self._age = self._wait = 0

    def wants(self, frame: PendingFrame) -> bool:
        """Whether this frame is to be fused."""
        self._age += 1
        wait = _AFTER_A_CHANGE if self._key is None else self._next_wait(self._key, frame)
        if wait:
            self._key, self._depth, self._age, self._wait = frame, None, 0, wait
        return wait > 0

    def _next_wait(self, key: PendingFrame, frame: PendingFrame) -> int:
        """0 for a frame that adds nothing."""
        assert key.pose is not None and frame.pose is not None
        motion = np.linalg.inv(key.pose) @ frame.pose
        turn = math.acos(np.clip((np.trace(motion[:3, :3]) - 1) / 2, -1, 1))
        novelty = math.hypot(*motion[:3, 3]) / _STEP + turn / _TURN
        is_soon = False
        if key.stamp_ns is not None and frame.stamp_ns is not None:
            is_soon = 0 <= frame.stamp_ns - key.stamp_ns < _SOONEST_NS
        if novelty >= (_LEAP if is_soon else 1):
            return _AFTER_A_MOVE
        is_due = self._age >= self._wait
        if novelty < _STILL and self._age % _LOOK == 0 and self._has_changed(key, frame, motion):
            return _AFTER_A_CHANGE
        return min(2 * self._wait, _LONGEST_WAIT) if is_due else 0

    def _has_changed(self, key: PendingFrame, frame: PendingFrame, motion: Array) -> bool:
        try:
            self._depth = self._depth or SmallDepth.from_frame(key.read())
            depth = SmallDepth.from_frame(frame.read())
        except (
            InputError,
            OSError,
        ):  # taking the frame has its fault reported, or replaces the key
            return True
        if self._depth is None or depth is None:
            return self._depth is not depth
        return self._depth.overlap(depth, motion).seen_through > _CHANGED
