"""A box in space: where objects are wanted, or where the robot's own body is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import WORLD, Array, Frame

_FORM = (
    "x0,y0,z0,x1,y1,z1 in metres, in the camera's frame, or after FRAME: in a recording's frame "
    "or the poses' world"
)


@dataclass(frozen=True)
class Region:
    """A box along the axes of a coordinate frame.

    Attributes:
        corners: x0, y0, z0, x1, y1, z1 of two opposite corners, in metres. They may be infinite.
        frame: one of a `Frame`'s `links`, or its `world`; None for the camera's.

    Example:
        >>> Region.parse("base_link:0,-0.3,0,0.5,0.3,inf")
        Region(corners=(0.0, -0.3, 0.0, 0.5, 0.3, inf), frame='base_link')
    """

    corners: tuple[float, ...]
    frame: str | None = None

    def __post_init__(self) -> None:
        try:
            low, high = np.array(self.corners, float).reshape(2, 3).tolist()
        except (TypeError, ValueError):
            raise InputError(f"A box is {self.corners!r}; give {_FORM}.") from None
        if not all(a < b or b < a for a, b in zip(low, high, strict=True)):
            raise InputError(f"A box is {self.corners!r}, which holds no space; give {_FORM}.")
        object.__setattr__(self, "corners", (*low, *high))
        object.__setattr__(self, "frame", (self.frame or "").strip().lstrip("/") or None)

    @classmethod
    def parse(cls, text: str, option: str = "A box") -> "Region":
        """From six numbers, perhaps after `FRAME:`. `option` is what a refusal calls the text."""
        frame, _, numbers = text.rpartition(":")
        try:
            corners = tuple(map(float, numbers.replace(",", " ").split()))
        except ValueError:
            corners = ()
        try:
            return cls(corners, frame)
        except InputError:
            cause = ", which holds no space" if len(corners) == 6 else ""
            raise InputError(f"{option} is {text!r}{cause}; give {_FORM}.") from None

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest x, y and z."""
        low, high = np.sort(np.reshape(self.corners, (2, 3)), axis=0)
        return low, high

    def from_camera(self, frame: Frame) -> Array:
        """The 4x4 transform from the camera's frame to the box's, or InputError if not known."""
        if self.frame is None or self.frame == frame.frame_id:
            return np.eye(4)
        if self.frame in frame.links:
            return frame.links[self.frame]
        if self.frame == (frame.world or WORLD) and frame.pose is not None:
            return frame.pose
        raise InputError(
            frame.pose_refusal
            or f"{frame.name}: nothing links the camera to {self.frame} at that time; give the "
            "box in the camera's frame, or in one that the recording or the poses have."
        )

    def holds(self, points: Array, frame: Frame) -> Array:
        """(N,) bool: which of (N, 3) points in the frame's camera lie inside. NaN does not."""
        x, y, z = np.asarray(points).T
        inside = np.ones(len(x), bool)
        rows = self.from_camera(frame)[:3].tolist()
        for (a, b, c, shift), low, high in zip(rows, *self.bounds, strict=True):
            along = a * x + b * y + c * z  # without the shift, which float32 may not hold
            inside &= (along >= float(low - shift)) & (along <= float(high - shift))
        return inside


RegionSpec: TypeAlias = Region | str | Sequence[float] | Array


def as_regions(boxes: Iterable[RegionSpec] | RegionSpec) -> tuple[Region, ...]:
    """Boxes that are each a `Region`, its text or six numbers; or one such box."""
    listed = [boxes] if isinstance(boxes, Region | str) else list(boxes)
    if listed and all(isinstance(box, int | float | np.number) for box in listed):
        return (Region(tuple(listed)),)  # type: ignore[arg-type]
    return tuple(map(_as_region, listed))


def _as_region(box: object) -> Region:
    if isinstance(box, Region):
        return box
    return Region.parse(box) if isinstance(box, str) else Region(box)  # type: ignore[arg-type]


def frames_of(regions: Iterable[Region | None]) -> tuple[str, ...]:
    """The coordinate frames that a reader has to link to the camera for these boxes."""
    return tuple(sorted({region.frame for region in regions if region and region.frame}))
