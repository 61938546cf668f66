"""The cameras that a ROS `CameraInfo` message describes: the raw one, and the rectified one."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.registration import Lens
from depthsight.io.calibration import Intrinsics, from_fields, size_of

_UNSEEN_TURN = 3e-4  # radians; a quarter of a pixel at a usual focal length
_ROUNDING = 1e-2  # of a rotation's numbers in a calibration file


@dataclass(frozen=True, eq=False)
class CameraInfo:
    """A calibrated camera's message. `source` names it in errors."""

    source: str
    message: Any

    @classmethod
    def of(cls, source: str, message: Any) -> "CameraInfo | None":
        """None if it is not calibrated, which ROS says with zeros and some drivers with NaN."""
        info = cls(source, message)
        return info if info._matrix("k") or info._matrix("p") else None

    def intrinsics(self, rectified: bool) -> Intrinsics:
        """The camera of the rectified pictures, or of the raw ones."""
        fields, message = self._window(), self.message
        raw, projection = self._matrix("k"), self._matrix("p")
        if rectified or not raw:
            return from_fields(self.source, fields | {"matrix": projection or raw})
        lens = {"distortion": self._field("d"), "model": message.distortion_model.lower()}
        return from_fields(self.source, fields | lens | {"matrix": raw})

    @property
    def rectified_from_raw(self) -> Array | None:
        """The 3x3 turn by which a stereo camera is rectified; None if there is none."""
        turn = np.reshape(self._field("r"), (3, 3))
        if not (np.abs(turn) < 1 + _ROUNDING).all() or not self._matrix("k"):
            return None
        is_rotation = np.allclose(turn @ turn.T, np.eye(3), atol=_ROUNDING)
        return turn if is_rotation and np.abs(turn - np.eye(3)).max() > _UNSEEN_TURN else None

    @property
    def projects_as_raw(self) -> bool:
        """Whether P only repeats K, as it does when a driver states a factory's calibration."""
        return self._field("k") == [x for n, x in enumerate(self._field("p")) if n % 4 < 3]

    @property
    def numbers(self) -> str:
        """Equal for two messages of one calibration."""
        return repr((self._window(), *map(self._field, "dkrp")))  # as text, NaN equals itself

    def _window(self) -> dict[str, list[float] | str]:
        message, roi = self.message, self.message.roi
        return {
            "width": [message.width],
            "height": [message.height],
            "roi": [roi.x_offset, roi.y_offset, roi.width, roi.height],
            "binning": [message.binning_x, message.binning_y],
        }

    def _field(self, name: str) -> list[float]:
        """ROS 1 spells these in capitals."""
        values = getattr(self.message, name if hasattr(self.message, name) else name.upper())
        return [float(value) for value in values]

    def _matrix(self, name: str) -> list[float]:
        values = self._field(name)
        return values if values[0] and np.isfinite(values).all() else []


@dataclass(frozen=True)
class Rectification:
    """Turns raw colour into the rectified picture, as `image_proc` would."""

    raw: Intrinsics
    rectified: Intrinsics
    rectified_from_raw: tuple[float, ...]

    def apply(self, rgb: Array) -> Array:
        """The rectified picture, at the same size."""
        lenses = (x.fitted(size_of(rgb)) for x in (self.raw, self.rectified))
        maps = _source_pixels(*lenses, self.rectified_from_raw)
        return cv2.remap(rgb, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=2)
def _source_pixels(raw: Lens, rectified: Lens, turn: tuple[float, ...]) -> tuple[Array, Array]:
    return raw.pixels_of(rectified.camera, raw.size, np.reshape(turn, (3, 3)))
