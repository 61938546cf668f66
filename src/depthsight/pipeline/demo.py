"""The demo's frame: the Middlebury 2014 motorcycle (Scharstein et al.), inside scikit-image."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from depthsight.frame import Camera, Frame
from depthsight.io.read import PendingFrame, read_colour

# From the docstring of `skimage.data.stereo_motorcycle`.
_CAMERA = Camera(994.978, 994.978, 311.193, 254.877)
_BASELINE = 0.193001
_PRINCIPAL_POINT_SHIFT = 31.086


def motorcycle() -> PendingFrame:
    """The files are read in place: `skimage.data` would make a cache folder, and may download."""
    folder = Path(str(files("skimage"))) / "data"
    colour, stereo = folder / "motorcycle_left.png", folder / "motorcycle_disp.npz"

    def read() -> Frame:
        with np.load(stereo) as arrays:
            disparity = arrays["arr_0"]
        depth = _BASELINE * _CAMERA.fx / (disparity + _PRINCIPAL_POINT_SHIFT)
        return Frame(read_colour(colour), depth, _CAMERA, name="motorcycle")

    return PendingFrame("motorcycle", (colour, stereo), read)
