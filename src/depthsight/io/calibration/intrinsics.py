"""One camera as a file states it, and which picture it can belong to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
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
_MUCH_BETTER = 4  # times nearer the middle, for another size to be believed over the picture's
_STRETCHED, _BINNED = 2, 8  # the most that fx and fy differ, without and with binning
_FIELD_OF_VIEW = (8, 160)  # degrees across


def same_shape(a: Size, b: Size) -> bool:
    """Whether one size is the other, scaled.

    ScanNet's 1296x968 and 640x480 are; a RealSense's unaligned 848x480 and 1280x720 are not.
    """
    small, large = sorted((a, b))
    return abs(small[0] * large[1] / large[0] - small[1]) <= max(1, 0.005 * small[1])


@dataclass(frozen=True)
class Intrinsics:
    """A `Lens` whose picture's size may be unknown.

    Attributes:
        source: names it in messages.
        cropped: the picture is part of the sensor's, so its middle may lie anywhere.
        for_its_picture: the file's format gives each picture's own camera, at its size.
    """

    source: str
    camera: Camera
    size: Size | None = None
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    cropped: bool = False
    for_its_picture: bool = False

    def fitted(self, size: Size, other: Size | None = None) -> Lens:
        """The lens at `size`, if it describes that picture, `other`, or a scaled copy."""
        own = self.size or (size if self.cropped else self._implied_size(size, other))
        if own != other and not same_shape(own, size):
            raise InputError(
                f"{self.source}: the calibration is for {show(own)} and the picture is "
                f"{show(size)}, another shape; give the calibration for {show(size)}."
            )
        lens = Lens(self.camera, own, self.distortion, self.fisheye).resized(size)
        camera = lens.camera
        inside = 0 <= camera.cx < size[0] and 0 <= camera.cy < size[1]
        stale = self.camera.other_size(own) or camera.other_size(size)
        if not self.cropped and (stale or not inside):
            raise self._misfit(own)
        narrow = camera.field_of_view(size[0]) < _FIELD_OF_VIEW[0] and not self.cropped
        wide = camera.field_of_view(size[0]) > _FIELD_OF_VIEW[1]
        stretch = _BINNED if self.cropped else _STRETCHED
        if narrow or wide or not 1 / stretch < camera.fx / camera.fy < stretch:
            raise self._misfit(own)
        return lens

    def _implied_size(self, size: Size, other: Size | None) -> Size:
        """The size whose middle is the principal point."""

        def off(candidate: Size) -> float:
            return max(self.camera.off_centre(candidate))

        given = min([size] if other is None else [size, other], key=off)
        widths = [*_USUAL_WIDTHS, *(size[0] * x for x in (1 / 4, 1 / 3, 1 / 2, 2, 3, 4))]
        sizes = [(max(1, round(x)), max(1, round(x * size[1] / size[0]))) for x in widths]
        scaled = min(sizes, key=off)
        rescaled = off(given) > max(_CENTRED, _MUCH_BETTER * off(scaled))
        if off(given) <= _OFF_CENTRE and (self.for_its_picture or not rescaled):
            return given
        if off(scaled) <= _CENTRED:
            return scaled
        raise self._misfit(size)

    def _misfit(self, size: Size) -> InputError:
        values = ", ".join(f"{name}={value:g}" for name, value in vars(self.camera).items())
        return InputError(
            f"{self.source}: {values} cannot belong to a picture of {show(size)}; give this "
            "camera's fx,fy,cx,cy in pixels with --camera (camera= in Python), where cx and cy are "
            "near the middle. For a cropped picture, give a file that also says `cropped: true`."
        )


def is_camera_matrix(values: list[float]) -> bool:
    """Whether the values are an intrinsic matrix, row by row or column by column."""
    return _from_matrix(values) is not None


def from_fields(source: str, fields: Fields) -> Intrinsics:
    """The camera that the fields state."""
    row = _numbers(fields, "matrix")
    if len(row) == 6 and row[1] > row[5] > 0:  # ARKitScenes puts width and height first
        fields = {**fields} | {"width": row[:1], "height": row[1:2], "matrix": row[2:]}
    if "aperture" in fields and "focal" in fields:
        fields = {**fields, "matrix": _from_aperture(fields)}
    fx, fy, cx, cy = values = tuple(map(float, _pinhole(source, fields)))
    if not all(map(math.isfinite, values)) or fx <= 0 or fy == 0:
        raise InputError(
            f"{source}: fx,fy,cx,cy are {fx:g},{fy:g},{cx:g},{cy:g}; give a calibrated camera's "
            "finite values, with positive focal lengths."
        )
    size = _size(source, fields, cx > cy)
    if fields.get("first pixel") == [1]:
        cx, cy = cx - 1, cy - 1
    # Renderers whose y points up write a negative fy for an upright picture.
    camera, size, cropped = _window(Camera(fx, abs(fy), cx, cy), size, fields)
    model = str(fields.get("model"))
    fisheye = any(word in model for word in _FISHEYE)
    distortion = _distortion(source, fields, fisheye)
    if any(distortion) and any(word in model for word in _UNSUPPORTED):
        raise InputError(
            f"{source}: the lens model {model!r} is not supported; undistort the pictures, and "
            "give their pinhole camera."
        )
    cropped = cropped or is_true(fields.get("cropped"))
    return Intrinsics(source, camera, size, distortion, fisheye, cropped, "own picture" in fields)


def is_true(value: list[float] | str | None) -> bool:
    """Whether a field says yes."""
    return value in ("true", "yes", [1.0])


def _from_aperture(fields: Fields) -> list[float]:
    """Isaac Sim states the lens and the sensor's width in one unit. Its pixels are square."""
    (width, height, *_), focal, aperture = (
        [*_numbers(fields, name), math.nan, math.nan] for name in ("size", "focal", "aperture")
    )
    pixels = width * focal[0] / (aperture[0] or math.nan)
    return [pixels, pixels, (width - 1) / 2, (height - 1) / 2]


def _window(camera: Camera, size: Size | None, fields: Fields) -> tuple[Camera, Size | None, bool]:
    """The camera and size after ROS's region of interest and binning, and whether there is any."""
    roi, whole = _numbers(fields, "roi"), size
    if len(roi) == 4 and all(abs(x) <= MAX_SIDE for x in roi) and min(roi[2:]) >= 1:
        camera = replace(camera, cx=camera.cx - roi[0], cy=camera.cy - roi[1])
        size = int(roi[2]), int(roi[3])
    is_part = size != whole
    binning = _numbers(fields, "binning") or [
        *_numbers(fields, "bin x"),
        *_numbers(fields, "bin y"),
    ]
    if size and len(binning) == 2 and all(0 <= x <= min(size) for x in binning):
        x, y = (max(1, int(factor)) for factor in binning)
        camera, size = camera.resized((x, y), (1, 1)), (size[0] // x, size[1] // y)
        is_part = is_part or x != y
    return camera, size, is_part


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
