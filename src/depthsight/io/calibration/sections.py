"""Finding the cameras and the depth scale among a calibration's names and values.

Formats differ in their names more than in what they say. So each name is split into words, the
words that tell colour from depth are set aside, and the rest is looked up in one table.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from depthsight.errors import InputError
from depthsight.io.calibration.files import numbers_in, refusal
from depthsight.io.calibration.intrinsics import Fields, is_camera_matrix

Place: TypeAlias = tuple[tuple[str, ...], str]
"""The names above a value, and its stream."""

_DEEPEST = 32  # levels of names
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
    "size": "size resolution shape dimension dimensions renderproductresolution",
    "distortion": "d kc dist disto coeffs distcoeff distcoeffs distcoef distortion "
    "distortioncoeffs distortioncoefficients distortionparameters",
    "any scale": "scale",
    "radial": "radialdistortion",
    "tangential": "tangentialdistortion",
    "model": "model distortionmodel distortiontype type",
    "bin x": "binningx",
    "bin y": "binningy",
    "file": "filepath",
    "phone pose": "posearframe",
    **{name: name for name in ("aperture", "cropped")},
    **{name: name for name in ("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2", "roi")},
}
_FIELDS = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_ABOUT_DEPTH = {
    **dict.fromkeys(("depthscale", "depthunit", "depthunits", "pngdepthscale"), "scale"),
    **dict.fromkeys(("depthmapfactor", "factordepth", "depthfactor", "mdepthshift"), "factor"),
    **dict.fromkeys(("depthtocolor", "depthtocolour", "depthtorgb"), "extrinsics"),
    **{"depthunitscalefactor": "scale", "depthshift": "factor", "aligned": "aligned"},
    "integerdepthscale": "metres a unit",
}
# Keys that only one program spells so, and what follows from its conventions.
_SIGNATURES = {
    "RadialDistortion": {"first pixel": [1.0]},  # MATLAB's camera parameters
    "cam_K": {"own picture": [1.0]},  # BOP
}


class NoCameraError(InputError):
    """The file is sound, but says nothing of a camera."""


def find_cameras(source: str, tree: Any, length: int) -> Iterator[tuple[Place, Fields]]:
    """The place and the fields of each camera in the tree of a file of `length` bytes."""
    places: dict[Place, dict[str, Any]] = {}
    unnamed = []
    for count, (names, value) in enumerate(_leaves(tree, ())):
        if count > length + 1000 or len(names) > _DEEPEST:
            raise refusal(source, "its nesting or its aliases unfold into too many values")
        if value is None:
            continue
        name, stream = _understand(names)
        if name and (name != "matrix" or not isinstance(value, str)):
            fields = places.setdefault((names[:-1], stream), {})
            if name == "model":  # Kalibr has one for the projection and one for the distortion
                fields[name] = f"{fields.get(name, '')} {value}".strip()
            fields.setdefault(name, value)
            fields.update(_SIGNATURES.get(names[-1], {}))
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
    return _with_surroundings(places, cameras)


def _leaves(node: Any, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each list of numbers or text, with the names above it. Inner nodes give None, to count."""
    if isinstance(node, dict) and "data" in node and not isinstance(node["data"], dict):
        node = node["data"]  # a matrix of OpenCV or ROS
    if isinstance(node, dict) and names[-1:] == ("roi",):
        sides = (node.get(key, 0) for key in ("x_offset", "y_offset", "width", "height"))
        yield names, _numbers(list(sides))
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


def _holds_camera(fields: Fields) -> bool:
    projection = fields.get("projection")
    return (
        len(fields.get("matrix", ())) > 1
        or "fx" in fields
        or ("focal" in fields and any(x in fields for x in ("cx", "centre", "aperture")))
        or (isinstance(projection, list) and is_camera_matrix(projection))
    )


def _with_surroundings(
    places: dict[Place, dict[str, Any]], cameras: list[Place]
) -> Iterator[tuple[Place, Fields]]:
    """Each camera's fields, filled in from the sections around it that are no other camera's."""
    lineage = {names[:end] for names, _ in cameras for end in range(len(names) + 1)}
    shared: dict[Place, dict[str, Any]] = {}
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
