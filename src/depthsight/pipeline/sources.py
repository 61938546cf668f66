"""From the command's arguments to a stream of jobs."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.poses.placing import Posing
from depthsight.io.read import LeftOut, Listed, PendingFrame, list_frames, pending_pair
from depthsight.model.cache import digest
from depthsight.pipeline.job import Job
from depthsight.pipeline.settings import file_state

_RECORDINGS = (".bag", ".db3", ".mcap")
_DESCRIPTIONS = (".csv", ".json", ".txt", ".xml", ".yaml", ".yml")  # calibrations and lists
_COLOUR_FOLDER = re.compile(r"(rgb|colou?r|image|img)s?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """The options of `io.read.list_frames`."""

    camera: str | None = None
    depth_unit: str | None = None
    color_topic: str | None = None
    depth_topic: str | None = None
    depth_kind: str | None = None
    world: str | None = None
    poses: Path | None = None
    links: tuple[str, ...] = ()
    uses_poses: bool = False


@dataclass(frozen=True)
class Sources:
    """A colour and a depth file, or any number of folders, recordings and clouds.

    Attributes:
        every: take only each source's first frame, and then every so many.
    """

    paths: tuple[Path, ...]
    reading: Reading = field(default_factory=Reading)
    every: int = 1

    @property
    def is_pair(self) -> bool:
        return len(self.paths) == 2 and all(map(_is_picture, self.paths))

    @property
    def is_one_frame(self) -> bool:
        return self.is_pair or (len(self.paths) == 1 and not _is_sequence(self.paths[0]))

    @property
    def are_several(self) -> bool:
        return len(self.paths) > 1 and not self.is_pair

    def check(self) -> None:
        """Refuse arguments that cannot be meant."""
        for path in self.paths:
            if not path.exists():
                raise InputError(f"{path}: no such file or folder; check the path.")
        if self.are_several and (picture := next(filter(_is_picture, self.paths), None)):
            raise InputError(
                f"{picture}: is one picture among {len(self.paths)} inputs. Give one colour file "
                "and its depth file, or put many pairs in a folder as rgb/ and depth/."
            )
        if len(self.paths) == 2 and re.search("depth", self.paths[1].name, re.IGNORECASE):
            colour, depth = self.paths
            if colour.is_dir() and depth.is_dir() and _COLOUR_FOLDER.fullmatch(colour.name):
                raise InputError(
                    f"{colour} and {depth} would be two separate runs; give the folder that "
                    "holds both."
                )
        if self.is_one_frame and (self.reading.color_topic or self.reading.depth_topic):
            raise InputError(f"{self.paths[0]}: has no topics; leave out the topic options.")
        if self.are_several and self._posing.file:
            raise InputError(
                f"{self.reading.poses}: holds one input's poses; give the inputs one at a time, or "
                "put each folder's poses into it."
            )
        named = self.reading.world or next(iter(self.reading.links), None)
        if self.is_pair and named and not self._posing.file:
            raise self._posing.no_transforms(self.paths[0], named)

    def absolute(self) -> "Sources":
        """The same sources for a process that has another working folder."""
        camera = self.reading.camera
        if camera is not None and Path(camera).exists():
            camera = str(Path(camera).absolute())
        paths = tuple(path.absolute() for path in self.paths)
        return replace(self, paths=paths, reading=replace(self.reading, camera=camera))

    def jobs(self, identity: str) -> Iterator[Job]:
        """A job for each frame, and a failed one for a source that cannot be listed to its end."""
        for path, folder in self._folders():
            failure = Job(path.name)
            with failure.attempt():
                numbers = count()
                for listed in self._frames(path):
                    if isinstance(listed, LeftOut):
                        yield Job(path.name, left_out=listed)
                    elif next(numbers) % self.every == 0:
                        yield self._job(listed, folder, identity)
            if failure.error is not None:
                yield failure

    def _frames(self, path: Path) -> Iterator[Listed]:
        if not self.is_pair:
            return list_frames(path, **asdict(self.reading))
        unit, kind = self.reading.depth_unit, self.reading.depth_kind
        pair = path, self.paths[1], self.reading.camera
        return self._posing.with_given([pending_pair(*pair, depth_unit=unit, depth_kind=kind)])

    @property
    def _posing(self) -> Posing:
        return Posing.from_options(self.reading.poses, self.reading.world, self.reading.links)

    def _job(self, pending: PendingFrame, folder: Path, identity: str) -> Job:
        job = Job(pending.name, folder, pending)
        camera = self.reading.camera
        # A calibration file counts by its state among `files`, however its path is spelled.
        is_file = camera is not None and Path(camera) in pending.files
        # Poses count by their numbers, wherever they were read.
        reading = replace(self.reading, camera=None if is_file else camera, poses=None)
        pose = None if pending.pose is None else pending.pose.tobytes()
        place = pending.place and (pose, pending.place.world, pending.place.refusal)
        # A file that is gone is the reader's to report.
        states = {file: file_state(file) for file in pending.files if file.exists()}
        job.key = digest(identity, pending.name, reading, place, list(states.values()))
        job.origin["files"] = [
            digest(state, reading.color_topic, reading.depth_topic)
            for file, state in states.items()
            if file.suffix.lower() not in _DESCRIPTIONS
        ]
        return job

    def _folders(self) -> list[tuple[Path, Path]]:
        """Each source with a folder of its own: as much of the end of its path as sets it apart."""
        if not self.are_several:
            return [(self.paths[0], Path())]
        sources = {path.resolve(): path for path in self.paths}
        for length in range(1, max(len(place.parts) for place in sources) + 1):
            folders = [Path(*place.parts[1:][-length:]) for place in sources]
            if max(Counter(str(folder).casefold() for folder in folders).values()) == 1:
                break
        return list(zip(sources.values(), folders, strict=True))


def _is_sequence(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _RECORDINGS


def _is_picture(path: Path) -> bool:
    return not _is_sequence(path) and path.suffix.lower() != ".pcd"
