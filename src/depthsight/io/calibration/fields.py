"""Finding the cameras and the depth scale among a calibration's names and values.

Formats differ in their names more than in what they say. So each name is split into words, the
words that tell colour from depth are set aside, and the rest is looked up in one table.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Camera
from depthsight.io.calibration.files import load_tree, numbers_in
from depthsight.io.calibration.intrinsics import Intrinsics, from_fields, is_camera_matrix
from depthsight.io.limits import as_path, check_file, parsing
from depthsight.io.pictures.depth import SCALES

CameraSpec: TypeAlias = Camera | Path | str | Sequence[float] | Array | None
_Place: TypeAlias = tuple[tuple[str, ...], str]  # the names above a value, and its stream

COLOUR, DEPTH, OTHER = "colour", "depth", "other"
_STREAMS = {
    **dict.fromkeys(("color", "colour", "rgb"), COLOUR),
    **dict.fromkeys(("depth", "d", "ir"), DEPTH),
    **dict.fromkeys(("right", "infrared", "infra", "imu", "viewer", "camera2"), OTHER),
}
_FILLERS = {"camera", "cam", "image", "img", "calibration", "calib", "param", "params", "left"}
_SPELLINGS = {
    "matrix": "k matrix intrinsic intrinsics intrinsicmatrix intrinsicsmatrix mtx kk mintrinsic",
    "projection": "p projection projectionmatrix",
    "fx": "fx fu flx focalx focallengthx",
    "fy": "fy fv fly focaly focallengthy",
    "cx": "cx cu ppx px mx u0 x0 xoffset centerx principalx principalpointx",
    "cy": "cy cv ppy py my v0 y0 yoffset centery principaly principalpointy",
    "focal": "f fc focal focallength",
    "centre": "cc pp principalpoint",
    "width": "width w xres nx mwidth resolutionx resx",
    "height": "height h yres ny mheight resolutiony resy",
    "size": "size resolution shape dimension dimensions",
    "distortion": "d kc dist disto coeffs distcoeff distcoeffs distcoef distortion "
    "distortioncoeffs distortioncoefficients distortionparameters",
    "any scale": "scale",
    "radial": "radialdistortion",
    "tangential": "tangentialdistortion",
    "model": "model distortionmodel distortiontype type",
    **{name: name for name in ("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2", "roi")},
}
_FIELDS = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_ABOUT_DEPTH = {
    **dict.fromkeys(("depthscale", "depthunit", "depthunits", "pngdepthscale"), "scale"),
    **dict.fromkeys(("depthmapfactor", "factordepth", "depthfactor", "mdepthshift"), "factor"),
    **dict.fromkeys(("depthtocolor", "depthtocolour", "depthtorgb"), "extrinsics"),
    **{"depthunitscalefactor": "scale", "depthshift": "factor", "aligned": "aligned"},
}


class NoCameraError(InputError):
    """The file is sound, but says nothing of a camera."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One camera of a calibration, with what is said of the depth beside it.

    Attributes:
        names: the names above it in the file.
        stream: COLOUR, DEPTH, OTHER, or "" if the file does not say.
        depth_scale: units a metre.
        colour_from_depth: 4x4, in metres.
        aligned: whether the depth files are already in the colour camera's view.
    """

    intrinsics: Intrinsics
    names: tuple[str, ...] = ()
    stream: str = ""
    depth_scale: float | None = None
    colour_from_depth: Array | None = None
    aligned: bool | None = None


@dataclass(frozen=True, eq=False)
class Calibration:
    """All cameras of one file. `numbered` has those that it lists by frame, as BOP does."""

    source: str
    entries: tuple[Entry, ...]
    numbered: dict[int, Entry] = field(default_factory=dict)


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
        if "," in path.name and not path.exists():
            raise InputError(f"--camera {camera}: no such file, nor the numbers fx,fy,cx,cy.")
        check_file(path)
        status = path.stat()
        return _load_file(path, status.st_size, (status.st_ino, status.st_mtime_ns))
    source = "--camera (camera= in Python)"
    if isinstance(camera, Camera):
        return Calibration(source, (Entry(Intrinsics(source, camera)),))
    with parsing(source, "a camera", "Give a calibration file, or the four numbers fx,fy,cx,cy."):
        return _interpret(source, camera)


@lru_cache(maxsize=8)
def _load_file(path: Path, length: int, version: tuple[int, ...]) -> Calibration:
    tree = load_tree(path)
    with parsing(path, "a calibration", "Mend it, or give the four numbers fx,fy,cx,cy."):
        return _interpret(str(path), tree, length)


def _interpret(source: str, tree: Any, length: int = 0) -> Calibration:
    places: dict[_Place, dict[str, Any]] = {}
    unnamed = []
    for count, (names, value) in enumerate(_leaves(tree, ())):
        if count > length + 1000:
            raise ValueError("its aliases unfold into more values than it has bytes")
        if value is None:
            continue
        name, stream = _understand(names)
        if name and (name != "matrix" or not isinstance(value, str)):
            fields = places.setdefault((names[:-1], stream), {})
            if name == "model":  # Kalibr has one for the projection and one for the distortion
                fields[name] = f"{fields.get(name, '')} {value}".strip()
            fields.setdefault(name, value)
        elif isinstance(value, list) and (is_camera_matrix(value) or not "".join(names)):
            unnamed.append(((names, stream), value))
    cameras = [place for place, fields in places.items() if _holds_camera(fields)]
    if not cameras:
        for place, value in unnamed:
            places.setdefault(place, {})["matrix"] = value
            cameras.append(place)
    if not cameras:
        raise NoCameraError(
            f"{source}: found no camera in it; give a 3x3 intrinsic matrix, the keys fx, fy, cx "
            "and cy, or those four numbers."
        )
    entries = tuple(_entry(source, *found) for found in _with_surroundings(places, cameras))
    numbered = {int(x.names[0]): x for x in entries if x.names and x.names[0].isdecimal()}
    return Calibration(source, entries, numbered)


def _leaves(node: Any, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each list of numbers or text, with the names above it. Inner nodes give None, to count."""
    if isinstance(node, dict) and "data" in node and not isinstance(node["data"], dict):
        node = node["data"]  # a matrix of OpenCV or ROS
    if isinstance(node, dict) and names[-1:] == ("roi",):
        yield (
            names,
            [float(node.get(key, 0)) for key in ("x_offset", "y_offset", "width", "height")],
        )
    elif isinstance(node, dict):
        yield names, None
        for key, child in node.items():
            yield from _leaves(child, (*names, *str(key).strip().split(".")))
    elif (numbers := _numbers(node)) is not None:
        yield names, numbers
    elif isinstance(node, list | tuple):
        yield names, None
        for index, child in enumerate(node):
            yield from _leaves(child, (*names, f"[{index}]"))
    else:
        yield names, str(node).strip('" \n').lower() if isinstance(node, str | bool) else None


