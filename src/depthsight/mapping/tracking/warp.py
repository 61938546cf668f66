"""Bringing what is known of an earlier view to the pixels of a later one."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from depthsight.frame import Array, Size
from depthsight.geometry.points import resize_nearest
from depthsight.mapping.tracking.view import View

_MOST_CHANNELS = 128  # of an image in OpenCV 5
_FEW = np.s_[4::12, 4::12]


@dataclass(frozen=True, eq=False)
class Warp:
    """Where each pixel of `view` was in `earlier`, by its own depth.

    Attributes:
        earlier_from_view: 4x4; None if the two have the same pixels, as from a fixed camera.
    """

    view: View
    earlier: View
    earlier_from_view: Array | None = None

    @property
    def is_still(self) -> bool:
        """Every pixel stays where it is."""
        return self.earlier_from_view is None

    @cached_property
    def shift(self) -> float:
        """How many of the view's pixels the picture has moved, on average."""
        if self.earlier_from_view is None:
            return 0.0
        own = self.view.points[_FEW]
        there = cv2.transform(own, self.earlier_from_view[:3])
        return float(np.abs(self.earlier.project(there) - self.view.project(own)).sum(2).mean())

    @cached_property
    def depth(self) -> Array:
        """(h, w): the depth that the earlier camera would have measured; 0 in holes."""
        if self.is_still:
            return self.view.depth
        return np.asarray(self._points[..., 2] * ((self.view.depth > 0) & self.inside))

    @cached_property
    def inside(self) -> Array:
        """(h, w) bool: the pixel was in the earlier picture."""
        if self.is_still:
            return np.ones(self.view.depth.shape, bool)
        return self.earlier.holds(self._places)

    def pull(self, image: Array, size: Size | None = None, *, blend: bool = False) -> Array:
        """An image that covers the earlier picture, as one of `size` that covers the later.

        Its rim is repeated over what has come into view. `blend` interpolates between pixels.
        """
        size = size or self.view.size
        if self.is_still:
            is_same = image.shape[1::-1] == size
            return cv2.resize(image, size) if blend and not is_same else resize_nearest(image, size)
        method = cv2.INTER_LINEAR if blend else cv2.INTER_NEAREST
        places = self._places_at(size, (image.shape[1], image.shape[0]))
        return cv2.remap(image, places, None, method, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload,no-any-return]

    def pull_scores(self, scores: Array, size: Size) -> Array:
        """The same for (h, w, classes) values, as a new array."""
        starts = range(0, scores.shape[2], _MOST_CHANNELS)
        parts = (scores[..., start : start + _MOST_CHANNELS] for start in starts)
        return np.dstack([self.pull(part, size, blend=True) for part in parts])

    def _places_at(self, size: Size, earlier_size: Size) -> Array:
        """For each pixel of the later picture at `size`, x and y in the earlier at its size."""
        if (size, earlier_size) not in self._scaled:
            x, y = np.divide(earlier_size, self.earlier.size)
            places = cv2.transform(
                self._places, np.array([[x, 0, x / 2 - 0.5], [0, y, y / 2 - 0.5]])
            )
            self._scaled[size, earlier_size] = cv2.resize(places, size)
        return self._scaled[size, earlier_size]

    @cached_property
    def _scaled(self) -> dict[tuple[Size, Size], Array]:
        return {(self.view.size, self.earlier.size): self._places}

    @cached_property
    def _points(self) -> Array:
        assert self.earlier_from_view is not None
        return cv2.transform(self.view.points, self.earlier_from_view[:3])

    @cached_property
    def _places(self) -> Array:
        return self.earlier.project(self._points)


def same_pixels(view: View, earlier: View) -> bool:
    """Whether the two cameras agree so well that views from one place need no warp."""
    gaps = np.abs(view.camera.matrix - earlier.camera.matrix)
    return view.size == earlier.size and bool(gaps.max() < 0.5)


def travel(transform: Array) -> tuple[float, float]:
    """The metres and the degrees of a 4x4 motion."""
    turn = cv2.Rodrigues(transform[:3, :3])[0]
    return float(np.linalg.norm(transform[:3, 3])), float(np.degrees(np.linalg.norm(turn)))
