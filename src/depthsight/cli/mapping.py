"""`depthsight map` and `depthsight find` without their option parsing."""

import json
import signal
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from depthsight.cli.report import counter, printable, say
from depthsight.cli.runs import stop_request
from depthsight.errors import InputError
from depthsight.frame import WORLD
from depthsight.mapping.map import Map
from depthsight.mapping.outputs import GRID, OUTPUTS, describe
from depthsight.mapping.storage import FILE
from depthsight.mapping.things import MapObject
from depthsight.naming.vocabulary import Vocabulary
from depthsight.pipeline.job import Job
from depthsight.pipeline.mapping import MapRun, Tally
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.sinks import Destination
from depthsight.pipeline.sources import Sources

_NEAREST = 3  # things that are shown although none fits
_REMEDIES = {
    "no pose": "give a recording's frame with --world, such as odom, or a file with --poses",
    "no depth": "give depth pictures beside the colour",
    "no calibration": "give it with --camera",
}


def open_or_start(
    folder: Path, voxel: float | None, reach: float | None, classes: tuple[str, ...], anew: bool
) -> Map:
    """The map in `folder`, if there is one and the options fit it."""
    if anew or not (folder / FILE).exists():
        return Map(reach=reach) if voxel is None else Map(voxel, reach=reach)
    room, remedy = Map.open(folder), "or start anew with --overwrite or another --out."
    for name, given, own in (("voxel", voxel, room.voxel), ("reach", reach, room.fusion.reach)):
        if given not in (None, own):
            raise InputError(f"{folder}: its {name} is {own:g} m; leave out --{name}, {remedy}")
    if room.frames and room.class_names != classes:
        raise InputError(f"{folder}: was made with other classes; give that --model, {remedy}")
    return room


def run_map(
    room: Map,
    sources: Sources,
    settings: Settings,
    destination: Destination,
    names: Path | None,
    limit: int | None,
    cluster: str | None,
) -> int:
    """Fuse, save and print the outcome. Returns the exit status."""
    words = None
    if names is not None:
        words = Vocabulary(names, threads=settings.threads)
    run, errors = MapRun(room, settings, destination), 0
    with stop_request() as stop:
        try:
            with (
                closing(run.fuse(sources, limit, cluster, say)) as jobs,
                counter(shown=True) as tick,
            ):
                for job in jobs:
                    errors += _reported(job)
                    tick()
                    if stop.is_set():
                        break
        except InputError:  # such as a lost cluster
            if run.tally.fused:
                run.checkpoint()
            raise
        if run.tally.fused and (stop.is_set() or words is not None):
            run.checkpoint()
    if stop.is_set():
        again = "Without --overwrite, the" if destination.overwrite else "The"
        say(f"Interrupted after {run.tally.fused} frames. {again} same command goes on from here.")
        return 128 + signal.SIGINT
    if not run.tally.fused + run.tally.earlier:
        if errors:
            return 2
        raise InputError(_why_nothing(run.tally))
    if words is not None:
        room.name_objects(words)
    lengths: dict[str, Any] = dict(settings.grid)
    run.save(partial(room.save, **lengths))
    print(_summary(room, run.tally, run.folder))
    return 2 if errors else 0


def _reported(job: Job) -> bool:
    """Print what went wrong with a job, and return whether that is an error."""
    if job.left_out is not None:
        say(f"{'error' if job.left_out.is_fault else 'note'}: {job.left_out}")
        return job.left_out.is_fault
    if job.error is not None:
        is_named = job.pending is None or job.error.startswith(job.title)
        say(f"error: {'' if is_named else f'{job.title}: '}{job.error}")
    return job.error is not None


def _why_nothing(tally: Tally) -> str:
    if not tally.unusable:
        return "No frame was found; check the input and the topic options."
    reason = tally.unusable.most_common(1)[0][0]
    if reason not in _REMEDIES:
        return reason
    return f"The frames have {reason}, which a map needs; {_REMEDIES[reason]}."


def _summary(room: Map, tally: Tally, folder: Path) -> str:
    counts = {
        "fused": tally.fused,
        "in the map already": tally.earlier,
        "that add nothing": tally.redundant,
        **{f"skipped ({reason})": count for reason, count in tally.unusable.items()},
    }
    kinds = Counter(thing.name or room.class_names[thing.label] for thing in room.objects)
    things = ", ".join(f"{count} x {name}" for name, count in kinds.most_common())
    rows = [
        ("frames", ", ".join(f"{count} {fate}" for fate, count in counts.items() if count)),
        ("poses", f"in {room.world or WORLD}"),
        ("objects", f"{len(room.objects)}{': ' if things else ''}{things}"),
    ]
    if not room.has_floor:
        rows.append(
            ("floor", f"not seen, so there is no {GRID}; --camera-height and --up state it")
        )
    files = [str(path) for name in (FILE, *OUTPUTS) if (path := folder / name).exists()]
    rows += [("" if index else "files", file) for index, file in enumerate(files)]
    if tally.kept is not None:
        rows.append(("kept", f"{tally.kept} has the files that were edited or of another map"))
    return "\n".join(f"{title:9}{printable(text)}" for title, text in rows)


def print_found(room: Map, things: list[MapObject], as_json: bool) -> None:
    """The outcome of `Map.find`: as JSON every thing, and as text those that fit."""
    if as_json:
        for thing in things:
            fit = {"score": round(thing.score or 0, 4), "fits": thing.fits}
            print(json.dumps({**describe(thing, room.class_names), **fit}))
        return
    fitting = [thing for thing in things if thing.fits]
    if not fitting:
        print("Nothing fits. The nearest are:" if things else "The map has no objects.")
    for thing in fitting or things[:_NEAREST]:
        place = "at {:.2f}, {:.2f}, {:.2f}".format(*thing.position)
        size = "{:.2f} x {:.2f} x {:.2f} m".format(*thing.size)
        name = printable(thing.name or room.class_names[thing.label])
        print(f"#{thing.id} {name}, score {thing.score:.2f}, {place}, {size}")