def _numbers(node: Any, levels: int = 2) -> list[float] | None:
    if isinstance(node, str):
        return numbers_in(node)
    if isinstance(node, np.ndarray):
        return node.astype(float).ravel().tolist() if node.dtype.kind in "uif" else None
    if isinstance(node, list | tuple) and levels and len(node) <= 16:
        rows = [_numbers(row, levels - 1) for row in node]
        return None if None in rows else [number for row in rows for number in row or ()]
    is_number = isinstance(node, int | float | np.number) and not isinstance(node, bool)
    return [float(node)] if is_number else None


@lru_cache(maxsize=256)
def _words(name: str) -> tuple[str, ...]:
    return tuple(x.lower() for x in re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+", name))


def _understand(names: tuple[str, ...]) -> tuple[str | None, str]:
    """Which field the last name is, and which stream the names speak of."""
    words = _words(names[-1]) if names else ()
    if name := _ABOUT_DEPTH.get("".join(words)):
        return name, ""
    spoken = [word for name in names if name.lower() != "d" for word in _words(name)]
    stream = next((_STREAMS[word] for word in reversed(spoken) if word in _STREAMS), "")
    kept = [word for word in words if word not in _FILLERS and word not in _STREAMS]
    return _FIELDS.get("".join(kept or words)), stream


def _holds_camera(fields: dict[str, Any]) -> bool:
    projection = fields.get("projection")
    return (
        len(fields.get("matrix", ())) > 1
        or "fx" in fields
        or ("focal" in fields and ("cx" in fields or "centre" in fields))
        or (isinstance(projection, list) and is_camera_matrix(projection))
    )


def _with_surroundings(
    places: dict[_Place, dict[str, Any]], cameras: list[_Place]
) -> Iterator[tuple[_Place, dict[str, Any]]]:
    """Each camera's fields, filled in from the sections around it that are no other camera's."""
    lineage = {names[:end] for names, _ in cameras for end in range(len(names) + 1)}
    shared: dict[_Place, dict[str, Any]] = {}
    for (names, stream), fields in sorted(places.items(), key=lambda item: -len(item[0][0])):
        while names not in lineage:
            names = names[:-1]
        shared.setdefault((names, stream), {}).update(fields)
    for names, stream in cameras:
        merged: dict[str, Any] = {}
        for end in range(len(names) + 1):
            for kin in ("", stream or COLOUR):
                merged |= shared.get((names[:end], kin), {})
        yield (names, stream), merged | places[names, stream]


def _entry(source: str, place: _Place, fields: dict[str, Any]) -> Entry:
    aligned = fields.get("aligned")
    return Entry(
        from_fields(source, fields),
        *place,
        _depth_scale(source, fields),
        _extrinsics(source, fields["extrinsics"]) if "extrinsics" in fields else None,
        None if aligned is None else aligned in ("true", "yes", [1.0]),
    )


def _depth_scale(source: str, fields: dict[str, Any]) -> float | None:
    """Units a metre. The three meanings of `depth_scale` lie orders of magnitude apart."""
    value = fields.get("factor", fields.get("scale"))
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
    if scale < 0.02:
        return float(f"{1 / scale:.6g}")  # metres a unit, as RealSense has it
    if "factor" in fields:
        return None if scale == 1 else scale  # 1 is for depth that is in metres already
    return 1000 / scale if scale < 20 else scale  # BOP's millimetres a unit


def _extrinsics(source: str, values: list[float]) -> Array:
    if len(values) in (12, 16) and all(map(math.isfinite, values)):
        transform = np.vstack([np.reshape(values[:12], (3, 4)), [0, 0, 0, 1]])
        turn, shift = transform[:3, :3], transform[:3, 3]
        rigid = np.allclose(turn @ turn.T, np.eye(3), atol=0.01) and not any(values[12:15])
        if rigid and np.linalg.norm(shift) < 1:
            return transform
    raise InputError(
        f"{source}: depth_to_color is not a rotation with a short translation; give a 4x4 "
        "matrix, row by row, in metres."
    )
