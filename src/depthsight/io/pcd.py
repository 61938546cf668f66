"""Organised point clouds in PCL's PCD format, which are a colour-and-depth frame in disguise."""

import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from depthsight.errors import InputError, needs_extra
from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.registration import quaternion_matrix
from depthsight.io.calibration.fields import CameraSpec, calibration_file, load_calibration
from depthsight.io.calibration.rig import choose_rig, size_of
from depthsight.io.limits import check_file, check_size, parsing
from depthsight.io.pending import PendingFrame
from depthsight.io.pictures.depth import Unit, to_metres

_MAX_HEADER_LINES = 64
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
    with parsing(path, "a PCD cloud"), path.open("rb") as file, np.errstate(all="ignore"):
        header = _read_header(file, path)
        fields = _read_fields(file, header)
        shape = header.height, header.width
        rgb = _colour(fields, path).reshape(*shape, 3)
        points = np.stack([fields[axis] for axis in "xyz"], -1).reshape(*shape, 3)
        z, fitted = _as_seen(points.astype(np.float32), header.viewpoint, path)
    depth = to_metres(z, path, unit)
    if camera is None:
        return Frame(rgb, depth.metres, fitted, name=path.stem)
    rig = choose_rig(load_calibration(camera), size_of(rgb), size_of(rgb), path)
    return Frame(*rig.combine(rgb, depth.metres, path), name=path.stem)


def _read_header(file: IO[bytes], path: Path) -> Any:
    with needs_extra("sensors", f"{path}: reading PCD"):
        from pypcd4 import MetaData

    lines: list[str] = []
    while not lines or not lines[-1].startswith("DATA"):
        if len(lines) == _MAX_HEADER_LINES:
            raise ValueError("its header has no DATA line")
        lines.append(file.readline(1024).decode("latin-1").strip())
    header = MetaData.parse_header(lines)
    if header.height == 1:
        raise InputError(
            f"{path}: the cloud is not organised (HEIGHT is 1), so it holds no picture; save it "
            "before filtering, with its holes, or give the colour and depth pictures."
        )
    check_size(path, header.width, header.height)
    if header.points != header.width * header.height:
        raise ValueError("POINTS is not WIDTH times HEIGHT")
    if sum(a * b for a, b in zip(header.size, header.count, strict=True)) > _MAX_POINT_BYTES:
        raise InputError(
            f"{path}: a point is past the limit of {_MAX_POINT_BYTES} bytes; keep x, y, z and rgb."
        )
    return header


def _read_fields(file: IO[bytes], header: Any) -> dict[str, Array]:
    dtype = header.build_dtype()
    if header.data == "ascii":
        return _read_ascii(file, dtype)
    start, length = file.tell(), header.points * dtype.itemsize
    left = file.seek(0, 2) - start
    file.seek(start)
    if header.data == "binary":
        if left < length:
            raise ValueError("it ends before its points do")
        records = np.frombuffer(file.read(length), dtype)
        return {name: records[name] for name in dtype.names}
    import lzf  # comes with pypcd4, whose own reader trusts the lengths below

    packed, unpacked = struct.unpack("<II", file.read(8))
    if packed > left - 8 or unpacked != length or length > _LZF_GAIN * packed:
        raise ValueError("its points are not as many as its header says")
    data = lzf.decompress(file.read(packed), unpacked)
    return {  # one field after another
        name: np.frombuffer(data, kind, header.points, offset * header.points)
        for name, (kind, offset) in dtype.fields.items()
    }


def _read_ascii(file: IO[bytes], dtype: Any) -> dict[str, Array]:
    fields = {}
    for name, column in zip(dtype.names, np.loadtxt(file, ndmin=2).T, strict=True):
        # PCL prints a packed colour as an integer even where the header calls it a float.
        packed = name in ("rgb", "rgba") and np.all((column >= 0) & (column % 1 == 0))
        fields[name] = column.astype(np.uint32 if packed else dtype[name])
    return fields


def _colour(fields: dict[str, Array], path: Path) -> Array:
    packed = fields.get("rgb", fields.get("rgba"))
    if packed is not None:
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
    if any(viewpoint[3:]):
        yield (points - viewpoint[:3]) @ quaternion_matrix(*viewpoint[3:])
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
