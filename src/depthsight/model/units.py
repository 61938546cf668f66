"""Refusing depth whose unit cannot be the one that it was read in.

5000 units a metre read as millimetres make a room five times too large, and 256 a quarter of its
size. The colour picture gives a rough distance to hold that against, and a floor at a usual height
speaks for the depth.
"""

import math

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor

_SAMPLE = np.s_[3::7, 3::7]
_FEWEST_SAMPLES = 12
_POSSIBLE = (0.02, 150.0)  # metres to the middle of a scene, whatever the unit's source
_NEAREST_SCENE = 0.15  # metres; cameras that measure nearer do not count in millimetres
_USUAL_HEIGHT = 1.9  # of a camera in a hand or on a robot; 0.4 m five times over is more

# Measured over estimated distance. The estimate leans towards a room's 2 m, from both sides.
_ROOM, _LEAN = 2.0, 0.25
_TOO_FAR, _TOO_FAR_OVER_A_FLOOR = 1.9, 2.6
_TOO_NEAR, _TOO_NEAR_OVER_A_FLOOR = 0.12, 0.38  # only close-ups, which show no floor, are between

# Where the estimate has the relief of the depth, it has understood the scene and is closer to the
# truth. A wrong unit, which is at least four times off, then stands out on both sides.
_ALIKE = 0.3  # correlation of the logs; a flat wall has no relief to judge by
_TOO_FAR_IF_ALIKE, _TOO_NEAR_IF_ALIKE = 2.15, 0.38
# A close-up also measures far nearer than its estimate, but unevenly. So the lowest ratio falls
# as the logs of the pixels' ratios scatter.
_WITHOUT_SCATTER, _PER_SCATTER = 0.62, 3.5

# Metres, for models without an estimate.
_NEAREST_PARTS, _MIDDLE, _MIDDLE_OVER_A_FLOOR, _HIGHEST = 3.6, 7.0, 12.0, 3.2
_NEAREST_MIDDLE = 0.35


def check_units(frame: Frame, depth: Array, expected: Array | None, floor: Floor) -> None:
    """Raise InputError if the frame's distances are absurd, or unlikely in an assumed unit.

    Args:
        depth: the frame's, at about 150x110.
        expected: at that size, the metres that a backbone estimates from colour alone.
        floor: as found in that depth.
    """
    measured = depth[_SAMPLE]
    valid = measured > 0
    measured = measured[valid]
    if len(measured) < _FEWEST_SAMPLES:
        return
    middle = _quantile(measured, 0.5)
    height = floor.camera_height if floor.seen else None
    if not _POSSIBLE[0] < middle < _POSSIBLE[1]:
        doubt = "which no depth camera measures; a Frame takes metres"
    elif not frame.unit_assumed:
        return
    elif expected is None:
        doubt = _doubt_from_geometry(measured, middle, height)
    else:
        doubt = _doubt_from_colour(measured, expected[_SAMPLE][valid], height)
    if doubt:
        raise InputError(
            f"{frame.name}: the depth puts the scene {middle:.3g} m away, {doubt}. State its unit "
            "with --depth-unit (depth_unit= in Python): mm, m, tum, or the units in a metre, such "
            "as 256, 5000, or 0.1 if 1 stands for 10 m."
        )


def _doubt_from_colour(measured: Array, expected: Array, height: float | None) -> str:
    estimate, ratio = _quantile(expected, 0.5), _quantile(measured / expected, 0.5)
    corrected = ratio * (_ROOM / estimate) ** _LEAN
    if height is not None and height <= _USUAL_HEIGHT:
        too_far = corrected > _TOO_FAR_OVER_A_FLOOR
    else:
        too_far = corrected > _TOO_FAR and (
            corrected > _TOO_FAR_IF_ALIKE or not _alike(measured, expected)
        )
    too_near = corrected < _TOO_NEAR if height is None else ratio < _TOO_NEAR_OVER_A_FLOOR
    if ratio < _TOO_NEAR_IF_ALIKE and _alike(measured, expected):
        scatter = np.std(np.log(measured / expected))
        too_near |= ratio < _WITHOUT_SCATTER * math.exp(-_PER_SCATTER * scatter)
    if too_far or too_near or _quantile(measured, 0.5) < _NEAREST_SCENE:
        return f"but the picture looks like about {estimate:.1f} m"
    return ""


def _alike(measured: Array, expected: Array) -> bool:
    ours, theirs = (logs - logs.mean() for logs in (np.log(measured), np.log(expected)))
    return bool(ours @ theirs > _ALIKE * math.sqrt((ours @ ours) * (theirs @ theirs)))


def _doubt_from_geometry(measured: Array, middle: float, height: float | None) -> str:
    if middle < _NEAREST_MIDDLE:
        return "which is near for a room"
    if height is not None and height > _HIGHEST:
        return f"and the camera {height:.1f} m over the floor"
    if height is not None and height <= _USUAL_HEIGHT:
        unlikely = middle > _MIDDLE_OVER_A_FLOOR
    else:
        unlikely = middle > _MIDDLE or _quantile(measured, 0.05) > _NEAREST_PARTS
    return "which is far for a room" if unlikely else ""


def _quantile(values: Array, share: float) -> float:
    """A tenth of the time of `np.quantile`, on so few values."""
    return float(np.sort(values)[int(share * len(values))])
