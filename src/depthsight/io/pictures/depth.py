"""From stored depth values to metres: units, holes, and what the values themselves give away."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array

Unit: TypeAlias = float | str
"""Units a metre, or the name of an encoding that is not a scale."""

KEYS = ("depth",)
DEPTH_WORD = re.compile("depth|distance_to_(?:image_plane|camera)", re.IGNORECASE)
RAY_NAME = "distance_to_camera"  # Isaac Sim's
MILLIMETRES, TUM = 1000.0, 5000.0
SUN3D, KINECT_RAW = "sun3d", "kinect-raw"
SCALES = {
    **dict.fromkeys(("mm", "millimetre", "millimetres", "millimeter", "millimeters"), MILLIMETRES),
    **dict.fromkeys(("cm", "centimetre", "centimetres", "centimeter", "centimeters"), 100.0),
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    "tum": TUM,
}
_HOW_TO_STATE = "--depth-unit (depth_unit= in Python)"
_HOW_TO_EXPORT = (
    "Export the depth itself, as a 16-bit PNG in millimetres (cv2.imwrite of the camera's uint16 "
    "array, with no colouring or scaling) or as a float NPY, TIFF or EXR in metres."
)

# The first Kinect measures an 11-bit disparity d, and metres = _KINECT_GAIN / (_KINECT_ZERO - d).
_KINECT_GAIN, _KINECT_ZERO, _KINECT_HOLE = 351.3, 1092.5, 2047
_KINECT_WIDTH = 640
_KINECT_NEAREST = 0.33  # metres; it sees nothing nearer
_FULL_SCALE = 65535
_BACKGROUND = 1e7  # renderers write 1e10 or the largest float where they hit nothing
_MOST_METRES = 100  # floats with a larger median are not metres
_NEAREST_SCENE = 0.25  # metres; a unit that brings the median nearer is no candidate
_ENOUGH_LEVELS = 32  # fewer different values show a pattern by chance


@dataclass(frozen=True, eq=False)
class Depth:
    """(H, W) float32 metres with 0 in holes, and whether its unit had to be assumed."""

    metres: Array
    assumed: bool


def parse_unit(unit: str | float | None) -> Unit | None:
    """A user's `--depth-unit`."""
    if unit is None:
        return None
    text = str(unit).strip().lower().replace("_", "-")
    if text in (*SCALES, SUN3D, KINECT_RAW):
        return SCALES.get(text, text)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0.01 < number <= 1e6:
        hint = f" For {text} m a unit, that is {1 / number:g}." if 1e-6 <= number <= 0.01 else ""
        raise InputError(
            f"{_HOW_TO_STATE} is {unit!r}; give mm, cm, m, tum, sun3d, kinect-raw, or the units in "
            f"a metre, over 0.01 and up to 1000000.{hint}"
        )
    return number


def _parse_kind(kind: str | None) -> bool | None:
    """Whether a user's `--depth-kind` is the length of the ray; None if none is given."""
    if kind is not None and str(kind).lower() not in ("z", "ray"):
        raise InputError(
            f"--depth-kind (depth_kind= in Python) is {kind!r}; give z for the distance along the "
            "optical axis, or ray for the distance from the camera."
        )
    return None if kind is None else kind.lower() == "ray"


@dataclass(frozen=True)
class DepthEncoding:
    """What the user says of the stored depth. What is None is told from the files."""

    unit: Unit | None = None
    is_ray: bool | None = None

    @classmethod
    def parse(cls, unit: str | float | None, kind: str | None) -> "DepthEncoding":
        """From `--depth-unit` and `--depth-kind`."""
        return cls(parse_unit(unit), _parse_kind(kind))

    def is_ray_in(self, file: Path) -> bool:
        """The user's word; or else what the file's name, or failing that its folder's, says."""
        if self.is_ray is not None:
            return self.is_ray
        named = DEPTH_WORD.findall(f"{file.parent.name}/{file.name}".lower())
        return [word for word in named if word != "depth"][-1:] == [RAY_NAME]


