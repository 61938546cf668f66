"""Pictures of depth, height and labels. Every picture is (H, W, 3) uint8 RGB."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from depthsight.files import whole_file
from depthsight.frame import Array
from depthsight.viz.palette import palette

Legend = Mapping[str, Sequence[int] | Array]
"""A colour for each name."""

TOP_HEIGHT = 2.5
"""Metres at which the colours of `height_picture` end."""

_GAP, _LINE, _TEXT = 10, 26, 17
_INK, _PAPER = (30, 30, 30), (255, 255, 255)
_WIDE_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")


def depth_range(depth: Array) -> tuple[float, float]:
    """The nearest and farthest metres that `depth_picture` tells apart."""
    step = max(1, depth.shape[0] // 120)
    sample = depth[::step, ::step]
    sample = sample[sample > 0]
    near, far = np.percentile(sample, [1, 99]) if sample.size else (0, 1)
    return float(near), float(max(far, near + 1e-3))


def depth_picture(depth: Array) -> Array:
    """Near is yellow, far is violet, and holes are black."""
    near, far = depth_range(depth)
    return _ramp(np.where(depth > 0, depth, np.nan), far, near, cv2.COLORMAP_VIRIDIS)


def height_picture(height: Array) -> Array:
    """The floor is blue, `TOP_HEIGHT` and above is red, and holes are black."""
    return _ramp(height, -0.25, TOP_HEIGHT, cv2.COLORMAP_TURBO)


def label_picture(labels: Array, class_names: Sequence[str]) -> Array:
    """Each pixel in its class's colour."""
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(class_names), 0] = palette(class_names)
    return cv2.applyColorMap(labels.astype(np.uint8, copy=False), table)


def overlay_picture(rgb: Array, labels: Array, class_names: Sequence[str]) -> Array:
    """The colour picture, tinted by class."""
    return cv2.addWeighted(rgb, 0.45, label_picture(labels, class_names), 0.55, 0)


def label_legend(labels: Array, class_names: Sequence[str], least: float = 0.002) -> Legend:
    """The classes that fill at least the share `least` of `labels`, the largest first."""
    counts = np.bincount(labels.ravel(), minlength=len(class_names))
    shown = [i for i in np.argsort(-counts) if counts[i] >= max(1, least * labels.size)]
    return {class_names[i]: palette(class_names)[i] for i in shown}


def panels(
    pictures: Mapping[str, Array], legend: Legend | None = None, columns: int | None = None
) -> Array:
    """Titled pictures in a grid (one row up to three, then a square), over a legend."""
    if columns is None:
        columns = len(pictures) if len(pictures) <= 3 else math.ceil(math.sqrt(len(pictures)))
    cell_width = _GAP + max(
        max(picture.shape[1], text_width(title)) for title, picture in pictures.items()
    )
    cell_height = _LINE + _GAP + max(picture.shape[0] for picture in pictures.values())
    width = columns * cell_width + _GAP
    height = math.ceil(len(pictures) / columns) * cell_height + _GAP
    sheet = Image.new("RGB", (width, height), _PAPER)
    for index, (title, picture) in enumerate(pictures.items()):
        x, y = _GAP + index % columns * cell_width, _GAP + index // columns * cell_height
        draw_text(sheet, (x, y), title)
        sheet.paste(Image.fromarray(picture), (x, y + _LINE))
    return np.vstack([sheet, legend_strip(legend, width)]) if legend else np.array(sheet)


def legend_strip(legend: Legend, width: int) -> Array:
    """Swatches and names, in as many rows as `width` needs."""
    places, x, y = [], _GAP, _GAP // 2
    for name in legend:
        span = _LINE + text_width(name) + _GAP
        if x > _GAP and x + span > width:
            x, y = _GAP, y + _LINE
        places.append((x, y))
        x += span + _GAP
    strip = Image.new("RGB", (width, y + _LINE + _GAP // 2), _PAPER)
    for (x, y), (name, colour) in zip(places, legend.items(), strict=True):
        strip.paste(tuple(map(int, colour)), (x, y + 2, x + _TEXT + 2, y + _TEXT + 4))
        draw_text(strip, (x + _LINE, y), name)
    return np.array(strip)


def draw_text(
    image: Image.Image, corner: tuple[int, int], text: str, colour: tuple[int, ...] = _INK
) -> None:
    """Write one line with its top left at `corner`."""
    mask = _text_mask(text)
    image.paste(colour, corner, mask)


def text_width(text: str) -> int:
    """Pixels that `draw_text` takes."""
    return _text_mask(text).width


def save_picture(path: str | Path, rgb: Array) -> None:
    """Write a whole PNG or JPEG, as the suffix says."""
    path = Path(path)
    _, encoded = cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    with whole_file(path) as partial:
        partial.write_bytes(encoded.data)


def _ramp(values: Array, first: float, last: float, colour_map: int) -> Array:
    steps = np.clip((values - first) * (254 / (last - first)) + 1, 1, 255)
    return cv2.applyColorMap(np.fmax(steps, 0).astype(np.uint8), _ramp_table(colour_map))


@cache
def _ramp_table(colour_map: int) -> Array:
    """(256, 1, 3) RGB with black first."""
    table = cv2.applyColorMap(np.arange(256, dtype=np.uint8), colour_map).reshape(256, 1, 3)
    table[0] = 0
    return np.ascontiguousarray(table[..., ::-1])


@lru_cache(maxsize=512)
def _text_mask(text: str) -> Image.Image:
    """Kept, because a recording repeats the same few names in every frame."""
    line = " ".join(text.split())
    font = _font(line.isascii())
    mask = Image.new("L", (math.ceil(font.getlength(line)) + 1, _LINE))
    ImageDraw.Draw(mask).text((0, 1), line, 255, font)
    return mask


@cache
def _font(ascii_only: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has few letters beyond ASCII."""
    for name in () if ascii_only else _WIDE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _TEXT - 1)
    return ImageFont.load_default(_TEXT)
