"""Refusing depth whose unit cannot be the one that it was read in."""

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor


def check_units(frame: Frame, depth: Array, expected: Array | None, floor: Floor) -> None:
    """Raise if the small `depth` is far from the distances `expected` from colour."""
    if not frame.unit_assumed or expected is None:
        return
    measured = depth[::6, ::6]
    valid = measured > 0
    if valid.any() and np.median(measured[valid] / expected[::6, ::6][valid]) > 3.5:
        raise InputError(
            f"{frame.name}: the depth does not look like millimetres. State its unit with "
            "--depth-unit (depth_unit= in Python)."
        )
