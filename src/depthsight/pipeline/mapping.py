"""From recordings to a saved map: choose frames, segment them anywhere, and fuse them in order."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from depthsight.files import whole_file
from depthsight.frame import Array
from depthsight.io.pending import Place
from depthsight.mapping.keyframes import Keyframes
from depthsight.mapping.map import Map
from depthsight.mapping.observation import Observation, observe, why_unusable
from depthsight.mapping.storage import FILE
from depthsight.pipeline.job import Job
from depthsight.pipeline.run import compute
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.sinks import Destination
from depthsight.pipeline.sources import Sources
from depthsight.pipeline.stages import Stages
from depthsight.scene import Scene

BEFORE = "before"
"""The subfolder that keeps a map as it was before another recording extended it."""

_CHECKPOINT_SECONDS, _VIEW_SECONDS = 5.0, 0.5
_REST = 10  # times as long as a checkpoint or a view took, before the next
_KEY_LETTERS = 16


@dataclass
class Tally:
    """What became of the frames.

    Attributes:
        fused: by this run. `earlier` were by another one, and `redundant` add nothing.
        unusable: by reason.
        kept: where other files of the folder were copied to, before they were replaced.
    """

    fused: int = 0
    earlier: int = 0
    redundant: int = 0
    unusable: Counter[str] = field(default_factory=Counter)
    kept: Path | None = None


class MapRun:
    """Fuses sources into `room`, which it saves in `destination.out` every few seconds."""

    def __init__(self, room: Map, settings: Settings, destination: Destination) -> None:
        assert destination.out is not None
        self.room, self.destination, self.folder = room, destination, destination.out
        self.tally = Tally()
        extract = partial(_observed, room.voxel, room.fusion.reach, settings)
        self._stages = Stages(settings, extract=extract)
        self._extends = room.frames > 0

    def fuse(
        self, sources: Sources, limit: int | None, cluster: str | None, say: Callable[[str], None]
    ) -> Generator[Job]:
        """Yield each job that was worked on or has failed. Between two, the map is whole."""
        sources = sources if cluster is None else sources.absolute()
        path: list[Array] = []
        with ExitStack() as stack:
            show = self._viewer(stack, path)
            now_and_then = _Chore(_CHECKPOINT_SECONDS, self.checkpoint), _Chore(_VIEW_SECONDS, show)
            chosen = self._chosen(sources.jobs(""), limit)
            for job in stack.enter_context(closing(compute(chosen, self._stages, cluster, say))):
                if isinstance(job.value, Observation):
                    self._add(job, job.value, path)
                    for chore in now_and_then:
                        chore.do_if_due()
                elif isinstance(job.value, str):
                    self.tally.unusable[job.value] += 1
                yield job
            show()

    def _add(self, job: Job, seen: Observation, path: list[Array]) -> None:
        with job.attempt():
            self.room.add_observation(seen)
            self.room.fusion.inputs.add(job.key[:_KEY_LETTERS])
            self.tally.fused += 1
            path.append(seen.sight.pose[:3, 3])

    def checkpoint(self) -> None:
        """Save what a later run needs to go on."""
        self.save(self.room.checkpoint)

    def save(self, write: Callable[..., Path | None]) -> None:
        """Call the map's `save` or `checkpoint` for the run's folder."""
        if self._extends and self.tally.fused and not self.tally.earlier:
            # Poses from another world would wear the map away, and look just like SLAM's jump.
            with whole_file(self.folder / BEFORE / FILE) as copy:
                shutil.copyfile(self.folder / FILE, copy)
            self._extends = False
        kept = write(self.folder, overwrite=self.destination.overwrite)
        self.tally.kept = kept or self.tally.kept

    def _chosen(self, jobs: Iterable[Job], limit: int | None) -> Iterator[Job]:
        """The same choice is made again after an interruption, so only its outcome is saved."""
        keyframes, done, frames = Keyframes(), set(self.room.fusion.inputs), 0
        for job in jobs:
            if job.pending is None:
                yield job
                continue
            if job.pending.pose is None:
                self.tally.unusable[(job.pending.place or Place()).refusal or "no pose"] += 1
            elif not keyframes.wants(job.pending):
                self.tally.redundant += 1
            elif job.key[:_KEY_LETTERS] in done:
                self.tally.earlier += 1
            else:
                yield job
            if (frames := frames + 1) == limit:
                return

    def _viewer(self, stack: ExitStack, path: list[Array]) -> Callable[[], None]:
        streams = []
        if self.destination.rrd is not None or self.destination.view:
            from depthsight.mapping.view import layout, show_map
            from depthsight.viz.streams import live_stream, saved_stream

            if self.destination.rrd is not None:
                saved = stack.enter_context(saved_stream(self.destination.rrd, layout()))
                streams.append((saved, lambda: True))
            if self.destination.view:
                streams.append(stack.enter_context(live_stream(layout())))

        def show() -> None:
            for stream, is_open in streams:
                if path and is_open():
                    show_map(stream, self.room, path)

        return show


def _observed(voxel: float, reach: float, settings: Settings, scene: Scene) -> Observation | str:
    return why_unusable(scene.frame) or observe(scene, voxel, reach, settings.ignore)


class _Chore:
    """Work that is done now and then, and never takes more than a small share of the time."""

    def __init__(self, seconds: float, work: Callable[[], None]) -> None:
        self._seconds, self._work, self._due = seconds, work, time.monotonic() + seconds

    def do_if_due(self) -> None:
        if (start := time.monotonic()) >= self._due:
            self._work()
            end = time.monotonic()
            self._due = end + max(self._seconds, _REST * (end - start))
