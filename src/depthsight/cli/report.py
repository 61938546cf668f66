"""What a run prints. Results go to standard output; errors, notes and progress do not."""

import json
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from depthsight.errors import DepthsightError, InputError
from depthsight.io.writers.record import DepthRecord, FloorRecord, FrameRecord, ObjectRecord
from depthsight.pipeline.job import Job

_MOST_LISTED = 8
_FIGURES = re.compile(r"[-\d.]")
_UNSEEN: dict[str | None, str] = {"mount": "from the mount", "carried": "from an earlier frame"}


def say(text: str) -> None:
    """Print on standard error."""
    print(text, file=sys.stderr)


class Report:
    """Prints a run's jobs as JSON lines, or as text: in full for one frame, else a line each."""

    def __init__(
        self, where: Path | None, *, as_json: bool, in_full: bool = False, each_frame: bool = False
    ) -> None:
        self.where, self.as_json = where, as_json
        self.in_full, self.each_frame = in_full, each_frame
        self.done = self.resumed = self.skipped = self.dropped = self.errors = 0
        self.is_count_short = False
        self.notes: Counter[str] = Counter()
        self._first_notes: dict[str, str] = {}  # notes that differ only in figures are one
        self._start = time.perf_counter()

    def follow(self, jobs: Iterable[Job]) -> None:
        """Run the jobs to their end. A run that is cut short still says how far it came."""
        prints_lines = (self.as_json or self.each_frame) and sys.stdout.isatty()
        try:
            with counter(shown=not (self.in_full or prints_lines)) as advance:
                for job in jobs:
                    self._add(job)
                    advance()
        except (DepthsightError, OSError, KeyboardInterrupt):
            if self.done:
                say(f"Stopped after {self._total()}")
            raise

    def finish(self) -> int:
        """Sum up, and return the exit status."""
        if self.done + self.errors == 0:
            raise InputError("No frame was found; check the input and the topic options.")
        for note, count in self.notes.items():
            frames = "" if self.in_full else f" ({count} of {self.done} frames)"
            say(f"note{frames}: {note}")
        if not self.in_full and self.done + self.skipped + self.dropped:
            print(self._total(), file=sys.stderr if self.as_json else sys.stdout)
        return 2 if self.errors else 0

    def _add(self, job: Job) -> None:
        if job.left_out is not None and not job.left_out.is_fault:
            self.dropped += job.left_out.count if job.left_out.are_frames else 0
            say(f"note: {job.left_out}")
            return
        if job.record is None:
            count = job.left_out.count if job.left_out else int(job.pending is not None)
            self.errors += 1
            self.skipped += count
            self.is_count_short |= count == 0
            named = job.pending is None or self.in_full or str(job.error).startswith(job.title)
            say(f"error: {'' if named else f'{job.title}: '}{job.left_out or job.error}")
            return
        self.done += 1
        self.resumed += job.resumed
        for note in job.record["notes"]:
            self.notes[self._first_notes.setdefault(_FIGURES.sub("", note), note)] += 1
        if self.as_json:
            print(json.dumps(job.record), flush=True)
        elif self.in_full:
            print(_in_full(job.record))
        elif self.each_frame:
            print(_in_brief(job.record), flush=True)
        for change in () if self.as_json else job.record["changes"] or ():
            thing = change["object"]
            line = f"{job.record['frame']}: {change['kind']}: {_object(thing)} (id {thing['id']})"
            print(printable(line), flush=True)

    def _total(self) -> str:
        read = self.done + self.skipped + self.dropped
        written = f"{self.done} written to {self.where}" if self.where else f"{self.done} labelled"
        if self.resumed:
            written += f" ({self.resumed} kept from an earlier run)"
        causes = {
            f"{self.skipped} skipped for the errors above": self.skipped,
            f"{self.dropped} for the notes above": self.dropped,
            "an unknown number more for the errors above": self.is_count_short,
        }
        why = ", ".join(cause for cause, applies in causes.items() if applies)
        text = f"{read} frame{'s' * (read != 1)} read: {written}, {read - self.done} left out"
        text += f" ({why})" if why else ""
        rate = (self.done - self.resumed) / (time.perf_counter() - self._start)
        return f"{text}; {rate:.1f} a second." if rate else f"{text}."


@contextmanager
def counter(*, shown: bool) -> Iterator[Callable[[], None]]:
    """A count of frames on a terminal. A recording's length is not known until its end."""
    if not (shown and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.completed:.0f} frames", TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda: progress.advance(task)


def _in_full(record: FrameRecord) -> str:
    shares = [f"{name} {share:.0%}" for name, share in record["classes"].items() if share >= 0.01]
    rows = [
        ("frame", "{}, {}x{}".format(record["frame"], *record["size"])),
        ("depth", _depth(record["depth"])),
        ("floor", _floor(record["floor"])),
        ("classes", ", ".join(shares)),
    ]
    if (objects := record["objects"]) is not None:
        listed = sorted(enumerate(objects, 1), key=lambda x: (x[1]["is_support"], not x[1]["name"]))
        rows.append(("objects", _how_many(objects)))
        rows += [("", f"#{number} {_object(thing)}") for number, thing in listed[:_MOST_LISTED]]
        if len(objects) > _MOST_LISTED:
            rows.append(("", "... (--json lists them all)"))
    if record["counts"] is not None:
        rows.append(("named", _counts(record)))
    rows += [("" if i else "files", path) for i, path in enumerate(record["files"].values())]
    return "\n".join(f"{title:9}{printable(text)}" for title, text in rows)


def _in_brief(record: FrameRecord) -> str:
    parts = [f"floor {_floor(record['floor'])}"]
    if record["objects"] is not None:
        parts.append(f"objects: {_how_many(record['objects'])}")
    if record["counts"] is not None:
        parts.append(_counts(record))
    return printable(f"{record['frame']}: {'; '.join(parts)}")


def _depth(depth: DepthRecord) -> str:
    if depth["median_m"] is None:
        return "none"
    return f"median {depth['median_m']:.2f} m, {depth['valid_fraction']:.0%} of the pixels"


def _floor(floor: FloorRecord) -> str:
    seen = "seen" if floor["seen"] else _UNSEEN.get(floor["source"], "not seen")
    height = floor["camera_height_m"]
    return seen if height is None else f"{seen}, {height:.2f} m under the camera"


def _object(thing: ObjectRecord) -> str:
    text = thing["class"] if thing["name"] is None else thing["name"]
    if thing["size"] is not None:
        text += ", {:.2f} x {:.2f} x {:.2f} m".format(*thing["size"])
    if thing["position"] is not None:
        text += f", {thing['position'][2]:.2f} m ahead"
    if (base := thing["rests_on"]) is not None:
        text += ", on the floor" if isinstance(base, str) else f", on #{base + 1}"
    return text


def _how_many(objects: list[ObjectRecord]) -> str:
    supports = sum(thing["is_support"] for thing in objects)
    under = f", and {supports} that they stand on" if supports else ""
    return f"{len(objects) - supports}{under}"


def _counts(record: FrameRecord) -> str:
    named = [f"{count} x {name}" for name, count in (record["counts"] or {}).items()]
    return ", ".join([*named, f"{record['unknown_objects']} unknown"])


def printable(text: str) -> str:
    """A name cannot start a new line or send codes to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
