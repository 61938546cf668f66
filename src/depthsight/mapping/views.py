"""The few pictures that a map keeps of each thing, so that words can find it later."""

import io
import math
from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image

from depthsight.mapping.observation import Observation, Sighting
from depthsight.naming.crops import Crop, crop_of

MOST_VIEWS = 3
_BETTER = 1.25  # times the quality of the view that a new one replaces
_ENOUGH_PIXELS = 160 * 160  # a larger picture of a thing tells no more
_CUT_OFF = 0.6  # the worth of a view that touches the picture's edge
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 88)


@dataclass(frozen=True, eq=False)
class View:
    """A `Crop` as a JPEG and packed bits."""

    quality: float
    jpeg: bytes = field(repr=False)
    mask_bits: bytes = field(repr=False)

    def crop(self) -> Crop:
        """The picture and the thing's pixels in it."""
        rgb = np.asarray(Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).convert("RGB"))
        bits = np.unpackbits(np.frombuffer(self.mask_bits, np.uint8), count=rgb[..., 0].size)
        return Crop(rgb, bits.view(bool).reshape(rgb.shape[:2]))


def keep_view(views: list[View], sighting: Sighting, seen: Observation, shown: float) -> None:
    """Put this sighting among the best views if it belongs there. It shows that share of a part."""
    (x0, y0, x1, y1), (height, width) = sighting.box, seen.rgb.shape[:2]
    quality = shown * math.sqrt(min(1, np.count_nonzero(sighting.box_mask) / _ENOUGH_PIXELS))
    if min(x0, y0, width - x1, height - y1) <= 0:
        quality *= _CUT_OFF
    if len(views) == MOST_VIEWS and quality <= _BETTER * views[-1].quality:
        return
    crop = crop_of(seen.rgb, sighting.box, sighting.box_mask, seen.quarter_turns)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(crop.rgb, cv2.COLOR_RGB2BGR), _JPEG)[1].tobytes()
    views.append(View(float(quality), jpeg, np.packbits(crop.mask).tobytes()))
    views[:] = best_views(views)


def best_views(views: list[View]) -> list[View]:
    """The few best, the best first."""
    return sorted(views, key=lambda view: -view.quality)[:MOST_VIEWS]
