"""A calibration, from a file or from the numbers that a user gave."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, TypeAlias

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera
from depthsight.geometry.motions import OPENGL_AXES
from depthsight.io.calibration.files import load_tree, numbers_in
from depthsight.io.calibration.intrinsics import Fields, Intrinsics, from_fields, is_true
from depthsight.io.calibration.sections import Place, find_cameras
from depthsight.io.limits import as_path, check_file
from depthsight.io.pictures.depth import SCALES

CameraSpec: TypeAlias = Camera | Path | str | Sequence[float] | Array | None


@dataclass(frozen=True, eq=False)
class Entry:
    """One camera of a calibration, with what is said of the depth beside it.

    Attributes:
        names: the names above it in the file.
        stream: COLOUR, DEPTH, OTHER, or "" if the file does not say.
        depth_scale: units a metre.
        colour_from_depth: 4x4, in metres.
        aligned: whether the depth files are already in the colour camera's view.
        pose: a phone's world_from_camera, in a world whose y points up.
    """

    intrinsics: Intrinsics
    names: tuple[str, ...] = ()
    stream: str = ""
    depth_scale: float | None = None
    colour_from_depth: Array | None = None
    aligned: bool | None = None
    pose: Array | None = None


@dataclass(frozen=True, eq=False)
class Calibration:
    """All cameras of one file.

    Attributes:
        by_frame: those that it lists by a frame's number, as BOP does, or by its file's name.
    """

    source: str
    entries: tuple[Entry, ...]
    by_frame: dict[int | str, Entry] = field(default_factory=dict)

    def entry_of(self, picture: Path) -> Entry | None:
        """The camera that is listed for this picture."""
        numbers = map(int, re.findall(r"\d{1,18}", picture.stem)[-1:])
        keys: list[int | str] = [picture.name.lower(), picture.stem.lower(), *numbers]
        return next((self.by_frame[key] for key in keys if key in self.by_frame), None)

    def pose_of(self, picture: Path) -> Array | None:
        """The pose in a file of this picture's name; that of another frame's says nothing."""
        return self.entries[0].pose if Path(self.source).stem == picture.stem else None


def calibration_file(camera: CameraSpec) -> Path | None:
    """The file that `camera` names, if it names one."""
    if isinstance(camera, str):
        return None if numbers_in(camera) else Path(camera)
    return as_path(camera) if hasattr(camera, "__fspath__") else None


def load_calibration(camera: CameraSpec) -> Calibration | None:
    """The calibration in a file, a text of numbers, a matrix, four numbers or a Camera."""
    if camera is None:
        return None
    if path := calibration_file(camera):
        if "," in path.name and not os.path.lexists(path):
            raise InputError(f"--camera {camera}: no such file, nor the numbers fx,fy,cx,cy.")
        check_file(path)
        status = path.stat()
        return _load_file(path, status.st_size, (status.st_ino, status.st_mtime_ns))
    source = "--camera (camera= in Python)"
    if isinstance(camera, Camera):
        return Calibration(source, (Entry(Intrinsics(source, camera)),))
    return _interpret(source, camera)


@lru_cache(maxsize=8)
def _load_file(path: Path, length: int, version: tuple[int, ...]) -> Calibration:
    return _interpret(str(path), load_tree(path), length)


def _interpret(source: str, tree: Any, length: int = 0) -> Calibration:
    entries, by_frame = [], dict[int | str, Entry]()
    for place, fields in find_cameras(source, tree, length):
        entries.append(entry := _entry(source, place, fields))
        if isinstance(file := fields.get("file"), str):
            by_frame[PureWindowsPath(file).name] = entry
        elif entry.names and re.fullmatch(r"\d{1,18}", entry.names[0]):
            by_frame[int(entry.names[0])] = entry
    return Calibration(source, tuple(entries), by_frame)


def _entry(source: str, place: Place, fields: Fields) -> Entry:
    aligned = fields.get("aligned")
    return Entry(
        from_fields(source, fields),
        *place,
        _depth_scale(source, fields),
        _extrinsics(source, fields["extrinsics"]) if "extrinsics" in fields else None,
        None if aligned is None else is_true(aligned),
        _phone_pose(fields.get("phone pose", "")),
    )


def _phone_pose(values: list[float] | str) -> Array | None:
    """ARKit's camera has y up and z backwards."""
    if isinstance(values, str) or len(values) != 16:
        return None
    pose = np.reshape(values, (4, 4))
    return pose @ OPENGL_AXES if np.isfinite(pose).all() else None


def _depth_scale(source: str, fields: Fields) -> float | None:
    """Units a metre. The three meanings of `depth_scale` lie orders of magnitude apart."""
    value = fields.get("factor", fields.get("scale", fields.get("metres a unit")))
    if value is None and isinstance(bare := fields.get("any scale"), list) and bare >= [1000]:
        value = bare  # Replica's; a smaller `scale` is that of a picture or a scene
    if value is None:
        return None
    if isinstance(value, str):
        value = [SCALES[value]] if value in SCALES else []
        fields = {"factor": value}
    if len(value) != 1 or not 1e-6 <= value[0] <= 1e6:
        raise InputError(f"{source}: the depth scale is no usable number; give units a metre.")
    scale: float = value[0]
    if scale < 0.02 or value is fields.get("metres a unit"):
        return float(f"{1 / scale:.6g}")  # metres a unit, as RealSense has it
    if "factor" in fields:
        return None if scale == 1 else scale  # 1 is for depth that is in metres already
    return 1000 / scale if scale < 20 else scale  # BOP's millimetres a unit


def _extrinsics(source: str, values: list[float] | str) -> Array:
    if isinstance(values, list) and len(values) in (12, 16) and all(map(math.isfinite, values)):
        transform = np.vstack([np.reshape(values[:12], (3, 4)), [0, 0, 0, 1]])
        turn, shift = transform[:3, :3], transform[:3, 3]
        rigid = np.allclose(turn @ turn.T, np.eye(3), atol=0.01) and not any(values[12:15])
        if rigid and np.linalg.norm(shift) < 1:
            return transform
    raise InputError(
        f"{source}: depth_to_color is not a rotation with a short translation; give a 4x4 "
        "matrix, row by row, in metres."
    )
