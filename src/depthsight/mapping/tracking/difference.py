"""What has changed between two views, beyond noise, exposure and a pixel's misalignment."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.mapping.tracking.view import greatest_channel, middle
from depthsight.mapping.tracking.warp import Warp

_SAMPLE = np.s_[2::6, 2::6]
_DARK = 4.0  # grey levels that are added before colours are divided
_LEAST_COLOUR, _MOST_COLOUR = 8.0, 40.0  # grey levels that count as a change, by the noise
_COLOUR_NOISES, _DEPTH_NOISES = 2.5, 5.0  # times the median difference
_LEAST_DEPTH = 0.005  # metres
_MOST_DEPTH_NOISE = 0.03  # metres at 1 m; it grows with the square of the distance
_EDGE = 24  # grey levels of contrast


@dataclass(frozen=True)
class Slack:
    """What is put down to misalignment.

    Attributes:
        contrast: the share of the contrast around a pixel by which its colour may be off.
        depth: the share of its depth by which that may be off.
        patch: how many of 3 by 3 pixels have to differ.
    """

    contrast: float
    depth: float
    patch: int


STANDING, MOVING = Slack(0.3, 0.008, 6), Slack(0.8, 0.02, 8)


@dataclass(frozen=True, eq=False)
class Difference:
    """Between the two views of a warp. Maps are (h, w), on the pixels of the later view.

    Attributes:
        nearer, farther: both views have depth, and the later one shows another surface.
        recoloured: the colour differs.
        gain: (3,) by how much the light or the exposure has grown.
        tolerance: metres within which depths are the same.
        colour_tolerance: the same in grey levels, where there is no contrast.
    """

    warp: Warp
    slack: Slack
    nearer: Array
    farther: Array
    recoloured: Array
    gain: Array
    tolerance: Array
    colour_tolerance: float

    @classmethod
    def across(cls, warp: Warp, slack: Slack | None = None) -> "Difference":
        """The noise is taken from the views themselves."""
        slack = slack or (STANDING if warp.is_still else MOVING)
        nearer, farther, tolerance = _compare_depths(warp, slack)
        recoloured, gain, colour_tolerance = _compare_colours(warp, slack, ~(nearer | farther))
        return cls(warp, slack, nearer, farther, recoloured, gain, tolerance, colour_tolerance)

    @cached_property
    def changed(self) -> Array:
        """The patches that differ in any way. Specks and thin lines do not count."""
        return patches(self.nearer | self.farther | self.recoloured, self.slack.patch)

    @property
    def overlap(self) -> float:
        """The share of the later view that was in the earlier picture."""
        return share(self.warp.inside)

    @property
    def changed_share(self) -> float:
        """Of the overlap."""
        return share(self.changed) / self.overlap if self.overlap else 1.0

    @property
    def light_change(self) -> float:
        """The factor, from 1, by which the picture has become lighter or darker."""
        return float(max(self.gain.max(), 1 / self.gain.min()))

    def edges_in_place(self) -> tuple[float, float]:
        """The share of the picture's edges that stay: of those at the same depth, and of all.

        Plain surfaces look the same from anywhere, so only edges tell that a camera stands still.
        """
        edges = self.warp.pull(self.warp.earlier.contrast) > _EDGE
        if not edges.any():
            return (1 - self.changed_share,) * 2
        open_to_view = edges & ~self.nearer & ~self.farther
        staying = open_to_view & ~self.recoloured
        return share(staying[open_to_view]), share(staying[edges])


def share(flags: Array) -> float:
    """The share of the flags that are set; 0 if there are none."""
    return int(np.count_nonzero(flags)) / max(1, flags.size)


def patches(flags: Array, least: int) -> Array:
    """The flagged pixels that have so many flags among the 3 by 3 around them."""
    counts = cv2.boxFilter(flags.view(np.uint8), -1, (3, 3), normalize=False)
    return np.asarray(flags & (counts >= least))


def grown(flags: Array, pixels: int) -> Array:
    """The flags, and all within so many pixels of one."""
    return cv2.dilate(flags.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).view(bool)


def _compare_depths(warp: Warp, slack: Slack) -> tuple[Array, Array, Array]:
    depth = warp.depth
    least, greatest = cv2.split(warp.pull(warp.earlier.depth_range))
    both = (depth > 0) & (least > 0)
    now, before = (x[_SAMPLE][both[_SAMPLE]] for x in (depth, warp.pull(warp.earlier.depth)))
    noise = min(_DEPTH_NOISES * float(middle(np.abs(now - before) / now**2)), _MOST_DEPTH_NOISE)
    tolerance = _LEAST_DEPTH + depth * (slack.depth + noise * depth)
    return both & (depth + tolerance < least), both & (depth - tolerance > greatest), tolerance


def _compare_colours(
    warp: Warp, slack: Slack, is_same_surface: Array
) -> tuple[Array, Array, float]:
    now, before = warp.view.colour, warp.pull(warp.earlier.colour, blend=True)
    inside = warp.inside[_SAMPLE] & is_same_surface[_SAMPLE]
    ratios = (now[_SAMPLE][inside] + _DARK) / (before[_SAMPLE][inside] + _DARK)
    gain = middle(ratios) if len(ratios) else np.ones(3)
    # The darker picture is brightened, so that both saturate at the same places.
    gaps = greatest_channel(cv2.absdiff(_brightened(now, 1 / gain), _brightened(before, gain)))
    noise = float(middle(gaps[_SAMPLE][inside]))
    tolerance = min(_LEAST_COLOUR + _COLOUR_NOISES * noise, _MOST_COLOUR)
    contrast = cv2.min(warp.view.contrast, warp.pull(warp.earlier.contrast))
    weight = slack.contrast * max(gain.max(), 1 / gain.min())
    allowed = cv2.convertScaleAbs(contrast, alpha=weight, beta=tolerance)
    return (gaps > allowed) & warp.inside, gain, tolerance


def _brightened(colour: Array, gain: Array) -> Array:
    if gain.max() <= 1:
        return colour
    gain = np.maximum(gain, 1)
    return cv2.transform(colour, np.c_[np.diag(gain), _DARK * (gain - 1)])
