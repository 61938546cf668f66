"""One camera as a file states it, and which picture it can belong to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Camera, Size
from depthsight.geometry.registration import Lens
from depthsight.io.limits import MAX_SIDE, show

Fields: TypeAlias = Mapping[str, list[float] | str]
"""What a calibration says of one camera, under the names of `sections`."""

_SHAPES = {9: (3, 3), 12: (3, 4), 16: (4, 4)}
_FISHEYE = ("fisheye", "equi", "kannala", "kb4")
_UNSUPPORTED = ("theta", "omni", "fov", "mei", "sphere", "ucm")
_USUAL_WIDTHS = (256, 320, 424, 512, 640, 800, 848, 960, 1024, 1280, 1296, 1440, 1920, 2048, 3840)
_CENTRED = 0.05  # of the picture, between its middle and the principal point of a real camera
_OFF_CENTRE = 0.11  # the same, for a picture that has been rectified or trimmed
_FIELD_OF_VIEW = (8, 160)  # degrees across


def same_shape(a: Size, b: Size) -> bool:
    """Whether one size is the other, scaled.

    ScanNet's 1296x968 and 640x480 are; a RealSense's unaligned 848x480 and 1280x720 are not.
    """
    small, large = sorted((a, b))
    return abs(small[0] * large[1] / large[0] - small[1]) <= max(1, 0.005 * small[1])


@dataclass(frozen=True)
class Intrinsics:
    """A `Lens` whose picture's size may be unknown. `source` names it in messages."""

    source: str
    camera: Camera
    size: Size | None = None
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def fitted(self, size: Size, other: Size | None = None) -> Lens:
        """The lens at `size`, if it describes that picture, `other`, or a scaled copy."""
        own = self.size or self._implied_size(size, other)
        if own != other and not same_shape(own, size):
            raise InputError(
                f"{self.source}: the calibration is for {show(own)} and the picture is "
                f"{show(size)}, another shape; give the calibration for {show(size)}."
            )
        lens = Lens(self.camera, own, self.distortion, self.fisheye).resized(size)
        camera = lens.camera
        across = math.degrees(2 * math.atan(size[0] / 2 / camera.fx))
        inside = 0 <= camera.cx < size[0] and 0 <= camera.cy < size[1]
        square = 0.5 < camera.fx / camera.fy < 2
        if not (inside and square and _FIELD_OF_VIEW[0] < across < _FIELD_OF_VIEW[1]):
            raise self._misfit(own, "")
        return lens

    def _implied_size(self, size: Size, other: Size | None) -> Size:
        """The size whose middle is the principal point."""
        given = [size] if other is None else [size, other]
        widths = [*_USUAL_WIDTHS, *(size[0] * x for x in (1 / 4, 1 / 3, 1 / 2, 2, 3, 4))]
        scaled = [(max(1, round(x)), max(1, round(x * size[1] / size[0]))) for x in widths]
        for sizes, reach in (given, _CENTRED), (scaled, _CENTRED / 2), (given, _OFF_CENTRE):
            if self._off_centre(best := min(sizes, key=self._off_centre)) <= reach:
                return best
        if self._off_centre(best := min(scaled, key=self._off_centre)) <= _CENTRED:
            return best
        raise self._misfit(
            size, " For a cropped picture, give a calibration file that states width and height."
        )

    def _off_centre(self, size: Size) -> float:
        x, y = (self.camera.cx + 0.5) / size[0], (self.camera.cy + 0.5) / size[1]
        return max(abs(x - 0.5), abs(y - 0.5))

    def _misfit(self, size: Size, advice: str) -> InputError:
        values = ", ".join(f"{name}={value:g}" for name, value in vars(self.camera).items())
        return InputError(
            f"{self.source}: {values} cannot belong to a picture of {show(size)}; give this "
            f"camera's fx,fy,cx,cy in pixels, where cx and cy are near the middle.{advice}"
        )


def is_camera_matrix(values: list[float]) -> bool:
    """Whether the values are an intrinsic matrix, row by row or column by column."""
    return _from_matrix(values) is not None


