"""Plots, drawn by matplotlib without a screen. Every plot is (H, W, 3) uint8 RGB."""

import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec

import numpy as np
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from depthsight.frame import Array

P = ParamSpec("P")

# The user's matplotlibrc could ask for LaTeX, and a name such as "$5 or $6" is no formula.
_STYLE = {"text.parse_math": False, "figure.constrained_layout.use": True}
_NAME_LETTERS = 28
_LEAST_SHARE = 0.015  # of a class, for its number to be written


def drawn(plot: Callable[P, Figure]) -> Callable[P, Array]:
    """Make a function that builds a figure return the figure's pixels."""

    @wraps(plot)
    def draw(*args: P.args, **kwargs: P.kwargs) -> Array:
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            canvas = FigureCanvasAgg(plot(*args, **kwargs))
            canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()

    return draw


@drawn
def line_plot(
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    title: str = "",
    x_label: str = "",
    y_label: str = "",
) -> Figure:
    """Named curves, each given as (x values, y values)."""
    figure = Figure((6.4, 4.2))
    axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(color="0.9")
    lines = [axes.plot(x, y, ".-")[0] for x, y in series.values()]
    if len(lines) > 1:
        axes.legend(lines, series)
    return figure


@drawn
def confusion_plot(matrix: Array, class_names: Sequence[str], title: str = "") -> Figure:
    """Per cent of each true class (a row) by predicted class. Absent classes are grey."""
    totals, names = matrix.sum(1, keepdims=True), list(map(short_name, class_names))
    shares = matrix / np.where(totals > 0, totals, np.nan)
    side = max(6.5, 3 + len(names) / 4)
    figure = Figure((side, side))
    figure.suptitle(textwrap.fill(title, 60))  # its own wrapping parses formulas
    axes = figure.add_subplot(xlabel="predicted", ylabel="true (per cent)", facecolor="0.93")
    axes.imshow(shares**0.7, "Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    for row, column in np.argwhere(shares >= _LEAST_SHARE):
        share = shares[row, column]
        ink = "white" if share > 0.4 else "black"
        axes.text(column, row, f"{100 * share:.0f}", c=ink, ha="center", va="center", size=8)
    return figure


def short_name(name: str) -> str:
    """A name on one line, which leaves room for the plot."""
    line = " ".join(name.split())
    return line if len(line) <= _NAME_LETTERS else f"{line[: _NAME_LETTERS - 3]}..."
