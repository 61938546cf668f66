"""Giving a source's frames their poses, once those are seen to fit the depth."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from depthsight.errors import InputError
from depthsight.frame import WORLD, Array
from depthsight.geometry.poses import PoseCheck
from depthsight.io.limits import as_path
from depthsight.io.pending import Listed, PendingFrame, Place
from depthsight.io.poses.formats import load_poses
from depthsight.io.poses.matching import Trajectory, poses_in_files, poses_in_list
from depthsight.io.poses.search import files_in, frame_pose_files, own_pose_files
from depthsight.ros.transforms import frame_name

NO_POSES = "none"
"""In the place of a file, it leaves a folder's own poses unread."""

_MOST_DECODED = 64  # frames that the check may read before the first one is given out
_LONGEST_STRIDE = 16  # frames between two that it reads, while the view does not change
_RECORDING_START = 1000  # frames of a recording that it looks through


@dataclass(frozen=True)
class Posing:
    """What a reader is asked about poses.

    Attributes:
        file: of the poses, or their folder; None for the source's own.
        world: a frame of a recording's transforms, or the name of the pose files' world.
        links: other frames of a recording's transforms.
        wanted: false for no poses at all.
        required: a folder's own poses are refused if they cannot be used, and not just left out.
    """

    file: Path | None = None
    world: str | None = None
    links: tuple[str, ...] = ()
    wanted: bool = True
    required: bool = False

    @classmethod
    def from_options(
        cls,
        poses: str | Path | None,
        world: str | None,
        links: Sequence[str],
        required: bool = False,
    ) -> "Posing":
        """From the options of `list_frames`."""
        names = tuple(map(frame_name, [links] if isinstance(links, str) else links))
        if world is not None and not (world := frame_name(world.strip())):
            raise InputError("--world is empty; give a frame of the recording, such as odom.")
        if str(poses) == NO_POSES:
            return cls(None, world, names, wanted=False)
        return cls(None if poses is None else as_path(poses), world, names, required=required)

    @property
    def world_name(self) -> str:
        return self.world or WORLD

    def with_own(
        self, folder: Path, listed: Iterable[Listed], above: Path | None = None
    ) -> Iterable[Listed]:
        """A folder's frames with the poses that it holds, or else the folder `above`, if any."""
        if self.file is not None:
            return listed
        files, lists = own_pose_files(folder, above) if self.wanted else ([], [])
        if not files and not lists:
            if self.links:
                raise self.no_transforms(folder, self.links[0])
            return listed if self.wanted else _all_at(listed, Place())  # a phone's have their own
        listed = list(listed)
        try:
            return self._placed(folder, listed, files, lists)
        except InputError as error:
            if self.links:
                raise
            if self.required:
                raise InputError(
                    f"{error} To do without poses, give --poses {NO_POSES}."
                ) from error
            return _all_at(listed, Place(refusal=str(error)))

    def with_given(self, listed: Iterable[Listed]) -> Iterator[Listed]:
        """Pictures' or clouds' frames with the poses of `file`, if there is one."""
        if self.file is None:
            yield from listed
        elif not self.file.is_dir():
            yield from self._placed(self.file, list(listed), [], [self.file])
        elif files := frame_pose_files(self.file) or files_in(self.file):
            yield from self._placed(self.file, list(listed), files, [])
        else:
            raise InputError(f"{self.file}: holds no pose files; give --poses a file of poses.")

    def in_recording(self, path: Path, frames: Callable[[], Generator[Listed]]) -> Iterator[Listed]:
        """A recording's frames. `frames` lists it anew each time, since its start is checked."""
        trajectory = None if self.file is None else Trajectory(load_poses(self.file))

        def placed() -> Generator[Listed]:
            with closing(frames()) as listed:
                yield from listed if trajectory is None else self._on(trajectory, listed)

        if trajectory or self.world:
            # A recording's frame may be one that moves, in which no pose need fit.
            check = PoseCheck(self.file or f"{path}: {self.world}", needs_cause=not trajectory)
            with closing(placed()) as listed:
                start = (x for x in islice(listed, _RECORDING_START) if isinstance(x, PendingFrame))
                _check(start, check)
        yield from placed()

    def no_transforms(self, source: Path, name: str) -> InputError:
        """The refusal of a coordinate frame that only a recording could have."""
        world = self.world_name if self.file else WORLD
        remedy = f"give the box without {name}:" if name in self.links else "leave out --world"
        return InputError(
            f"{source}: only a recording has transforms, so it has no {name!r}; {remedy}. The "
            f"frame of poses from files is {world!r}."
        )

    def _on(self, trajectory: Trajectory, listed: Iterable[Listed]) -> Iterator[Listed]:
        first, is_covered = None, False
        for item in listed:
            if isinstance(item, PendingFrame) and item.stamp_ns is not None:
                first = item.stamp_ns if first is None else first
                if trajectory.is_far_from(first):
                    break
                pose = trajectory.at(item.stamp_ns)
                is_covered |= pose is not None
                item = item.placed(replace(item.place or Place(), pose=pose, world=self.world_name))
            yield item
        if first is not None and not is_covered:
            raise trajectory.other_clock(first)

    def _placed(
        self, source: Path, listed: list[Listed], files: Sequence[Path], lists: Sequence[Path]
    ) -> list[Listed]:
        if others := [name for name in self.links if name != self.world_name]:
            raise self.no_transforms(source, others[0])
        frames = [item for item in listed if isinstance(item, PendingFrame)]
        if not frames:
            return listed
        if files:
            poses = poses_in_files(files, frames)
        else:
            source, poses = _only_list(lists, frames)
        pairs = zip(frames, poses, strict=True)
        frames = [frame.placed(Place(pose, self.world_name)) for frame, pose in pairs]
        _check(frames, PoseCheck(source))
        placed = iter(frames)
        return [next(placed) if isinstance(item, PendingFrame) else item for item in listed]


def _all_at(listed: Iterable[Listed], place: Place) -> Iterator[Listed]:
    return (item.placed(place) if isinstance(item, PendingFrame) else item for item in listed)


def _only_list(
    paths: Sequence[Path], frames: Sequence[PendingFrame]
) -> tuple[Path, list[Array | None]]:
    """The one of these files that holds the frames' poses."""
    found, errors = {}, []
    for path in paths:
        try:
            found[path] = poses_in_list(load_poses(path), frames)
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    if len(found) > 1:
        raise InputError(
            f"{paths[0].parent}: {' and '.join(path.name for path in found)} hold poses; choose "
            "one with --poses (poses= in Python)."
        )
    return found.popitem()


def _check(frames: Iterable[PendingFrame], check: PoseCheck) -> None:
    """Read as few frames as the check needs: more are passed over while the view stays alike."""
    stride, wait, decoded = 1, 0, 0
    for pending in frames:
        frame, wait = None, wait - 1
        if wait <= 0 and check.has_moved(pending.pose):
            decoded += 1
            with suppress(InputError):  # that frame fails when its turn comes
                frame = pending.read()
        if frame is None:
            check.pass_over(pending.pose)
        else:
            is_new_view = check.add(frame)
            wait = stride = max(1, stride // 2) if is_new_view else min(2 * stride, _LONGEST_STRIDE)
        if check.is_settled or decoded == _MOST_DECODED:
            break
