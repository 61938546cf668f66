"""The work on a frame: read, segment, encode. Local, live and cluster runs all call these."""

import threading
import warnings
import zlib
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Camera, Frame, Size
from depthsight.io.writers.record import describe, measurements
from depthsight.model.loading import load
from depthsight.model.model import Model, MountWarning, describe_contradiction
from depthsight.objects.within import choose_objects
from depthsight.pipeline.job import Job
from depthsight.pipeline.outputs import encode_outputs
from depthsight.pipeline.settings import Settings
from depthsight.scene import Change, Scene
from depthsight.threads import batches, core_each, threaded

if TYPE_CHECKING:
    from depthsight.mapping.tracking.tracker import Tracker
    from depthsight.naming.gallery import Gallery
    from depthsight.naming.vocabulary import Vocabulary
    from depthsight.naming.voting import NameVotes

_MOST_THREADS = 16
_ROW_STEP = 4  # enough rows to tell two frames apart, at a fraction of the time


class Stages:
    """Loads the model for the first frame that needs it, so bad input is refused sooner.

    Args:
        extract: makes each job's `value` of its scene, on any thread. For a cluster, whose scenes
            stay on the workers, it and its results have to pickle.
        is_live: tracked objects are named in the background, so that no frame waits for it.
    """

    def __init__(
        self,
        settings: Settings,
        model: Model | None = None,
        extract: Callable[[Scene], object] | None = None,
        *,
        is_live: bool = False,
    ) -> None:
        warnings.simplefilter("ignore", MountWarning)  # the record has it as a note
        self.settings, self.extract, self._is_live = settings, extract, is_live
        self._sequence: object = None
        self._tracker: Tracker | None = None
        self._votes: NameVotes | None = None
        self._model, self._loading = model, threading.Lock()

    @property
    def model(self) -> Model:
        s = self.settings
        with self._loading:
            if self._model is None:
                if s.threads is not None:
                    cv2.setNumThreads(s.threads)
                self._model = load(
                    s.model,
                    classes=s.classes,
                    device=s.device,
                    threads=s.threads,
                    backbone=s.backbone,
                )
            return self._model

    @property
    def batch(self) -> int:
        """Frames to segment at once. A CPU takes one, which is known without loading the model."""
        is_single = self.settings.device == "cpu" or self.settings.track
        return 1 if is_single else self.model.engine.batch

    @cached_property
    def gallery(self) -> "Gallery | None":
        s = self.settings
        if s.gallery is None:
            return None
        from depthsight.naming.gallery import Gallery

        return Gallery(s.gallery, create=False, threads=s.threads, backbone=s.backbone)

    @cached_property
    def vocabulary(self) -> "Vocabulary | None":
        s = self.settings
        if not s.names:
            return None
        from depthsight.naming.vocabulary import Vocabulary

        return Vocabulary(s.names, threads=s.threads, backbone=s.backbone)

    def warm_up(self, size: Size) -> None:
        """Load and compile now, so that a live camera's first frame does not wait for it."""
        rgb, depth = np.zeros((size[1], size[0], 3), np.uint8), np.ones(size[::-1])
        self.finish(Job("blank", frame=Frame(rgb, depth, Camera.usual(size))))
        self.end_sequence()

    def end_sequence(self) -> tuple[Change, ...]:
        """Forget what was tracked, and return the changes that still waited for their names."""
        votes, self._sequence, self._tracker, self._votes = self._votes, None, None, None
        return () if votes is None else votes.close()

    def read(self, job: Job) -> Job:
        """Decode the input. Safe on any thread."""
        if job.open and job.pending is not None:
            with job.attempt():
                job.frame = job.pending.read()
                job.origin["pixels"] = _checksums(job.frame)
        return job

    def segment(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """Run the networks on a batch. To track or to name, from one thread at a time."""
        todo = [(job, job.frame) for job in jobs if job.open and job.frame is not None]
        if not todo:
            return jobs
        model, height, up = self.model, self.settings.camera_height, self.settings.up
        if len(todo) > 1:
            # A refusal that stops the batch is raised again below, by the frame that caused it.
            with suppress(InputError):
                frames = [frame for _, frame in todo]
                scenes = model.segment_many(frames, camera_height=height, up=up, copy=False)
                for (job, _), scene in zip(todo, scenes, strict=True):
                    job.scene = scene
        for job, frame in todo:
            if job.sequence != self._sequence:
                self._begin_sequence(job.sequence)
            with job.attempt():
                if self._tracker is not None:
                    job.scene = self._tracker.segment(
                        frame, camera_height=height, up=up, copy=False
                    )
                elif job.scene is None:
                    job.scene = model.segment(frame, camera_height=height, up=up, copy=False)
                if self._votes is not None:
                    job.scene = self._votes.name_scene(self._chosen(job.scene))
        return jobs

    def encode(self, job: Job) -> Job:
        """Make the record and the files' content. Safe on any thread."""
        if job.open and job.scene is not None:
            with job.attempt():
                s = self.settings
                named, tight = s.gives_names, s.tight_boxes
                job.scene = job.scene if named else self._chosen(job.scene)
                job.value = self.extract(job.scene) if self.extract else None
                job.files = encode_outputs(job.scene, s)
                job.exact = measurements(job.scene, tight)
                job.record = describe(
                    job.scene, objects=s.objects, named=named, tight=tight, tracked=s.track
                )
                job.record["frame"] = job.title
                if job.scene.floor.contradiction is not None:
                    job.record["notes"].append(describe_contradiction(job.scene.floor))
        return job

    def _begin_sequence(self, sequence: object) -> None:
        """Each has a new tracker, so that its ids and names do not depend on what ran before."""
        self.end_sequence()
        if self.settings.track:
            from depthsight.mapping.tracking.tracker import Tracker

            self._tracker = Tracker(self.model)
        if self.settings.gives_names:
            from depthsight.naming.voting import NameVotes

            background = self._is_live and self.settings.track
            self._votes = NameVotes(self.gallery, self.vocabulary, background=background)
        self._sequence = sequence

    def _chosen(self, scene: Scene) -> Scene:
        """The scene with the objects that were asked for."""
        if not self.settings.objects:
            return scene.with_objects([])
        return choose_objects(scene, self.settings.within, self.settings.ignore)

    def finish(self, job: Job) -> Job:
        """Every stage in turn, on the calling thread: the least delay, for a live camera."""
        return self.encode(self.segment([self.read(job)])[0])

    def overlapped(self, jobs: Iterable[Job]) -> Generator[Job]:
        """`finish` for many jobs, with every core at work.

        Where frames have to pass the networks in turn, other threads read the next ones and encode
        the last.
        """
        s = self.settings
        if s.device == "cpu" and not (s.track or s.gives_names):
            yield from core_each(self.finish, jobs, s.threads)
            return
        cores = min(self.settings.threads or cv2.getNumberOfCPUs(), _MOST_THREADS)
        threads = max(2, cores // 4 if self.batch == 1 else cores // 2)
        ahead = max(self.batch, threads + 1)
        with closing(threaded(self.read, jobs, threads, ahead)) as read:
            segmented = chain.from_iterable(map(self.segment, batches(read, self.batch)))
            yield from threaded(self.encode, segmented, threads, ahead, eager=True)


def _checksums(frame: Frame) -> list[int]:
    pictures = [frame.rgb] if frame.depth is None else [frame.rgb, frame.depth]
    return [zlib.crc32(picture[::_ROW_STEP].tobytes()) for picture in pictures]
