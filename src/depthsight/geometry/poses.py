"""Whether poses fit the depth, and if not, why.

Two frames from different places are a test: moved by their poses, one's points must lie on the
other's surfaces. A few tests fail for good poses too, when people pass or SLAM jumps. So poses are
refused only if most tests fail and one usual mistake mends them, or if they fit only as by chance.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.mistakes import LONGEST_SHIFT, MISTAKES, Mistake
from depthsight.geometry.overlap import Overlap, SmallDepth

_STILL = 0.01, 1  # metres and degrees, within which a camera has not moved
_CLEAR = 0.1, 5  # and past which its motion is no jitter
_BY_CHANCE = 1.3  # narrow misses for each agreeing point; pure chance gives nearly 2
_ALIKE = 0.6  # pictures that agree more without any motion tell nothing of a small one
_CHANGED = 0.03  # share of the points that is seen through, beyond what noise gives
_LEAST_AGREEING = 0.2  # share of the points; with less, two frames hardly overlap
_MOST_SEEN_THROUGH = 0.15  # of the agreeing points, in a test that passes
_MOST_MISSING = 0.2  # of them too, in a fit that is exact
_CLEARLY_BETTER = 0.15  # in the score
_AS_GOOD = 0.03  # in the score; of mistakes that mend as well, the likelier is named
_UNLIKE = 0.3  # a view is tested against the last that agrees this little, so errors add up
_FURTHEST_BACK = 5  # views
_TESTS_TO_NAME, _TESTS_TO_TRUST, _TESTS_TO_DOUBT = 3, 12, 16
_TESTS_TO_NAME_SHIFT = 6  # of so many shifts, one may mend a few tests of noisy poses by luck
_MOST_TESTS = 32  # poses that are neither right nor wrong by then are merely poor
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

    def motion(self, mistake: Mistake) -> Array | None:
        """With the mistake mended; None if that takes a pose that is not known."""
        start, end = (view.poses.get(mistake.shift) for view in (self.first, self.second))
        if start is None or end is None:
            return None
        return np.asarray(np.linalg.inv(mistake.mended(start)) @ mistake.mended(end))

    def overlap(self, mistake: Mistake) -> Overlap | None:
        """Under that motion. A change that is too small to count leaves the given one."""
        if mistake not in self.overlaps:
            motion, given = self.motion(mistake), self.motion(_NONE)
            if motion is None or given is None:
                return None
            if np.linalg.norm((motion - given)[:3, 3]) < mistake.least_error:
                motion = given
            self.overlaps[mistake] = self.first.depth.overlap(self.second.depth, motion)
        return self.overlaps[mistake]

    @property
    def given(self) -> Overlap:
        return self.overlap(_NONE) or Overlap(0, 0, 0)

    @property
    def passes(self) -> bool:
        given, unmoved = self.given, self.unmoved
        return _fits(given) and (
            given.score > unmoved.score or self._contradicts_less(_NONE, given)
        )

    @property
    def tells_nothing(self) -> bool:
        """The pictures are alike, and not only because the camera circles over a floor."""
        is_turned = _is_further(self.motion(_NONE), math.inf, _CLEAR[1])
        circles = is_turned and self.unmoved.seen_through > _CHANGED
        return self.unmoved.agreeing > _ALIKE and not circles

    def is_mended_by(self, mistake: Mistake, overlap: Overlap) -> bool:
        is_better = overlap.score > self.given.score + _CLEARLY_BETTER
        # In an even motion, shifted poses differ only by their noise, which may be less by luck.
        is_exact = not mistake.shift or overlap.missing < _MOST_MISSING * overlap.agreeing
        if not (is_better and is_exact and _fits(overlap)):
            return False
        if overlap.score > self.unmoved.score + _CLEARLY_BETTER:
            return True
        # Right poses that merely leave little overlap contradict nothing, and need no mending.
        return self.given.seen_through > _CHANGED and self._contradicts_less(mistake, overlap)

    def _contradicts_less(self, mistake: Mistake, overlap: Overlap) -> bool:
        """Whether a clear motion leaves much less seen through than no motion does.

        Over a floor or around a table, no motion agrees in more points, since all stay in view.
        """
        is_clear = _is_further(self.motion(mistake), *_CLEAR)
        return is_clear and 2 * overlap.seen_through < self.unmoved.seen_through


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
        self._views: list[_View] = []
        self._tests: list[_Test] = []
        self._count = 0
        self.is_settled = False

    def add(self, frame: Frame) -> bool:
        """Test a frame against an earlier one, and return whether it showed a new view.

        Raises:
            InputError: the poses do not fit the depth, or the frame's reader has refused them.
        """
        if frame.pose_refusal is not None:
            raise InputError(frame.pose_refusal)
        if self.is_settled:
            return False
        self.pass_over(None if frame.pose is None else frame.pose.copy())
        if not self.has_moved(frame.pose):
            return False
        if (depth := SmallDepth.from_frame(frame)) is None:
            return False
        poses = {-age: pose for age, pose in enumerate(reversed(self._recent))}
        view = _View(depth, poses, self._count)
        test = None
        for earlier in reversed(self._views[-_FURTHEST_BACK:]):
            test = _Test(earlier, view, earlier.depth.overlap(depth, np.eye(4)))
            if test.tells_nothing and earlier is self._views[-1]:
                return False
            if test.unmoved.agreeing < _UNLIKE:
                break
        self._tests += [test] if test else []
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
        return _is_further(np.linalg.inv(np.asarray(self._views[-1].poses[0])) @ pose, *_STILL)

    def _judge(self, name: str) -> None:
        tests = self._tests
        passed = sum(test.passes for test in tests)
        is_trusted = len(tests) >= _TESTS_TO_TRUST and passed >= _MOST * len(tests)
        self.is_settled = is_trusted or len(tests) == _MOST_TESTS
        if len(tests) < _TESTS_TO_NAME or 2 * passed > len(tests):
            return
        if mistake := self._likeliest_mistake():
            cause = f"Most likely {mistake.cause}."
        elif self._needs_cause or not self._is_chance():
            return
        else:
            cause = (
                "No usual mistake explains it; check that they are this camera's, from this "
                "recording, and that the calibration and the depth's unit are right."
            )
        raise InputError(f"{self._source or name}: the poses do not fit the depth. {cause}")

    def _is_chance(self) -> bool:
        """Whether the surfaces meet no better than by chance. In a crowd, the background does."""
        found = [test.given for test in self._tests if _is_further(test.motion(_NONE), *_CLEAR)]
        if len(found) < _TESTS_TO_DOUBT:
            return False
        agreeing, seen_through, missing = np.mean(found, axis=0)
        is_flat = missing > _BY_CHANCE * agreeing
        return bool(is_flat and seen_through > max(agreeing, _LEAST_AGREEING / 2))

    def _likeliest_mistake(self) -> Mistake | None:
        scores = {}
        for mistake in MISTAKES:
            tried = [(test, found) for test in self._tests if (found := test.overlap(mistake))]
            mended = sum(test.is_mended_by(mistake, found) for test, found in tried)
            least = _TESTS_TO_NAME_SHIFT if mistake.shift else _TESTS_TO_NAME
            if mended >= max(least, _MOST * len(tried)):
                scores[mistake] = np.mean([found.score for _, found in tried])
        return next((x for x in scores if scores[x] >= max(scores.values()) - _AS_GOOD), None)


def _is_further(motion: Array | None, metres: float, degrees: float) -> bool:
    if motion is None:
        return False
    is_turned = np.trace(motion[:3, :3]) < 1 + 2 * math.cos(math.radians(degrees))
    return bool(is_turned or np.linalg.norm(motion[:3, 3]) > metres)


def _fits(overlap: Overlap) -> bool:
    agreeing, seen_through, _ = overlap
    return agreeing >= _LEAST_AGREEING and seen_through <= _MOST_SEEN_THROUGH * agreeing
