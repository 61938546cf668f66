"""Organised point clouds in PCL's PCD format, which are a colour-and-depth frame in disguise."""

import re
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.errors import InputError, needs_extra
from depthsight.frame import Array, Camera, Frame
from depthsight.io.calibration import (
    CameraSpec,
    calibration_file,
    choose_rig,
    load_calibration,
    size_of,
)
from depthsight.io.limits import check_file, check_size, decoding, unreadable
from depthsight.io.pending import PendingFrame
from depthsight.io.pictures.depth import Unit, to_metres

_KIND = "a PCD cloud"
_MAX_HEADER = 2**14  # bytes
_MAX_POINT_BYTES = 256
_LZF_GAIN = 90  # LZF cannot compress further
_MISFIT = 0.01  # of the width, between a point's pixel and where the fitted camera puts it
_OTHER_AXES = (
    ((1, 0, 0), (0, -1, 0), (0, 0, -1)),  # OpenGL: y up, z backwards
    ((0, -1, 0), (0, 0, -1), (1, 0, 0)),  # ROS bodies: x forwards, z up
)


def pending_cloud(path: Path, camera: CameraSpec, unit: Unit | None) -> PendingFrame:
    """The frame of a cloud. Without `camera`, the intrinsics are recovered from the points."""
    files = tuple(filter(None, (path, calibration_file(camera))))
    return PendingFrame(path.stem, files, partial(_read_cloud, path, camera, unit))


def _read_cloud(path: Path, camera: CameraSpec, unit: Unit | None) -> Frame:
    check_file(path)
    with np.errstate(all="ignore"):
        header, fields = _read_fields(path)
        shape = header.height, header.width
        rgb = _colour(fields, path).reshape(*shape, 3)
        points = np.stack([fields[axis] for axis in "xyz"], -1).reshape(*shape, 3)
        z, fitted = _as_seen(points.astype(np.float32), header.viewpoint, path)
    depth = to_metres(z, path, unit)
    if camera is None:
        return Frame(rgb, depth.metres, fitted, cropped=True, name=path.stem)
    rig = choose_rig(load_calibration(camera), size_of(rgb), size_of(rgb), path)
    return Frame(*rig.combine(rgb, depth.metres, path), cropped=True, name=path.stem)


def _read_fields(path: Path) -> tuple[Any, dict[str, Array]]:
    """The header, and each field's values."""
    with needs_extra("sensors", f"{path}: reading PCD"):
        from pypcd4 import MetaData, PointCloud

    with decoding(path, _KIND), path.open("rb") as file:
        start = re.match(rb"(?s).*?\nDATA.*?\n", file.read(_MAX_HEADER))
    if start is None:
        raise unreadable(path, _KIND, "its header has no DATA line")
    with decoding(path, _KIND, ValueError, IndexError):
        header = MetaData.parse_header([x.strip() for x in start[0].decode("latin-1").split("\n")])
    _check_header(header, path)
    with decoding(path, _KIND, ValueError, LookupError, TypeError, RuntimeError, struct.error):
        dtype = header.build_dtype()
        if header.data == "ascii":  # pypcd4 would round the colours that `_typed` saves
            table = np.loadtxt(path, skiprows=start[0].count(b"\n"), ndmin=2, encoding="latin-1")
            columns = dict(zip(dtype.names or (), table.T, strict=True))
        else:
            records = PointCloud.from_path(path).pc_data
            columns = {name: records[name] for name in records.dtype.names or ()}
    if any(len(columns.get(axis, ())) != header.points for axis in "xyz"):
        raise unreadable(path, _KIND, "it lacks some of the points' x, y and z")
    if header.data == "ascii":
        columns = {name: _typed(name, column, dtype[name]) for name, column in columns.items()}
    return header, columns


def _check_header(header: Any, path: Path) -> None:
    if header.height == 1:
        raise InputError(
            f"{path}: the cloud is not organised (HEIGHT is 1), so it holds no picture; save it "
            "before filtering, with its holes, or give the colour and depth pictures."
        )
    check_size(path, header.width, header.height)
    if header.points != header.width * header.height:
        raise unreadable(path, _KIND, "POINTS is not WIDTH times HEIGHT")
    point_bytes = sum(a * b for a, b in zip(header.size, header.count, strict=False))
    if point_bytes > _MAX_POINT_BYTES:
        raise InputError(
            f"{path}: a point is past the limit of {_MAX_POINT_BYTES} bytes; keep x, y, z and rgb."
        )
    if header.points * point_bytes > _LZF_GAIN * path.stat().st_size:
        raise unreadable(path, _KIND, "it ends before its points do")


def _typed(name: str, column: Array, dtype: Any) -> Array:
    """PCL prints a packed colour as an integer even where the header calls it a float."""
    packed = name in ("rgb", "rgba") and np.all((column >= 0) & (column % 1 == 0))
    return column.astype(np.uint32 if packed else dtype)


def _colour(fields: dict[str, Array], path: Path) -> Array:
    packed = fields.get("rgb", fields.get("rgba"))
    if packed is not None and packed.itemsize == 4:
        return np.ascontiguousarray(packed).view(np.uint8).reshape(-1, 4)[:, 2::-1]
    if {"r", "g", "b"} <= fields.keys():
        return np.stack([fields[name] for name in "rgb"], -1).astype(np.uint8)
    raise InputError(f"{path}: the cloud has no colour; save it with an rgb or rgba field.")


def _as_seen(points: Array, viewpoint: tuple[float, ...], path: Path) -> tuple[Array, Camera]:
    """Depth and camera, in the first frame in which the points lie on a pinhole's rays."""
    for seen in _in_likely_frames(points, viewpoint):
        if camera := _fit_camera(seen):
            return seen[..., 2], camera
    raise InputError(
        f"{path}: its points do not lie on the rays of a camera at the origin or at its "
        "VIEWPOINT; save the cloud in the camera's frame, before any transform."
    )


def _in_likely_frames(points: Array, viewpoint: tuple[float, ...]) -> Iterator[Array]:
    yield points
    if 0 < np.linalg.norm(viewpoint[3:]) < np.inf:
        from scipy.spatial.transform import Rotation

        yield (points - viewpoint[:3]) @ Rotation.from_quat(np.roll(viewpoint[3:], -1)).as_matrix()
    for axes in _OTHER_AXES:
        yield points @ np.array(axes, np.float32).T


def _fit_camera(points: Array) -> Camera | None:
    step = max(1, points.shape[1] // 160)
    sample = points[::step, ::step]
    rows, columns = np.nonzero(np.isfinite(sample).all(2) & (sample[..., 2] > 0))
    x, y, z = sample[rows, columns].astype(np.float64).T
    lines = []
    for pixel, slope in (columns * step, x / z), (rows * step, y / z):
        if len(pixel) < 8 or np.ptp(slope) == 0 or np.ptp(pixel) == 0:
            return None
        focal, centre = np.polyfit(slope, pixel, 1)
        misfit = np.median(np.abs(focal * slope + centre - pixel))
        if not (focal > 0 and misfit <= _MISFIT * points.shape[1]):
            return None
        lines.append((round(focal, 3), round(centre, 3)))
    (fx, cx), (fy, cy) = lines
    return Camera(fx, fy, cx, cy)