def to_metres(
    pixels: Array,
    name: object,
    unit: Unit | None = None,
    stated: float | None = None,
    usual: float = MILLIMETRES,
) -> Depth:
    """Decode depth.

    Args:
        unit: the user's word, which always holds.
        stated: the units a metre that a calibration or a recording gives.
        usual: the units a metre to assume for integers, if they show nothing else.
    """
    values = _one_channel(pixels, name)
    if values.itemsize == 1:
        return Depth(_from_bytes(values, unit or stated, name), assumed=False)
    if values.dtype.kind == "f" and unit in (None, 1):
        values = _without_sky(values)
    if unit is not None:
        return Depth(_decode(values, unit, name), assumed=False)
    sample = _sample(values)
    if sample.size == 0:
        return Depth(_decode(values, stated or usual, name), assumed=stated is None)
    if values.dtype.kind == "f" and np.median(sample) < _MOST_METRES:
        _refuse_normalised(values, sample, name)  # a stated scale is that of the integers
        return Depth(_decode(values, 1.0, name), assumed=True)
    if stated is not None:
        return Depth(_decode(values, stated, name), assumed=False)
    guess = _infer_unit(sample, values.shape[1], usual, name)
    return Depth(_decode(values, guess, name), assumed=True)


def _one_channel(pixels: Array, name: object) -> Array:
    if pixels.ndim == 3:
        first, others = pixels[..., 0], np.moveaxis(pixels[..., 1:3], 2, 0)
        repeated = all(np.array_equal(first, other, equal_nan=True) for other in others)
        if not repeated and (pixels.itemsize == 1 or others.any()):
            raise InputError(
                f"{name}: this is a colour or false-colour picture, and holds no distances. "
                + _HOW_TO_EXPORT
            )
        pixels = first
    return pixels


def _from_bytes(values: Array, unit: Unit | None, name: object) -> Array:
    """A finer unit than 255 a metre belongs to the 16 bits that this is a picture of."""
    if unit is None or isinstance(unit, str) or unit > 255:
        raise InputError(
            f"{name}: an 8-bit picture of depth holds no distances. {_HOW_TO_EXPORT} If it does "
            f"hold distances, give its units in a metre, at most 255, with {_HOW_TO_STATE}."
        )
    return _decode(np.where(values < 255, values, 0), unit, name)


def _without_sky(values: Array) -> Array:
    """Simulators write their far plane, such as 1000 m, where they hit nothing."""
    sample = _sample(values)
    far = sample.max(initial=0)
    near = sample[sample < far]
    is_sky = far >= _MOST_METRES and near.size > 0 and np.median(near) < _MOST_METRES
    return np.where(values < far, values, 0) if is_sky else values


