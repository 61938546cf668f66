"""The object paper's probes as pictures. Every picture is (H, W, 3) uint8 RGB."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from skimage.util import montage

from depthsight.frame import Array
from depthsight.viz.pictures import panels
from depthsight.viz.plots import drawn, short_name

CHANNEL_NAMES = ("red", "green", "blue", "depth")


@drawn
def top_five_picture(views: Array, chances: Array, labels: Array, names: Sequence[str]) -> Figure:
    """Each (C, 32, 32) view beside bars of its five likeliest names; the right one is green."""
    columns = min(3, len(views))
    rows = math.ceil(len(views) / columns)
    figure = Figure((5.5 * columns, 1.8 * rows))
    cells = figure.add_gridspec(rows, 2 * columns, width_ratios=[1, 2] * columns)
    for number, (view, row, label) in enumerate(zip(views, chances, labels, strict=True)):
        best = np.argsort(-row, kind="stable")[:5]
        axes = figure.add_subplot(cells[2 * number], xticks=[], yticks=[])
        axes.imshow(view[:3].transpose(1, 2, 0))
        title = f"{short_name(names[label])}: {'right' if best[0] == label else 'wrong'}"
        axes = figure.add_subplot(cells[2 * number + 1], title=title, xlim=(0, 120), xticks=[])
        colours, ticks = np.where(best == label, "C2", "C0"), [short_name(names[k]) for k in best]
        bars = axes.barh(-np.arange(len(best)), 100 * row[best], color=colours, tick_label=ticks)
        axes.bar_label(bars, fmt=" {:.1f}%")
    return figure


def preferred_picture(inputs: Array, names: Sequence[str]) -> Array:
    """Each class's preferred (C, 32, 32) uint8 input, in colour and then channel by channel."""
    order = ", ".join(CHANNEL_NAMES[: inputs.shape[1]])
    tiles = {
        f"{name} (colour, {order})": _mosaic([view[:3], *view[:, None]], 3, rows=1)
        for name, view in zip(names, inputs, strict=True)
    }
    return panels(tiles, columns=min(2, len(tiles)))


def filter_picture(filters: Array) -> Array:
    """(N, C, 5, 5) filters, a mosaic a channel, all on one scale on which 0 is mid grey."""
    limit = max(float(np.percentile(np.abs(filters), 99.5)), 1e-12)
    shades = np.clip(128 + 127 * filters / limit, 0, 255).astype(np.uint8)
    tiles = {"colour": shades[:, :3]}
    tiles |= {name: shades[:, [i]] for i, name in enumerate(CHANNEL_NAMES[: filters.shape[1]])}
    rows = math.isqrt(len(filters))
    return panels({name: _mosaic(list(x), 7, rows) for name, x in tiles.items()}, columns=3)


def filter_norms(filters: Array) -> dict[str, Array]:
    """For each input channel, the (N,) L2 norms of the filters' weights on it."""
    return dict(zip(CHANNEL_NAMES, np.linalg.norm(filters, axis=(2, 3)).T, strict=False))


@drawn
def norm_picture(filters: Array) -> Figure:
    """Each filter's norm on each channel, and the channels' means."""
    norms = filter_norms(filters)
    figure = Figure((8, 2 * len(norms)))
    figure.supxlabel("filter")
    rows = figure.subplots(len(norms), sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (name, values) in zip(rows, norms.items(), strict=True):
        axes.bar(np.arange(1, len(values) + 1), values)
        axes.set(title=f"{name}: mean {values.mean():.3g}", ylabel="L2 norm")
    return figure


def _mosaic(tiles: Sequence[Array], zoom: int, rows: int) -> Array:
    """(1 or 3, h, w) tiles, enlarged, with white between them."""
    colour = np.stack([np.broadcast_to(tile, (3, *tile.shape[1:])) for tile in tiles])
    large = colour.transpose(0, 2, 3, 1).repeat(zoom, 1).repeat(zoom, 2)
    grid = rows, math.ceil(len(tiles) / rows)
    return montage(large, [255] * 3, grid_shape=grid, padding_width=4, channel_axis=3)
