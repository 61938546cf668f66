"""Reading frames from a pair of files, a folder, a recording or a cloud."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera, Frame, Size
from depthsight.geometry.points import resize_nearest

CameraSpec = Camera | Path | str | Sequence[float] | None


@dataclass(frozen=True)
class PendingFrame:
    """A frame that is not decoded yet: small, picklable and safe to read on any thread."""

    name: str
    files: tuple[Path, ...]
    read: Callable[[], Frame]


def read_colour(path: str | Path) -> Array:
    """(H, W, 3) uint8 RGB."""
    image = cv2.imread(str(path), cv2.IMREAD_COLOR)
    if image is None:
        raise InputError(f"{path}: not a picture; give a PNG or JPEG file.")
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def read_depth(path: str | Path, depth_unit: str | float | None = None) -> Array:
    """(H, W) float32 metres; holes are 0."""
    raw = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if raw is None or raw.dtype != np.uint16:
        raise InputError(f"{path}: not a depth picture; give a 16-bit PNG file.")
    raw[raw == 65535] = 0
    per_metre = {None: 1000, "mm": 1000, "m": 1, "tum": 5000}.get(depth_unit, depth_unit)
    return raw.astype(np.float32) / np.float32(per_metre)


def read_camera(camera: CameraSpec, size: Size) -> Camera | None:
    """The camera of a picture of `size`, from a file, "fx,fy,cx,cy" or four numbers."""
    if camera is None or isinstance(camera, Camera):
        return camera
    if not isinstance(camera, str | Path):
        return Camera(*camera)
    if not Path(camera).exists():
        return Camera(*map(float, str(camera).split(",")))
    k = np.loadtxt(camera)
    return Camera(k[0, 0], k[1, 1], k[0, 2], k[1, 2])


def read_frame(rgb, depth=None, camera=None, *, depth_unit=None, name=None) -> Frame:
    """Read one frame."""
    colour = read_colour(rgb)
    size = colour.shape[1], colour.shape[0]
    metres = None if depth is None else resize_nearest(read_depth(depth, depth_unit), size)
    return Frame(
        colour,
        metres,
        read_camera(camera, size),
        name=name or Path(rgb).stem,
        unit_assumed=depth_unit is None,
    )


def pending_pair(rgb, depth=None, camera=None, *, depth_unit=None) -> PendingFrame:
    """A pair of files, to be read later."""
    files = tuple(Path(path) for path in (rgb, depth) if path is not None)
    read = partial(read_frame, rgb, depth, camera, depth_unit=depth_unit)
    return PendingFrame(Path(rgb).stem, files, read)


def list_frames(
    path, camera=None, *, depth_unit=None, color_topic=None, depth_topic=None
) -> Iterator[PendingFrame]:
    """The frames of a folder, in order, without decoding them."""
    for rgb in sorted((Path(path) / "rgb").iterdir()):
        depth = Path(path) / "depth" / f"{rgb.stem}.png"
        yield pending_pair(rgb, depth, camera, depth_unit=depth_unit)


def read_frames(path, camera=None, **options) -> Iterator[Frame]:
    """Read the frames of a folder one at a time."""
    for pending in list_frames(path, camera, **options):
        yield pending.read()
