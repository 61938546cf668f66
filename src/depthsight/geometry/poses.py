"""Whether poses fit the depth, and if not, why.

Two frames that look different are a test: moved by their poses, one's points must lie on the
other's surfaces. A few tests fail for good poses too, when people pass or SLAM jumps. So poses are
refused only if most tests fail, and one usual mistake mends them, or if nearly all of many do.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.mistakes import LONGEST_SHIFT, MISTAKES, Mistake
from depthsight.geometry.overlap import Overlap, SmallDepth

_LEAST_MOVE, _LEAST_TURN = 0.01, math.radians(1)  # metres and radians; less is a still camera
_ALIKE = 0.6  # pictures that agree more without any motion tell nothing of it
_LEAST_AGREEING = 0.2  # share of the points; with less, two frames hardly overlap
_MOST_SEEN_THROUGH = 0.15  # of the agreeing points, in a test that passes
_CLEARLY_BETTER = 0.15  # in the score
_LEAST_TESTS, _TESTS = 3, 8  # that can show a mistake, and that are kept and settle the question
_MOST = 2 / 3


@dataclass(frozen=True, eq=False)
class _View:
    """A frame's depth and pose, and by their distance from it, the poses of the frames about it."""

    depth: SmallDepth
    poses: dict[int, Array | None]
    number: int


@dataclass(frozen=True, eq=False)
class _Test:
    """Two views, and their overlap if the camera had stood still."""

    first: _View
    second: _View
    unmoved: Overlap
    overlaps: dict[Mistake, Overlap] = field(default_factory=dict)

    def overlap(self, mistake: Mistake) -> Overlap | None:
        """With the mistake mended; None if that takes a pose that is not known."""
        if mistake not in self.overlaps:
            start, end = (view.poses.get(mistake.shift) for view in (self.first, self.second))
            if start is None or end is None:
                return None
            motion = np.linalg.inv(mistake.mended(start)) @ mistake.mended(end)
            self.overlaps[mistake] = self.first.depth.overlap(self.second.depth, motion)
        return self.overlaps[mistake]

    @property
    def given(self) -> Overlap:
        return self.overlap(_NONE) or Overlap(0, 0)

    @property
    def passes(self) -> bool:
        return _fits(self.given) and self.given.score > self.unmoved.score

    def is_mended_by(self, mistake: Mistake) -> bool:
        found, least = self.overlap(mistake), max(self.given.score, self.unmoved.score)
        return found is not None and _fits(found) and found.score > least + _CLEARLY_BETTER


_NONE = Mistake("")


class PoseCheck:
    """Takes one source's frames in order. Once `is_settled`, it has no more work with them.

    Args:
        source: what a refusal names.
        needs_cause: refuse only for a known mistake.
    """

    def __init__(self, source: object = None, *, needs_cause: bool = False) -> None:
        self._source, self._needs_cause = source, needs_cause
        self._recent: deque[Array | None] = deque(maxlen=LONGEST_SHIFT + 1)
        self._views: deque[_View] = deque(maxlen=_TESTS + 1)
        self._tests: deque[_Test] = deque(maxlen=_TESTS)
        self._count = 0
        self.is_settled = False

    def add(self, frame: Frame) -> bool:
        """Test a frame against an earlier one, and return whether it showed a new view.

        Raises:
            InputError: the poses do not fit the depth, or the frame's reader has refused them.
        """
        if frame.pose_refusal is not None:
            raise InputError(frame.pose_refusal)
        self.pass_over(None if frame.pose is None else frame.pose.copy())
        if self.is_settled or not self.has_moved(frame.pose):
            return False
        if (depth := SmallDepth.from_frame(frame)) is None:
            return False
        poses = {-age: pose for age, pose in enumerate(reversed(self._recent))}
        view = _View(depth, poses, self._count)
        if self._views:
            unmoved = self._views[-1].depth.overlap(depth, np.eye(4))
            if unmoved.agreeing > _ALIKE:
                return False
            self._tests.append(_Test(self._views[-1], view, unmoved))
        self._views.append(view)
        self._judge(frame.name)
        return True

    def pass_over(self, pose: Array | None) -> None:
        """Count a frame that is not read. Its pose helps to tell a shift in time."""
        self._count += 1
        self._recent.append(pose)
        for view in self._views:
            if self._count - view.number <= LONGEST_SHIFT:
                view.poses[self._count - view.number] = pose

    def has_moved(self, pose: Array | None) -> bool:
        """Whether a frame with this pose could be tested."""
        if pose is None or not self._views:
            return pose is not None
        motion = np.linalg.inv(np.asarray(self._views[-1].poses[0])) @ pose
        is_turned = np.trace(motion[:3, :3]) < 1 + 2 * math.cos(_LEAST_TURN)
        return bool(is_turned or np.linalg.norm(motion[:3, 3]) > _LEAST_MOVE)

    def _judge(self, name: str) -> None:
        tests = self._tests
        failed = sum(not test.passes for test in tests)
        self.is_settled = len(tests) == _TESTS and failed <= (1 - _MOST) * _TESTS
        needed = max(_LEAST_TESTS, _MOST * len(tests))
        if failed < needed:
            return
        mending = [x for x in MISTAKES if sum(test.is_mended_by(x) for test in tests) >= needed]
        if mending:
            cause = f"Most likely {max(mending, key=self._mean_score).cause}."
        elif self._needs_cause or sum(_contradicts(test.given) for test in tests) < _TESTS:
            return
        else:
            cause = (
                "No usual mistake explains it; check that they are this camera's, from this "
                "recording, and that the calibration and the depth's unit are right."
            )
        raise InputError(f"{self._source or name}: the poses do not fit the depth. {cause}")

    def _mean_score(self, mistake: Mistake) -> float:
        found = (test.overlap(mistake) for test in self._tests)
        return float(np.mean([overlap.score for overlap in found if overlap]))


def _fits(overlap: Overlap) -> bool:
    agreeing, seen_through = overlap
    return agreeing >= _LEAST_AGREEING and seen_through <= _MOST_SEEN_THROUGH * agreeing


def _contradicts(overlap: Overlap) -> bool:
    return overlap.seen_through > max(overlap.agreeing, _LEAST_AGREEING / 2)
