"""The household and UW views as frames with masks, for the gallery's benchmarks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from depthsight import Camera, Frame
from depthsight.io.read import read_colour, read_depth

ENROLLED = 60, 180, 300
SCORED = [angle for angle in range(0, 360, 30) if angle not in ENROLLED]
TUNED_ON = list(range(15, 360, 30))
HOUSEHOLD_FOCAL, UW_FOCAL = 525, 570.3


def _frame(colour, depth, focal):
    """Neither set's crops keep their principal point, so it is taken to be their middle."""
    rgb = read_colour(colour)
    camera = Camera(focal, focal, (rgb.shape[1] - 1) / 2, (rgb.shape[0] - 1) / 2)
    return Frame(rgb, read_depth(depth, "mm"), camera)


def household_names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.is_dir())


def present(folder, name, angles):
    """The set leaves out six faulty scans."""
    return [a for a in angles if (Path(folder) / name / f"{a:03d}_color.png").exists()]


def household_view(folder, name, angle):
    """A frame and its mask."""
    stem = Path(folder) / name / f"{angle:03d}"
    frame = _frame(f"{stem}_color.png", f"{stem}_depth.png", HOUSEHOLD_FOCAL)
    return frame, frame.depth > 0


def uw_view(view):
    """The frame and mask of one of `papers.object_net.views.list_views`."""
    mask = read_colour(view.colour.replace("_crop.png", "_maskcrop.png")).any(2)
    return _frame(view.colour, view.depth, UW_FOCAL), mask


def relit(frame, rng):
    """Exposure 0.65 to 1.25 times, and each channel within 8% of that."""
    gain = rng.uniform(0.65, 1.25) * rng.uniform(0.92, 1.08, 3)
    return replace(frame, rgb=np.clip(frame.rgb * gain + 0.5, 0, 255).astype(np.uint8))
