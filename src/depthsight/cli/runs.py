"""`depthsight segment` without its option parsing. Each function returns the exit status."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice, takewhile
from pathlib import Path

from depthsight.cli.report import Report, printable, say
from depthsight.errors import InputError
from depthsight.pipeline.job import Job
from depthsight.pipeline.run import run_files, run_live
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.sinks import Destination
from depthsight.pipeline.sources import Sources
from depthsight.pipeline.stages import Stages

_LIVE = "realsense"
_INTERRUPTED = 130


def is_live(inputs: Sequence[str]) -> bool:
    """Whether the input is `realsense`, `realsense:SERIAL` or `realsense:FILE`."""
    if len(inputs) != 1 or inputs[0].partition(":")[0] != _LIVE:
        return False
    if Path(inputs[0]).exists():
        raise InputError(
            f"{inputs[0]}: names both a path and a camera; give ./{inputs[0]} for the path, "
            f"or {_LIVE}: for the camera."
        )
    return True


def segment_files(
    sources: Sources,
    settings: Settings,
    destination: Destination,
    limit: int | None = None,
    as_json: bool = False,
    cluster: str | None = None,
) -> int:
    """Segment files, and print the outcome."""
    report = Report(
        destination.out,
        as_json=as_json,
        in_full=sources.is_one_frame,
        each_frame=settings.gives_names,
    )
    jobs = run_files(sources, Stages(settings), destination, cluster=cluster, limit=limit, say=say)
    try:
        with closing(jobs):
            report.follow(jobs)
    except KeyboardInterrupt:
        again = "starts anew" if destination.overwrite else "goes on from here"
        again = "tracks this input anew" if settings.track else again
        say(f"Interrupted. The same command {again}.")
        return _INTERRUPTED
    return _finish(report, destination)


def segment_live(
    source: str,
    settings: Settings,
    destination: Destination,
    limit: int | None = None,
    as_json: bool = False,
    every: int = 1,
) -> int:
    """Segment a RealSense camera's newest frame, again and again, until Ctrl-C or `limit`."""
    from depthsight.io.realsense import open_realsense

    device = source.partition(":")[2]
    settings.check()
    destination.check([Path(device)] if device else [])
    stages = Stages(settings, is_live=True)
    with open_realsense(device, stages.warm_up) as frames, stop_request() as stop:
        report = Report(destination.out, as_json=as_json, each_frame=True)
        running = takewhile(lambda _: not stop.is_set(), frames)
        wanted = islice(running, 0, limit and (limit - 1) * every + 1, every)
        jobs = run_live((Job(f.name, pending=f) for f in wanted), stages, destination)
        try:
            with closing(jobs):
                report.follow(jobs)
        finally:
            for change in stages.end_sequence():
                name = printable(change.thing.name or "unknown")
                say(f"note: {change.kind} in the last frames: {name} (id {change.thing.id})")
    return _finish(report, destination)


def _finish(report: Report, destination: Destination) -> int:
    status = report.finish()
    if destination.coco_folder and report.done:
        say(f"The COCO data set is in {destination.coco_folder}; `depthsight train` reads it.")
    return status


@contextmanager
def stop_request() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set an event, so that a run ends between frames with its files whole."""
    stop = threading.Event()
    before = {s: signal.signal(s, lambda *_: stop.set()) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
