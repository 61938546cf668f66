"""What listing a source gives: frames that are not decoded yet, and what it leaves out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeAlias

from depthsight.errors import InputError
from depthsight.frame import Frame


@dataclass(frozen=True)
class PendingFrame:
    """A frame that is not decoded yet. It can be pickled, and read on any thread.

    Attributes:
        name: unique in its source, stable, and safe as a file name.
        files: the inputs.
        read: decodes the frame, or raises InputError for this frame alone.
    """

    name: str
    files: tuple[Path, ...]
    read: Callable[[], Frame]

    @classmethod
    def failed(cls, name: str, path: Path, cause: str) -> "PendingFrame":
        """A frame that is known to be bad; reading it says why."""
        return cls(name, (path,), partial(_refuse, f"{path}: {cause}"))

    def renamed(self, name: str) -> "PendingFrame":
        """The same frame under another name."""
        return PendingFrame(name, self.files, partial(_renamed, self.read, name))


@dataclass(frozen=True)
class LeftOut:
    """Frames or files of a source that give no result.

    Attributes:
        name: the source, or its stream or folder.
        count: how many; 0 if that is not known.
        is_fault: the source is damaged or incomplete. A camera's ordinary dropped frames are not.
        are_frames: false for masks, previews and other files that lie beside the frames.
    """

    name: str
    count: int
    reason: str
    is_fault: bool
    are_frames: bool = True

    def __str__(self) -> str:
        return f"{self.name}: {self.count or 'some'} left out: {self.reason}"


Listed: TypeAlias = PendingFrame | LeftOut


def _refuse(message: str) -> NoReturn:
    raise InputError(message)


def _renamed(read: Callable[[], Frame], name: str) -> Frame:
    return replace(read(), name=name)
