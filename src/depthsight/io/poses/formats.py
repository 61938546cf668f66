"""The poses in a file, as world_from_camera in the optical frame's axes."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, is_rigid_motion
from depthsight.geometry.motions import OPENGL_AXES, from_quaternions
from depthsight.io.limits import ARRAY_ERRORS, check_file, decoding
from depthsight.io.poses.table import REMEDY, Table, read_table, refusal

MAX_BYTES = 256 * 2**20  # hours of a motion capture
PHONE_POSE = "cameraPoseARFrame"
_LAST_ROW = (0, 0, 0, 1)
_UNIT_LENGTH = 0.02  # a quaternion that is further from length 1 is none
_PLAIN_WIDTHS = (7, 12, 16)  # a quaternion with its position, or a matrix; one more is a stamp


@dataclass(frozen=True, eq=False)
class PoseList:
    """What one file says.

    Attributes:
        poses: (N, 4, 4), all NaN where the pose is lost.
        stamps: (N,) the column before the poses: times in any unit, or the frames' numbers.
        is_numbered: the file says that the stamps are the frames' numbers.
        names: of each pose's picture.
    """

    path: Path
    poses: Array
    stamps: Array | None = None
    is_numbered: bool = False
    names: list[str] | None = None


def load_poses(path: Path) -> PoseList:
    """Read a file of any format that the manual lists."""
    check_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: is past the limit of {MAX_BYTES // 2**20} MB for poses; thin them out."
        )
    if path.suffix.lower() == ".npy":
        with decoding(path, "poses", *ARRAY_ERRORS, remedy=REMEDY):
            values = np.load(path).astype(float)
        return _from_array(path, values)
    with decoding(path, "poses", UnicodeError, remedy="Save it as UTF-8 text."):
        text = path.read_text("utf-8-sig")
    if text.lstrip().startswith("{"):
        with decoding(path, "poses", ValueError, RecursionError):
            tree = json.loads(text)
        return _from_json(path, tree)
    return _from_table(path, read_table(path, text))


def _from_array(path: Path, values: Array) -> PoseList:
    if values.size == 0 or values.ndim not in (2, 3):
        raise refusal(path, f"the array has shape {values.shape}")
    if values.shape[-2:] in ((3, 4), (4, 4)):
        values = values.reshape(-1, values.shape[-2] * 4)
    rows = values.reshape(len(values), -1).tolist()
    return _from_table(path, Table(rows, [*range(1, len(rows) + 1)]))


def _from_table(path: Path, table: Table) -> PoseList:
    widths = Counter(map(len, table.rows))
    width = widths.most_common(1)[0][0]
    # Before each matrix of four lines, Redwood's logs have three numbers, and others have one.
    captions = (1, 3) if width == 4 else ()
    for row, line in zip(table.rows, table.lines, strict=True):
        if len(row) not in (width, *captions):
            raise refusal(path, f"line {line} has {len(row)} numbers, and most have {width}")
    values = np.array([row for row in table.rows if len(row) == width])
    lines = [line for row, line in zip(table.rows, table.lines, strict=True) if len(row) == width]
    if width == 4:
        height = _matrix_height(path, values)
        return PoseList(path, _matrices(path, values.reshape(-1, 4 * height), lines[::height]))
    stamps = None
    if width == 9:  # RTAB-Map adds an id to TUM's columns
        values, width = values[:, :8], 8
    if width - 1 in _PLAIN_WIDTHS:
        stamps, values = values[:, 0], values[:, 1:]
    elif width not in _PLAIN_WIDTHS:
        raise refusal(path, f"its lines have {width} numbers")
    build = _motions if values.shape[1] == 7 else _matrices
    return PoseList(path, build(path, values, lines), stamps, table.is_numbered)


def _matrix_height(path: Path, rows: Array) -> int:
    """Whether the matrices have their last row, 0 0 0 1, or only the three above it."""
    if len(rows) % 4 == 0 and (len(rows) % 3 or (rows[3::4, 3] == 1).any()):
        return 4
    if len(rows) % 3 or (rows == _LAST_ROW).all(1).any():
        raise refusal(path, f"{len(rows)} lines of four numbers are no whole 4x4 matrices")
    return 3


def _motions(path: Path, values: Array, lines: list[int]) -> Array:
    """From rows of x, y, z, qx, qy, qz and qw. A quaternion of zeros is a lost pose."""
    known = np.isfinite(values).all(1) & values[:, 3:].any(1)
    lengths = np.hypot.reduce(values[:, 3:], axis=1)
    if len(wrong := np.flatnonzero(known & (np.abs(lengths - 1) > _UNIT_LENGTH))):
        cause = f"the quaternion of line {lines[wrong[0]]} has the length {lengths[wrong[0]]:.3g}"
        raise refusal(path, cause)
    poses = np.full((len(values), 4, 4), np.nan)
    poses[known] = from_quaternions(values[known, :3], values[known, 3:])
    return poses


def _matrices(path: Path, values: Array, lines: list[int], place: str = "line") -> Array:
    """From rows of 12 or 16 numbers. One with infinities, NaN or no rotation is a lost pose."""
    poses = np.tile(np.eye(4), (len(values), 1, 1))
    poses[:, : values.shape[1] // 4] = values.reshape(len(values), -1, 4)
    known = np.isfinite(poses).all((1, 2)) & poses[:, :3, :3].any((1, 2))
    poses[~known] = np.nan
    if poses[known, 3, :3].any() and not poses[known, :3, 3].any():
        poses = poses.transpose(0, 2, 1)  # written column by column
    if len(wrong := np.flatnonzero(known)[~is_rigid_motion(poses[known])]):
        raise InputError(
            f"{path}: the matrix at {place} {lines[wrong[0]]} is not a rigid motion; give a "
            "rotation without scale or mirroring, with the position in the last column."
        )
    return poses


def _from_json(path: Path, tree: dict[str, Any]) -> PoseList:
    """nerfstudio, 3D Scanner App and Record3D, whose cameras all have y up and z backwards."""
    names = None
    with decoding(path, "poses", LookupError, TypeError, ValueError, OverflowError, remedy=REMEDY):
        if "frames" in tree:
            names = [str(frame["file_path"]) for frame in tree["frames"]]
            listed = [frame["transform_matrix"] for frame in tree["frames"]]
            rows = [np.array(x or np.zeros(12), float).ravel() for x in listed]
            values = np.array([np.r_[row, _LAST_ROW] if len(row) == 12 else row for row in rows])
        else:
            values = np.array([tree[PHONE_POSE]] if PHONE_POSE in tree else tree["poses"], float)
    entries = [*range(1, len(values) + 1)]
    if values.shape[1:] == (16,) and (names or PHONE_POSE in tree):
        poses = _matrices(path, values, entries, "entry")
    elif values.shape[1:] == (7,) and "K" in tree:
        poses = _motions(path, np.roll(values, 3, axis=1), entries)
    else:
        raise refusal(path, "it is not nerfstudio's, 3D Scanner App's or Record3D's JSON")
    return PoseList(path, poses @ OPENGL_AXES, names=names)
