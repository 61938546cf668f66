"""One frame from a colour file and a depth file."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.io.calibration import (
    CameraSpec,
    calibration_file,
    choose_rig,
    load_calibration,
    size_of,
)
from depthsight.io.calibration.intrinsics import same_shape
from depthsight.io.pending import PendingFrame
from depthsight.io.pictures import colour, depth
from depthsight.io.pictures.depth import MILLIMETRES, DepthEncoding
from depthsight.io.pictures.images import quarter_turns, read_image


@dataclass(frozen=True, eq=False)
class Pair:
    """The files of a frame, and what is known about them.

    Attributes:
        usual: the units a metre that the folder's layout implies.
        lists: the files that made these two a pair.
        samples: colour files that set one white level for all frames of their folder.
    """

    name: str
    rgb: Path
    depth: Path | None
    camera: CameraSpec
    encoding: DepthEncoding
    usual: float = MILLIMETRES
    stamp_ns: int | None = None
    lists: tuple[Path, ...] = ()
    samples: tuple[Path, ...] = ()

    def pending(self) -> PendingFrame:
        """This frame, to be read later."""
        files = (self.rgb, self.depth, calibration_file(self.camera), *self.lists)
        return PendingFrame(self.name, tuple(filter(None, files)), self.read, self.stamp_ns)

    def read(self) -> Frame:
        """Decode both files, and bring them to one pinhole image."""
        calibration = load_calibration(self.camera)
        pixels = read_image(self.rgb, colour.KEYS)
        values = None if self.depth is None else read_image(self.depth, depth.KEYS)
        self._check_order(pixels, values)
        white = None if pixels.dtype == np.uint8 else _white_level(self.samples, pixels.dtype)
        rgb = self._upright(colour.to_rgb(pixels, self.rgb, white), values)
        sizes = size_of(rgb), None if values is None else size_of(values)
        rig = choose_rig(calibration, *sizes, self.rgb)
        decoded = None
        if self.depth and values is not None:
            rig = replace(rig, ray_depth=self.encoding.is_ray_in(self.depth))
            decoded = depth.to_metres(
                values, self.depth, self.encoding.unit, rig.depth_scale, self.usual
            )
        pose = calibration.pose_of(self.rgb) if calibration else None
        return Frame(
            *rig.combine(rgb, decoded.metres if decoded else None, self.depth),
            None if self.stamp_ns is None else self.stamp_ns / 10**9,
            pose=pose,
            up=None if pose is None else pose[1, :3],  # ARKit's world has y against gravity
            cropped=bool(rig.colour and rig.colour.cropped),
            name=self.name,
            stamp_ns=self.stamp_ns,
            unit_assumed=bool(decoded and decoded.assumed),
        )

    def _check_order(self, pixels: Array, values: Array | None) -> None:
        if not colour.could_be_depth(pixels):
            return
        if values is None or np.array_equal(pixels, values, equal_nan=True):
            raise InputError(
                f"{self.rgb}: one channel of {pixels.dtype} looks like depth, not colour; "
                "give the colour picture first and the depth second."
            )
        if not colour.could_be_depth(values) and (values.itemsize == 1 or np.ptp(values, 2).any()):
            raise InputError(
                f"{self.rgb} looks like depth and {self.depth} like colour, so they are swapped; "
                "give the colour picture first and the depth second."
            )

    def _upright(self, rgb: Array, values: Array | None) -> Array:
        """Depth and intrinsics describe the stored pixels, so EXIF counts only if they do not."""
        if values is None:
            turn = self.camera is None
        else:
            size, wanted = size_of(rgb), size_of(values)
            turn = not same_shape(size, wanted) and same_shape(size[::-1], wanted)
        return np.ascontiguousarray(np.rot90(rgb, quarter_turns(self.rgb))) if turn else rgb


def _white_level(samples: tuple[Path, ...], dtype: np.dtype) -> int | None:
    levels = []
    for path in samples:
        with suppress(InputError, FileNotFoundError):  # that frame reports it
            levels.append(_white_of_file(path, path.stat().st_mtime_ns))
    return max((white for own, white in levels if own == dtype), default=None)


@lru_cache(maxsize=32)
def _white_of_file(path: Path, version: int) -> tuple[np.dtype, int]:
    pixels = read_image(path, colour.KEYS)
    return pixels.dtype, colour.white_level(pixels)
