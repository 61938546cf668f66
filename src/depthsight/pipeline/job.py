"""One frame on its way through a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from depthsight.errors import InputError
from depthsight.frame import Frame
from depthsight.io.read import LeftOut, PendingFrame
from depthsight.io.writers.record import FrameRecord, Measurements
from depthsight.scene import Scene


class Origin(TypedDict):
    """Two ways to know a frame again. In both, the colour comes first and the depth may be missing.

    Attributes:
        files: the states of its pictures or its recording, which hold however they are read.
        pixels: checksums of what was read, which hold wherever the files are moved.
    """

    files: list[str]
    pixels: list[int]


@dataclass(eq=False)
class Job:
    """Each stage fills in more. Only one thread has a job at a time.

    Attributes:
        name: the frame's name in its source.
        folder: where its files go, under the output folder; empty for a run of one source.
        pending: its input; None for a source that could not be listed, and with `left_out`.
        key: a name for the input, the model and the options that decide the scene.
        value: what the stages' `extract` made of the scene.
        exact: what `record` rounds, from which the scene can be restored.
        files: the content of each kind of output, until it is written.
        resumed: `record` comes from an earlier run.
        error: why the frame is skipped.
        left_out: the job is no frame, but stands for those that its source does not give.
    """

    name: str
    folder: Path = Path()
    pending: PendingFrame | None = None
    key: str = ""
    origin: Origin = field(default_factory=lambda: Origin(files=[], pixels=[]))
    frame: Frame | None = None
    scene: Scene | None = None
    value: object = None
    record: FrameRecord | None = None
    exact: Measurements | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    resumed: bool = False
    error: str | None = None
    left_out: LeftOut | None = None

    @property
    def title(self) -> str:
        """The frame's name in the run."""
        return (self.folder / self.name).as_posix()

    @property
    def sequence(self) -> tuple[Path, str]:
        """The same for the frames that one camera took one after the other."""
        return self.folder, self.pending.sequence if self.pending else ""

    @property
    def open(self) -> bool:
        """It has no outcome yet."""
        return self.record is None and self.error is None and self.left_out is None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Make bad or unreadable input in the block this frame's error."""
        try:
            yield
        except (InputError, OSError) as error:
            self.error = str(error)