def _sample(values: Array) -> Array:
    sample = values[:: max(1, len(values) // 120), :: max(1, values.shape[1] // 160)]
    sample = sample[_measured(sample)]
    # Sparse depth, such as a projected laser scan, may fall between the rows.
    return sample if sample.size >= _ENOUGH_LEVELS else values[_measured(values)]


def _measured(values: Array) -> Array:
    measured: Array = values > 0
    if values.dtype == np.float16:
        return measured & (values < np.finfo(np.float16).max)
    if values.dtype == np.int16:
        return measured & (values < np.iinfo(np.int16).max)
    measured &= values != _FULL_SCALE
    if values.itemsize > 2:
        measured &= values < _BACKGROUND
    if values.dtype.kind == "f":
        measured &= (values < 65.5349) | (values > 65.5351)  # that full scale, divided by 1000
        measured &= values != np.finfo(np.float16).max  # an EXR's half floats
    return measured


def _decode(values: Array, unit: Unit, name: object) -> Array:
    values = np.where(_measured(values), values, 0)
    if not isinstance(unit, str):
        return np.divide(values, np.float32(unit), dtype=np.float32)
    if values.max() > _FULL_SCALE or (values.dtype.kind == "f" and (values % 1).any()):
        raise InputError(
            f"{name}: {unit} depth is 16-bit integers, and these values are not; "
            f"correct {_HOW_TO_STATE}."
        )
    bits = values.astype(np.uint16)
    if unit == SUN3D:
        return np.divide((bits >> 3) | (bits << 13), np.float32(MILLIMETRES), dtype=np.float32)
    if bits.max() > _KINECT_HOLE and bits.byteswap().max() <= _KINECT_HOLE:
        bits = bits.byteswap()
    if bits.max() > _KINECT_HOLE:
        raise InputError(
            f"{name}: raw Kinect disparity ends at {_KINECT_HOLE}, and these values reach "
            f"{bits.max()}; correct {_HOW_TO_STATE}."
        )
    gap = np.float32(_KINECT_ZERO) - bits
    metres = np.zeros(bits.shape, np.float32)
    return np.divide(_KINECT_GAIN, gap, out=metres, where=(bits > 0) & (gap > 0))


def _refuse_normalised(values: Array, sample: Array, name: object) -> None:
    if sample.max() <= 1 and sample.min() < 1 and values[_measured(values)].max() == 1:
        raise InputError(
            f"{name}: the values end at exactly 1, as depth scaled for display does. "
            f"{_HOW_TO_EXPORT} If 1 stands for a known distance, give the units in a metre with "
            f"{_HOW_TO_STATE}: 1 for metres, or 0.1 if 1 is 10 m."
        )


def _infer_unit(sample: Array, width: int, usual: float, name: object) -> Unit:
    """Decode what cannot be mistaken, and refuse what looks like another scale than `usual`."""
    if sample.dtype.kind == "f" and (sample % 1).any():
        return MILLIMETRES
    ordered = np.sort(sample.astype(np.int32))
    levels = ordered[np.diff(ordered, prepend=0) > 0]
    if len(levels) < _ENOUGH_LEVELS:
        return usual
    divisor = int(np.gcd.reduce(levels))
    if levels[-1] <= 255 or divisor in (256, 257):
        raise InputError(
            f"{name}: only 8 of these bits are used, as in a picture of depth. {_HOW_TO_EXPORT} "
            f"If they are distances, state their unit with {_HOW_TO_STATE}."
        )
    if levels[-1] == _KINECT_HOLE and levels[-2] < _KINECT_ZERO + 50:
        return KINECT_RAW
    median = int(ordered[len(ordered) // 2])
    if usual == MILLIMETRES and median > 8000 * _NEAREST_SCENE and _rotated(levels):
        return SUN3D
    scale = _kinect_scale(levels) if width == _KINECT_WIDTH else None
    if scale is None and divisor in (4, 5, 10) and median > divisor * 1000 * _NEAREST_SCENE:
        scale = divisor * MILLIMETRES
    if scale is None and usual == TUM and ordered[len(ordered) // 20] < TUM * _KINECT_NEAREST:
        scale = MILLIMETRES  # people record their own cameras in TUM's layout
    if scale not in (None, usual):
        raise InputError(
            f"{name}: these values suggest {scale:g} units a metre, not "
            f"{usual:g}. State the unit with --depth-unit {scale:g} (depth_unit= in Python), "
            f"or --depth-unit {usual:g} if the median distance really is {median / usual:.1f} m."
        )
    return usual


def _rotated(levels: Array) -> bool:
    """SUN3D moves the top three bits of millimetres, which are 0 up to 8.19 m, to the bottom."""
    low = levels & 7
    return bool(levels[-1] <= _FULL_SCALE and np.mean(low == 0) > 0.5 and np.mean(low <= 2) > 0.97)


def _kinect_scale(levels: Array) -> float | None:
    """The units a metre, if the levels are those of a first Kinect or its kin.

    Its levels are evenly spaced in inverse depth, by a step that the hardware fixes.
    """
    clear = np.diff(levels) >= 4  # rounding hides smaller steps
    steps = -np.diff(1 / levels)[clear]
    if len(steps) < _ENOUGH_LEVELS or np.mean(clear) < 0.5:
        return None
    low, middle, high = np.sort(steps)[[len(steps) // 5, len(steps) // 2, len(steps) * 3 // 4]]
    if high > 1.2 * low:
        return None
    scale = 1 / (middle * _KINECT_GAIN)
    return next((x for x in (MILLIMETRES, TUM, 8000.0, 1e4) if abs(scale / x - 1) < 0.07), None)
