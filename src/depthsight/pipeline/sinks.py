"""Outputs that take every frame of a run in turn: a data set, a ROS 2 recording and the viewer."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from depthsight.errors import InputError
from depthsight.io.writers.label_png import read_ids
from depthsight.io.writers.record import FrameRecord, restore
from depthsight.pipeline.job import Job
from depthsight.pipeline.results import refuse_input
from depthsight.pipeline.settings import Settings
from depthsight.scene import Scene
from depthsight.viz.palette import palette

Sink: TypeAlias = Callable[[Scene, FrameRecord], None]


@dataclass(frozen=True)
class Destination:
    """Where a run's results go.

    Attributes:
        out: the folder of each frame's files, or None for no such files.
        overwrite: compute finished frames again, and replace `mcap` and `rrd`.
        view: open a Rerun window.
        coco: write a COCO data set under `out`.
    """

    out: Path | None = None
    overwrite: bool = False
    mcap: Path | None = None
    rrd: Path | None = None
    view: bool = False
    coco: bool = False

    @property
    def coco_folder(self) -> Path | None:
        return self.out / "coco" if self.out and self.coco else None

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse to replace an input, or any other file unasked."""
        if self.coco_folder is not None:
            refuse_input(self.coco_folder / "images", inputs, "--out")
        for path, suffix in ((self.mcap, "mcap"), (self.rrd, "rrd")):
            if path is None:
                continue
            if path.suffix.lower() != f".{suffix}" or path.is_dir():
                raise InputError(f"{path}: give --{suffix} a file name that ends in .{suffix}.")
            refuse_input(path, inputs, f"--{suffix}")
            if path.exists() and not self.overwrite:
                raise InputError(f"{path}: exists; give another --{suffix}, or --overwrite.")

    def open_sinks(self, stack: ExitStack, settings: Settings) -> list[Sink]:
        """The sinks that were asked for; `stack` closes them."""
        sinks: list[Sink] = []
        names, tight = settings.class_names(), settings.tight_boxes
        if self.coco_folder is not None:
            from depthsight.io.writers.coco import open_coco

            coco = open_coco(
                self.coco_folder, names=settings.object_names(), overwrite=self.overwrite
            )
            sinks.append(stack.enter_context(coco))
        if self.mcap is not None:
            from depthsight.io.writers.mcap import open_mcap

            has_ids = "instances" in settings.outputs
            mcap = open_mcap(
                self.mcap, palette(names), tight=tight, instances=has_ids, ignore=settings.ignore
            )
            sinks.append(stack.enter_context(mcap))
        if self.rrd is not None or self.view:
            from depthsight.viz.viewer import live_view, saved_view

            views = [saved_view(self.rrd, names, tight)] if self.rrd else []
            views += [live_view(names, tight)] if self.view else []
            sinks += [partial(_show, stack.enter_context(view)) for view in views]
        return sinks


def _show(show: Callable[[Scene], None], scene: Scene, _: FrameRecord) -> None:
    show(scene)


def feed(sinks: Sequence[Sink], job: Job, class_names: tuple[str, ...]) -> None:
    """Pass a finished job on. One from an earlier run or a cluster is read back from its files."""
    if not sinks or job.record is None or job.exact is None or job.pending is None:
        return
    if (scene := job.scene) is None:
        files = job.record["files"]
        labels = read_ids(Path(files["labels"]))
        ids = read_ids(Path(files["instances"])) if "instances" in files else np.zeros_like(labels)
        scene = restore(job.exact, job.pending.read(), labels, ids, class_names)
    for sink in sinks:
        sink(scene, job.record)
