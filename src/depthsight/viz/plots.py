"""Line, bar and confusion plots. Every plot is (H, W, 3) uint8 RGB."""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw

from depthsight.frame import Array
from depthsight.viz.pictures import draw_text, legend_strip, text_width

Numbers = Sequence[float] | Array

_LINE, _GAP, _NAME_LETTERS = 26, 10, 28
_PAPER, _GRID, _ABSENT = (255, 255, 255), (222, 222, 222), (238, 238, 238)
_SERIES = ((0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0), (60, 60, 60))
_DARKEST = np.array([8, 48, 107])


def line_plot(
    series: Mapping[str, tuple[Numbers, Numbers]],
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    size: tuple[int, int] = (640, 420),
) -> Array:
    """Named curves, each given as (x values, y values). Points that are not finite are left out."""
    curves = [np.array(pair, float).T for pair in series.values()]
    curves = [curve[np.isfinite(curve).all(1)] for curve in curves]
    x_ticks, y_ticks = map(_ticks, np.concatenate([np.empty((0, 2)), *curves]).T)
    left = 2 * _GAP + max(text_width(f"{tick:g}") for tick in y_ticks)
    top, right, bottom = 2 * _LINE + 2 * _GAP, size[0] - 3 * _GAP, size[1] - 2 * _LINE - _GAP

    def place(x: Array | float, y: Array | float) -> Array:
        across = np.interp(x, x_ticks[[0, -1]], (left, right))
        return np.stack([across, np.interp(y, y_ticks[[0, -1]], (bottom, top))], -1)

    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    _centred(sheet, size[0] // 2, _GAP // 2, title)
    _centred(sheet, (left + right) // 2, size[1] - _LINE, x_label)
    draw_text(sheet, (_GAP, _LINE + _GAP // 2), y_label)
    for tick in x_ticks:
        x = round(place(tick, 0)[0])
        pen.line([x, top, x, bottom], _GRID)
        _centred(sheet, x, bottom + _GAP // 2, f"{tick:g}")
    for tick in y_ticks:
        y = round(place(0, tick)[1])
        pen.line([left, y, right, y], _GRID)
        _right_aligned(sheet, left - _GAP, y - _LINE // 2 + 2, f"{tick:g}")

    picture = np.array(sheet)
    legend = {name: _SERIES[index % len(_SERIES)] for index, name in enumerate(series)}
    for curve, colour in zip(curves, legend.values(), strict=True):
        points = place(*curve.T).round().astype(np.int32)
        cv2.polylines(picture, [points], False, colour, 2, cv2.LINE_AA)
        for x, y in points.tolist() if len(points) <= 40 else ():
            cv2.circle(picture, (x, y), 3, colour, -1, cv2.LINE_AA)
    return np.vstack([picture, legend_strip(legend, size[0])]) if len(legend) > 1 else picture


def bar_plot(
    values: Mapping[str, float], title: str = "", top: float | None = None, length: int = 400
) -> Array:
    """A bar of each value from 0 up, with `top` (by default the largest) `length` pixels long."""
    top = top or max((v for v in values.values() if v > 0 and math.isfinite(v)), default=1)
    left = 2 * _GAP + max((text_width(_short(name)) for name in values), default=0)
    width = max(left + length + 8 * _GAP, text_width(title) + 2 * _GAP)
    sheet = Image.new("RGB", (width, (len(values) + 1) * _LINE + 2 * _GAP), _PAPER)
    _centred(sheet, width // 2, _GAP // 2, title)
    for row, (name, value) in enumerate(values.items(), 1):
        y, known = row * _LINE + _GAP, math.isfinite(value)
        end = left + (round(length * min(max(value / top, 0), 1)) if known else 0)
        _right_aligned(sheet, left - _GAP, y, _short(name))
        sheet.paste(_SERIES[0], (left, y + 2, end, y + _LINE - 4))
        draw_text(sheet, (end + _GAP // 2, y), f"{value:.3g}" if known else "undefined")
    return np.array(sheet)


def confusion_plot(matrix: Array, class_names: Sequence[str], title: str = "") -> Array:
    """Per cent of each true class (a row) by predicted class. Absent classes are grey.

    `class_names` has one name for each row, so no "void".
    """
    count, names = len(matrix), [_short(name) for name in class_names]
    cell = min(56, max(_LINE + 2, 560 // count))
    totals = matrix.sum(1, keepdims=True)
    shares = matrix / np.maximum(totals, 1)
    colours = 255 + shares[..., None] ** 0.7 * (_DARKEST - 255)
    colours[totals[:, 0] == 0] = _ABSENT
    cells = colours.astype(np.uint8).repeat(cell, 0).repeat(cell, 1)
    cells[::cell] = cells[:, ::cell] = cells[-1] = cells[:, -1] = _GRID

    margin = Image.new("RGB", (max(map(text_width, names)) + 2 * _GAP, count * cell), _PAPER)
    for row, name in enumerate(names):
        _right_aligned(margin, margin.width - _GAP, row * cell + (cell - _LINE) // 2 + 2, name)
    note = "Per cent of each true class (rows) by predicted class (columns)"
    left, top = margin.width, 2 * _LINE + _GAP
    width = max(left + count * cell, text_width(note) + _GAP, text_width(title) + _GAP) + _GAP
    sheet = Image.new("RGB", (width, top + count * cell + margin.width), _PAPER)
    draw_text(sheet, (_GAP, _GAP // 2), title)
    draw_text(sheet, (_GAP, _LINE + _GAP // 2), note, (110, 110, 110))
    sheet.paste(Image.fromarray(cells), (left, top))
    sheet.paste(margin, (0, top))
    sheet.paste(margin.transpose(Image.Transpose.ROTATE_90), (left, top + count * cell))
    for row, column in np.argwhere(shares >= 0.015).tolist():
        share = shares[row, column]
        x, y = left + column * cell + cell // 2, top + row * cell + (cell - _LINE) // 2 + 2
        _centred(sheet, x, y, f"{100 * share:.0f}", _PAPER if share > 0.4 else (30, 30, 30))
    return np.array(sheet)


def _ticks(values: Array) -> Array:
    """About six round numbers that span `values`."""
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    if high - low <= 1e-5 * abs(high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(n * power for n in (1, 2, 5, 10, 20) if 6 * n * power >= high - low)
    return step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)


def _short(name: str) -> str:
    return name if len(name) <= _NAME_LETTERS else f"{name[: _NAME_LETTERS - 3]}..."


def _centred(
    sheet: Image.Image, x: int, y: int, text: str, colour: tuple[int, ...] = (30, 30, 30)
) -> None:
    draw_text(sheet, (x - text_width(text) // 2, y), text, colour)


def _right_aligned(sheet: Image.Image, x: int, y: int, text: str) -> None:
    draw_text(sheet, (x - text_width(text), y), text)
