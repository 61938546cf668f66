"""One frame on its way through a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from depthsight.errors import InputError
from depthsight.frame import Frame
from depthsight.io.read import PendingFrame
from depthsight.io.writers.record import FrameRecord, Measurements
from depthsight.scene import Scene


@dataclass(eq=False)
class Job:
    """Each stage fills in more. Only one thread has a job at a time.

    Attributes:
        name: the frame's name in its source.
        folder: where its files go, under the output folder; empty for a run of one source.
        pending: its input; None for a source that could not be listed.
        key: a name for the input, the model and the options together.
        exact: what `record` rounds, from which the scene can be restored.
        files: the content of each kind of output, until it is written.
        resumed: `record` comes from an earlier run.
        error: why the frame is skipped.
    """

    name: str
    folder: Path = Path()
    pending: PendingFrame | None = None
    key: str = ""
    frame: Frame | None = None
    scene: Scene | None = None
    record: FrameRecord | None = None
    exact: Measurements | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    resumed: bool = False
    error: str | None = None

    @property
    def title(self) -> str:
        """The frame's name in the run."""
        return (self.folder / self.name).as_posix()

    @property
    def open(self) -> bool:
        """It has no outcome yet."""
        return self.record is None and self.error is None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Make bad or unreadable input in the block this frame's error."""
        try:
            yield
        except (InputError, OSError) as error:
            self.error = str(error)
