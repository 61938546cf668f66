"""The object paper's probes as pictures. Every picture is (H, W, 3) uint8 RGB."""

import math
from collections.abc import Sequence

import numpy as np

from depthsight.frame import Array
from depthsight.viz.pictures import panels
from depthsight.viz.plots import bar_plot, line_plot

CHANNEL_NAMES = ("red", "green", "blue", "depth")
MARK = ">> "


def top_five_picture(views: Array, chances: Array, labels: Array, names: Sequence[str]) -> Array:
    """Each (C, 32, 32) view beside bars of its five likeliest names; the right one is marked."""
    tiles = {}
    for number, (view, row, label) in enumerate(zip(views, chances, labels, strict=True), 1):
        best = np.argsort(-row, kind="stable")[:5]
        bars = {
            f"{MARK if k == label else ''}{place}. {names[k]}": round(100 * float(row[k]), 1)
            for place, k in enumerate(best, 1)
        }
        plot = bar_plot(bars, f"per cent; {MARK}marks the truth", top=100, length=160)
        picture = _enlarged(view[:3].transpose(1, 2, 0), 4)
        picture = np.pad(picture, ((32, 0), (0, 0), (0, 0)), constant_values=255)
        verdict = "right" if best[0] == label else "wrong"
        tiles[f"{number}. {names[label]}: {verdict}"] = _in_a_row([picture, plot], gap=0)
    return panels(tiles, columns=min(3, len(tiles)))


def preferred_picture(inputs: Array, names: Sequence[str]) -> Array:
    """Each class's preferred (C, 32, 32) uint8 input, in colour and then channel by channel."""
    order = ", ".join(CHANNEL_NAMES[: inputs.shape[1]])
    tiles = {
        f"{name} (colour, {order})": _in_a_row(
            [_enlarged(part, 3) for part in (view[:3].transpose(1, 2, 0), *view)]
        )
        for name, view in zip(names, inputs, strict=True)
    }
    return panels(tiles, columns=min(2, len(tiles)))


def filter_picture(filters: Array) -> Array:
    """(N, C, 5, 5) filters, a mosaic a channel, all on one scale on which 0 is mid grey."""
    limit = max(float(np.percentile(np.abs(filters), 99.5)), 1e-12)
    shades = np.clip(128 + 127 * filters / limit, 0, 255).astype(np.uint8)
    tiles = {"colour": _mosaic(shades[:, :3].transpose(0, 2, 3, 1))}
    tiles |= {name: _mosaic(shades[:, i]) for i, name in enumerate(_channels(filters))}
    return panels(tiles, columns=3)


def filter_norms(filters: Array) -> dict[str, Array]:
    """For each input channel, the (N,) L2 norms of the filters' weights on it."""
    return dict(zip(_channels(filters), np.linalg.norm(filters, axis=(2, 3)).T, strict=True))


def norm_picture(filters: Array) -> Array:
    """Each filter's norm on each channel, and the channels' means."""
    norms = filter_norms(filters)
    numbers = np.arange(1, len(filters) + 1)
    plots = {
        name: line_plot({name: (numbers, values)}, "", "filter", "L2 norm", (480, 260))
        for name, values in norms.items()
    }
    means = {name: float(values.mean()) for name, values in norms.items()}
    return panels(plots | {"mean of all filters": bar_plot(means, length=300)}, columns=2)


def _channels(filters: Array) -> tuple[str, ...]:
    return CHANNEL_NAMES[: filters.shape[1]]


def _enlarged(image: Array, times: int) -> Array:
    colour = image if image.ndim == 3 else np.dstack([image] * 3)
    return colour.repeat(times, 0).repeat(times, 1)


def _in_a_row(pictures: Sequence[Array], gap: int = 4) -> Array:
    height = max(map(len, pictures))
    margins = [((0, height - len(picture)), (0, gap), (0, 0)) for picture in pictures]
    return np.hstack(
        [np.pad(p, m, constant_values=255) for p, m in zip(pictures, margins, strict=True)]
    )


def _mosaic(tiles: Array) -> Array:
    side = math.isqrt(len(tiles))
    rows = [_in_a_row([_enlarged(tile, 7) for tile in row]) for row in np.split(tiles, side)]
    return np.vstack([np.pad(row, ((0, 4), (0, 0), (0, 0)), constant_values=255) for row in rows])
