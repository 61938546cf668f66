"""Which of a file's poses is a frame's: by its name, its number, its time, or the order."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.motions import between
from depthsight.io.pairing import FileIndex, frame_key, without_suffix
from depthsight.io.pending import PendingFrame
from depthsight.io.poses.formats import PoseList, load_poses
from depthsight.io.stamps import LATEST_SECONDS, stamp_in_name
from depthsight.ros.transforms import LONGEST_GAP_NS

POSE_WORD = re.compile(r"[._-]?(camera_?)?poses?[._-]?", re.IGNORECASE)
_BRIDGED = 0.2  # seconds; a hand-held camera keeps its course about this long
_BRIDGED_PERIODS = 2.5  # so a slow trajectory may lack single samples, but not two in a row
_DAY = 86_400  # seconds
_HELD = 0.02  # seconds for which a sample stands in beside a gap, as in TUM's own tools


class Trajectory:
    """Poses over time. What the camera did in a gap, or beside a lost pose, is not known."""

    def __init__(self, listed: PoseList) -> None:
        if listed.stamps is None or listed.is_numbered or not np.isfinite(listed.stamps).all():
            raise InputError(
                f"{listed.path}: not all its poses have times, so they cannot be matched to the "
                "frames' stamps; give lines of `time x y z qx qy qz qw`."
            )
        self._seconds, order = np.unique(listed.stamps, return_index=True)
        while self._seconds[-1] > LATEST_SECONDS:
            self._seconds /= 1000
        self._path, self._poses = listed.path, listed.poses[order]
        period = np.median(np.diff(self._seconds)) if len(order) > 1 else 0
        self._longest = min(max(_BRIDGED, _BRIDGED_PERIODS * period), LONGEST_GAP_NS / 1e9)

    def at(self, stamp_ns: int) -> Array | None:
        """The pose at a time."""
        seconds, time = self._seconds, stamp_ns / 10**9
        after = min(int(np.searchsorted(seconds, time)), len(seconds) - 1)
        before = max(after - 1, 0)
        start, gap = seconds[before], seconds[after] - seconds[before]
        ends = self._poses[[before, after]]
        if 0 < time - start < gap <= self._longest and np.isfinite(ends).all():
            return between(ends[0], ends[1], (time - start) / gap)
        nearest = min(before, after, key=lambda index: abs(seconds[index] - time))
        return _known(self._poses[nearest]) if abs(seconds[nearest] - time) <= _HELD else None

    def is_far_from(self, stamp_ns: int) -> bool:
        """Whether no recording that starts at this time can reach the trajectory."""
        return not self._seconds[0] - _DAY < stamp_ns / 10**9 < self._seconds[-1] + _DAY

    def other_clock(self, stamp_ns: int) -> InputError:
        """The refusal of a trajectory that covers none of the frames, which start at this time."""
        return InputError(
            f"{self._path}: no frame has a pose in it. Its times run from {self._seconds[0]:.3f} "
            f"to {self._seconds[-1]:.3f} s, and the frames start at {stamp_ns / 10**9:.3f} s; "
            "stamp both from one clock, in seconds."
        )


def poses_in_list(listed: PoseList, frames: Sequence[PendingFrame]) -> list[Array | None]:
    """Each frame's pose from one file, or None if it is lost."""
    if listed.names is not None:
        rows = _rows_by_name([name.replace("\\", "/") for name in listed.names], frames)
    elif not listed.is_numbered and listed.stamps is not None and (times := _times(frames)):
        trajectory = Trajectory(listed)
        poses = list(map(trajectory.at, times))
        if all(pose is None for pose in poses):
            raise trajectory.other_clock(times[0])
        return poses
    else:
        rows = _rows_by_number(listed, frames)
    if all(row is None for row in rows):
        raise _unmatched(listed.path, frames)
    return [None if row is None else _known(listed.poses[row]) for row in rows]


def poses_in_files(files: Sequence[Path], frames: Sequence[PendingFrame]) -> list[Array | None]:
    """Each frame's pose from a file of its name. One that is missing or damaged is a lost pose."""
    rows = _rows_by_name([POSE_WORD.sub("", file.stem) for file in files], frames)
    poses: list[Array | None] = []
    errors = []
    for row in rows:
        try:
            poses.append(None if row is None else _only_pose(files[row]))
        except InputError as error:
            poses.append(None)
            errors.append(error)
    if len(errors) == sum(row is not None for row in rows):
        raise errors[0] if errors else _unmatched(files[0].parent, frames)
    return poses


def _only_pose(path: Path) -> Array | None:
    poses = load_poses(path).poses
    if len(poses) != 1:
        raise InputError(f"{path}: holds {len(poses)} poses; give a frame's file only its own.")
    return _known(poses[0])


def _known(pose: Array) -> Array | None:
    return pose if np.isfinite(pose).all() else None


def _times(frames: Iterable[PendingFrame]) -> list[int]:
    """Nothing, unless the frames have stamps or are named by their time."""
    times = [stamp_in_name(x.files[0].stem) if x.stamp_ns is None else x.stamp_ns for x in frames]
    return [] if None in times else [time for time in times if time is not None]


def _rows_by_name(names: Sequence[str], frames: Sequence[PendingFrame]) -> list[int | None]:
    rows = {without_suffix(name): row for row, name in enumerate(names)}
    own = [without_suffix("/".join(frame.files[0].parts[-2:])) for frame in frames]
    # Both the list and the folder may have a folder before a name, and not the same one.
    if len({name.rpartition("/")[2] for name in rows}) == len(rows):
        rows = {name.rpartition("/")[2]: row for name, row in rows.items()}
    partners = FileIndex(Path(), (f"{name}." for name in rows)).partners(own)
    return [rows[partners[name]] if name in partners else None for name in own]


def _rows_by_number(listed: PoseList, frames: Sequence[PendingFrame]) -> list[int | None]:
    """By the numbers that the file gives; in order; or with the frame's number as its row."""
    digits = [re.findall(r"\d{1,18}", frame_key(frame.files[0].stem)) for frame in frames]
    numbers = [int(found[-1]) for found in digits if found]
    is_numbered, count = len(set(numbers)) == len(frames), len(listed.poses)
    column = listed.stamps
    if is_numbered and column is not None and np.array_equal(column, np.rint(column)):
        rows = {number: row for row, number in enumerate(column.tolist())}
        if count != len(frames) or listed.is_numbered or rows.keys() == set(numbers):
            return list(map(rows.get, numbers))
    if count == len(frames):
        return [*range(count)]
    if is_numbered and column is None:
        if min(numbers) == 0 and max(numbers) < count:
            return [*numbers]
        if min(numbers) > 0 and max(numbers) == count:
            return [number - 1 for number in numbers]
    raise InputError(
        f"{listed.path}: it has {count} poses for {len(frames)} frames, and nothing tells which is "
        "whose; give one for each frame, with NaN for a lost one, or start each line with the "
        "number or the time in its frame's name."
    )


def _unmatched(path: Path, frames: Sequence[PendingFrame]) -> InputError:
    return InputError(
        f"{path}: no pose there has the name or the number of a frame, such as "
        f"{frames[0].files[0].name}; give the poses of these frames."
    )
