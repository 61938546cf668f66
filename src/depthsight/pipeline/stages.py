"""The work on a frame: read, segment, encode. Local, live and cluster runs all call these."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Frame
from depthsight.io.writers.record import Found, describe, measurements
from depthsight.model.loading import load
from depthsight.model.model import Model
from depthsight.pipeline.job import Job
from depthsight.pipeline.outputs import encode_outputs
from depthsight.pipeline.settings import Settings

if TYPE_CHECKING:
    from depthsight.naming.gallery import Gallery


class Stages:
    """Loads the model for the first frame that needs it, so bad input is refused sooner."""

    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        self.settings = settings
        if model is not None:
            self.model = model

    @cached_property
    def model(self) -> Model:
        s = self.settings
        if s.threads is not None:
            cv2.setNumThreads(s.threads)
        return load(
            s.model, classes=s.classes, device=s.device, threads=s.threads, backbone=s.backbone
        )

    @property
    def batch(self) -> int:
        """Frames to segment at once. A CPU takes one, which is known without loading the model."""
        return 1 if self.settings.device == "cpu" else self.model.engine.batch

    @cached_property
    def gallery(self) -> "Gallery | None":
        s = self.settings
        if s.gallery is None:
            return None
        from depthsight.naming.gallery import Gallery

        return Gallery(s.gallery, create=False, threads=s.threads, backbone=s.backbone)

    def warm_up(self) -> None:
        """Load and compile now, so that a live camera's first frame does not wait for it."""
        self.segment([Job("blank", frame=Frame(np.zeros((480, 640, 3), np.uint8)))])

    def read(self, job: Job) -> Job:
        """Decode the input. Safe on any thread."""
        if job.open and job.pending is not None:
            with job.attempt():
                job.frame = job.pending.read()
                if job.frame.name != job.name:
                    job.frame = replace(job.frame, name=job.name)
        return job

    def segment(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """Run the networks on a batch, from one thread at a time."""
        todo = [(job, job.frame) for job in jobs if job.open and job.frame is not None]
        if not todo:
            return jobs
        gallery, model = self.gallery, self.model
        height, up = self.settings.camera_height, self.settings.up
        if len(todo) > 1:
            # A refusal that stops the batch is raised again below, by the frame that caused it.
            with suppress(InputError):
                scenes = model.segment_many([f for _, f in todo], camera_height=height, up=up)
                for (job, _), scene in zip(todo, scenes, strict=True):
                    job.scene = scene
        for job, frame in todo:
            with job.attempt():
                job.scene = job.scene or model.segment(frame, camera_height=height, up=up)
                if gallery is not None:
                    job.scene = replace(job.scene, finder=Found(gallery.name_objects(job.scene)))
                elif not self.settings.objects:
                    job.scene = replace(job.scene, finder=Found([]))
        return jobs

    def encode(self, job: Job) -> Job:
        """Make the record and the files' content. Safe on any thread."""
        if job.open and job.scene is not None:
            with job.attempt():
                job.files = encode_outputs(job.scene, self.settings)
                objects, named = self.settings.objects, self.settings.gallery is not None
                job.exact = measurements(job.scene)
                job.record = describe(job.scene, objects=objects, named=named)
                job.record["frame"] = job.title
        return job

    def all(self, jobs: Sequence[Job]) -> list[Job]:
        """Every stage in turn, on the calling thread."""
        return [self.encode(job) for job in self.segment([self.read(job) for job in jobs])]