def from_fields(source: str, fields: Fields) -> Intrinsics:
    """The camera that the fields state."""
    row = _numbers(fields, "matrix")
    if len(row) == 6 and row[1] > row[5] > 0:  # ARKitScenes puts width and height first
        fields = {**fields} | {"width": row[:1], "height": row[1:2], "matrix": row[2:]}
    fx, fy, cx, cy = values = tuple(map(float, _pinhole(source, fields)))
    if not all(map(math.isfinite, values)) or fx <= 0 or fy == 0:
        raise InputError(
            f"{source}: fx,fy,cx,cy are {fx:g},{fy:g},{cx:g},{cy:g}; give a calibrated camera's "
            "finite values, with positive focal lengths."
        )
    size = _size(source, fields, cx > cy)
    roi = _numbers(fields, "roi")
    if len(roi) == 4 and all(map(math.isfinite, roi)) and min(roi[2:]) >= 1:
        cx, cy, size = cx - roi[0], cy - roi[1], (int(roi[2]), int(roi[3]))
    model = str(fields.get("model"))
    fisheye = any(word in model for word in _FISHEYE)
    distortion = _distortion(source, fields, fisheye)
    if any(distortion) and any(word in model for word in _UNSUPPORTED):
        raise InputError(
            f"{source}: the lens model {model!r} is not supported; undistort the pictures, and "
            "give their pinhole camera."
        )
    # Renderers whose y points up write a negative fy for an upright picture.
    return Intrinsics(source, Camera(fx, abs(fy), cx, cy), size, distortion, fisheye)


def _from_matrix(values: list[float]) -> tuple[float, ...] | None:
    if len(values) not in _SHAPES:
        return None
    matrix = np.reshape(values, _SHAPES[len(values)])[:3, :3]
    for k in matrix, matrix.T:
        if k[1, 0] == k[2, 0] == k[2, 1] == 0 and k[2, 2] == 1 and k[0, 0] not in (0, 1):
            return k[0, 0], k[1, 1], k[0, 2], k[1, 2]
    return None


def _pinhole(source: str, fields: Fields) -> tuple[float, ...]:
    matrix = _numbers(fields, "matrix")
    if len(matrix) == 4:
        return tuple(matrix)
    if found := _from_matrix(matrix):
        return found
    if "fx" in fields or "focal" in fields:
        spread = dict(fields)
        for pair, x, y in ("focal", "fx", "fy"), ("centre", "cx", "cy"):
            if pair in fields and len(fields[pair]) <= 2:
                spread = {x: fields[pair][:1], y: fields[pair][-1:]} | spread
        return tuple(_number(source, spread, name) for name in ("fx", "fy", "cx", "cy"))
    if found := _from_matrix(_numbers(fields, "projection")):
        return found
    raise InputError(
        f"{source}: these {len(matrix)} numbers are not an intrinsic matrix; give the rows "
        "fx 0 cx, 0 fy cy and 0 0 1, or the four numbers fx,fy,cx,cy."
    )


def _numbers(fields: Fields, name: str) -> list[float]:
    value = fields.get(name, [])
    return [math.nan] if isinstance(value, str) else list(value)


def _number(source: str, fields: Fields, name: str) -> float:
    value = fields.get(name)
    if not isinstance(value, list) or len(value) != 1:
        found = "missing" if not value else repr(value)[:60]
        raise InputError(f"{source}: {name} is {found}; give one number, with a decimal point.")
    return float(value[0])


def _size(source: str, fields: Fields, landscape: bool) -> Size | None:
    if "width" in fields and "height" in fields:
        sides = [_number(source, fields, name) for name in ("width", "height")]
    elif len(shape := _numbers(fields, "size")) in (2, 3):
        sides = sorted(shape[:2], reverse=landscape)  # MATLAB and NumPy put rows first
    else:
        return None
    if not all(abs(side) <= MAX_SIDE for side in sides):
        raise InputError(f"{source}: no picture is {sides[0]:g}x{sides[1]:g}; give it in pixels.")
    return (int(sides[0]), int(sides[1])) if min(sides) >= 1 else None


def _distortion(source: str, fields: Fields, fisheye: bool) -> tuple[float, ...]:
    if isinstance(fields.get("distortion"), list):
        values = _numbers(fields, "distortion")
    elif "radial" in fields:
        radial = [*_numbers(fields, "radial"), 0, 0, 0]
        values = [*radial[:2], *(_numbers(fields, "tangential") or (0, 0)), radial[2]]
    else:
        names = "k1 k2 k3 k4" if fisheye else "k1 k2 p1 p2 k3 k4 k5 k6"
        values = [_number(source, fields, x) if x in fields else 0 for x in names.split()]
    if len(values) > 14 or not all(abs(value) < 1e4 for value in values):
        raise InputError(
            f"{source}: the distortion is not usable; give OpenCV's k1, k2, p1, p2, k3."
        )
    return tuple(map(float, values)) if any(values) else ()
