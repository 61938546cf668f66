"""What listing a source gives: frames that are not decoded yet, and what it leaves out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeAlias

from depthsight.errors import InputError
from depthsight.frame import Array, Frame


@dataclass(frozen=True, eq=False)
class Place:
    """Where a frame was taken: its `pose`, `world`, `links` and `pose_refusal`. All are checked."""

    pose: Array | None = None
    world: str | None = None
    links: Mapping[str, Array] = field(default_factory=dict)
    refusal: str | None = None


@dataclass(frozen=True)
class PendingFrame:
    """A frame that is not decoded yet. It can be pickled, and read on any thread.

    Attributes:
        name: unique in its source, stable, and safe as a file name.
        files: the inputs.
        read: decodes the frame, or raises InputError for this frame alone.
        stamp_ns, place: what the frame will have, where that is known without decoding it.
        sequence: the name of its sequence, in a folder of several.
    """

    name: str
    files: tuple[Path, ...]
    read: Callable[[], Frame]
    stamp_ns: int | None = None
    place: Place | None = None
    sequence: str = ""

    @property
    def pose(self) -> Array | None:
        """world_from_camera, if it is known."""
        return None if self.place is None else self.place.pose

    @classmethod
    def failed(cls, name: str, path: Path, cause: str) -> "PendingFrame":
        """A frame that is known to be bad; reading it says why."""
        return cls(name, (path,), partial(_refuse, f"{path}: {cause}"))

    def renamed(self, name: str) -> "PendingFrame":
        """The same frame under another name."""
        return replace(self, name=name, read=partial(_renamed, self.read, name))

    def placed(self, place: Place) -> "PendingFrame":
        """The same frame with a pose, or with the reason why it has none."""
        return replace(self, place=place, read=partial(_placed, self.read, place))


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


def _placed(read: Callable[[], Frame], place: Place) -> Frame:
    """Nobody else has the new frame yet, and `replace` would copy its pictures."""
    frame = read()
    pose = None if place.pose is None else place.pose.copy()
    vars(frame).update(pose=pose, world=place.world, links=place.links, pose_refusal=place.refusal)
    return frame
