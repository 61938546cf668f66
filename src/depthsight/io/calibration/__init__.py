"""Calibration files, and the cameras that they describe."""

from depthsight.io.calibration.intrinsics import Intrinsics, from_fields
from depthsight.io.calibration.loading import (
    Calibration,
    CameraSpec,
    calibration_file,
    load_calibration,
)
from depthsight.io.calibration.rig import Rig, choose_rig, size_of

__all__ = [
    "Calibration",
    "CameraSpec",
    "Intrinsics",
    "Rig",
    "calibration_file",
    "choose_rig",
    "from_fields",
    "load_calibration",
    "size_of",
]
