"""Covering windows: choosing them, cutting them out, and adding up what the network says of them.

A set of windows is an (N, 3) integer array of left column, top row and side.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import cv2
import numpy as np

from depthsight.frame import Array, Size
from depthsight.model.preprocessing import MAPS, WindowSettings
from depthsight.papers.windows.maps import PAPER_FOCAL, FrameMaps
from depthsight.papers.windows.settings import INPUT_SIDE, OUTPUT_SIDE

WindowNetwork = Callable[[Array], Array]
"""From (N, scales, 64, 64, 8) windows to (N, 16, 16, classes) probabilities."""

_SIDE_AT_ONE_METRE = 300.0
_FIXED_SIDE = 135.0
_SMALLEST_SIDE = 15.0
_SIDE_LIMITS = (8, 1280)  # at the working size; they bound the work for any lens
_RADIAL_SIGMA = 0.25  # of the side
_BATCH = 128


def window_sides(maps: FrameMaps, depth_normalised: bool) -> Array:
    """(H, W) float32: the side of a window that is centred on each pixel."""
    if depth_normalised and maps.depth is not None:
        sides = np.maximum(_SIDE_AT_ONE_METRE / np.maximum(maps.depth, 1), _SMALLEST_SIDE)
    else:
        sides = np.full(maps.size[::-1], _FIXED_SIDE, np.float32)
    return np.clip(sides * (maps.camera.fx / PAPER_FOCAL), *_SIDE_LIMITS)


def cover(sides: Array, depth: Array | None, seed: int = 0) -> Array:
    """Draw centres from the pixels not yet covered, in proportion to depth, until none is left.

    Each pixel waits an exponential time with its depth as the rate. The first uncovered pixel to
    arrive has just that distribution, so one set of random numbers serves every draw.
    """
    arrival = _waits(sides.shape, seed) / (1 if depth is None else depth)
    windows = []
    while arrival.flat[first := int(arrival.argmin())] < np.inf:
        row, column = divmod(first, sides.shape[1])
        side = round(float(sides[row, column]))
        left, top = column - side // 2, row - side // 2
        arrival[max(top, 0) : top + side, max(left, 0) : left + side] = np.inf
        windows.append((left, top, side))
    return np.array(windows)


@lru_cache(maxsize=4)
def _waits(shape: tuple[int, ...], seed: int) -> Array:
    return np.random.default_rng(seed).standard_exponential(shape, np.float32)


def pyramid(maps: Array, scales: Sequence[int]) -> list[Array]:
    """The (H, W, 8) maps reduced by each scale, so that larger windows do not alias."""
    rows, columns = maps.shape[:2]
    sizes = [(max(1, columns // scale), max(1, rows // scale)) for scale in scales]
    return [maps if size == (columns, rows) else _reduced(maps, size) for size in sizes]


def _reduced(maps: Array, size: Size) -> Array:
    return cv2.merge([cv2.resize(m, size, interpolation=cv2.INTER_AREA) for m in cv2.split(maps)])


def cut(levels: Sequence[Array], scales: Sequence[int], windows: Array, size: Size) -> Array:
    """(N, scales, 64, 64, 8): the windows of a picture of `size`, reflected at its border."""
    cuts = np.empty((len(windows), len(scales), INPUT_SIDE, INPUT_SIDE, MAPS), np.float32)
    for index, (level, scale) in enumerate(zip(levels, scales, strict=True)):
        zoom = np.divide(level.shape[1::-1], size)
        sides = windows[:, 2:] * scale * zoom
        steps = sides / INPUT_SIDE
        starts = (windows[:, :2] + windows[:, 2:] / 2) * zoom - (sides - steps) / 2 - 0.5
        for out, step, start in zip(cuts[:, index], steps, starts, strict=True):
            cv2.warpAffine(
                level,
                np.array([[step[0], 0, start[0]], [0, step[1], start[1]]]),
                (INPUT_SIDE, INPUT_SIDE),
                out,
                cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                cv2.BORDER_REFLECT,
            )
    return cuts


@cache
def radial_weight() -> Array:
    """(16, 16) float32 of mean 1: a Gaussian about the window's centre."""
    offsets = (np.arange(OUTPUT_SIDE, dtype=np.float32) + 0.5) / OUTPUT_SIDE - 0.5
    bell = np.exp(-0.5 * (offsets / _RADIAL_SIGMA) ** 2)
    return np.outer(bell, bell) / bell.mean() ** 2


def accumulate(outputs: Array, windows: Array, size: Size) -> Array:
    """(H, W, classes): the radially weighted mean of the windows' (N, 16, 16, classes) outputs."""
    classes = outputs.shape[3]
    total = np.zeros((size[1], size[0], classes), np.float32)
    weighted = outputs * radial_weight()[..., None]
    for output, (left, top, side) in zip(weighted, windows.tolist(), strict=True):
        x, y = max(left, 0), max(top, 0)
        inside = total[y : top + side, x : left + side]
        resized = cv2.resize(output, (side, side)).reshape(side, side, classes)
        inside += resized[y - top :, x - left :][: inside.shape[0], : inside.shape[1]]
    total /= np.einsum("hwc->hw", total)[..., None]
    return total


def window_probabilities(
    maps: FrameMaps, settings: WindowSettings, network: WindowNetwork
) -> tuple[Array, Array]:
    """(H, W, classes) probabilities at the working size, and the windows that gave them."""
    windows = cover(window_sides(maps, settings.depth_normalised), maps.depth)
    levels = pyramid(maps.standardised(settings), settings.scales)
    outputs = [
        network(cut(levels, settings.scales, windows[start : start + _BATCH], maps.size))
        for start in range(0, len(windows), _BATCH)
    ]
    return accumulate(np.concatenate(outputs), windows, maps.size), windows
