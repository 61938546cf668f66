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


def height_picture(height: Array, top: float = 2.5) -> Array:
    """The floor is blue, `top` metres and above is red, and holes are black."""
    return _ramp(height, -0.1 * top, top, cv2.COLORMAP_TURBO)


def label_picture(labels: Array, class_names: Sequence[str]) -> Array:
    """Each pixel in its class's colour."""
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(class_names), 0] = palette(class_names)
    return cv2.applyColorMap(labels.astype(np.uint8, copy=False), table)


def overlay_picture(rgb: Array, labels: Array, class_names: Sequence[str]) -> Array:
    """The picture in grey, so that every hue is a class's, under the labels."""
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(grey, 0.5, label_picture(labels, class_names), 0.58, 0)


def with_names(picture: Array, labels: Array, class_names: Sequence[str]) -> Array:
    """`picture`, changed in place, with each class's name in the middle of its widest part."""
    step = max(1, max(labels.shape) // 160)
    small = np.ascontiguousarray(labels[step // 2 :: step, step // 2 :: step])
    if small.size == 0:
        return picture
    inside = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    inside[[0, -1]] = inside[:, [0, -1]] = False
    room = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
    taken: list[tuple[int, int, int]] = []
    counts = np.bincount(small[room >= 2])
    for label in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        row, column = divmod(int((room * (small == label)).argmax()), small.shape[1])
        _tag(picture, (column * step, row * step), class_names[label], taken)
    return picture


def _tag(
    picture: Array, centre: tuple[int, int], text: str, taken: list[tuple[int, int, int]]
) -> None:
    """White text on a darkened patch, unless it would leave the picture or cover another."""
    ink = np.pad(np.asarray(_text_mask(text))[:-3], ((0, 0), (4, 3)))
    if (scale := max(picture.shape) / 800) > 1:
        ink = cv2.resize(ink, None, fx=scale, fy=scale)
    height, width = ink.shape
    x = min(max(centre[0] - width // 2, 0), picture.shape[1] - width)
    y = min(max(centre[1] - height // 2, 0), picture.shape[0] - height)
    if min(x, y) < 0 or any(abs(y - v) < height and u - width < x < u + w for u, v, w in taken):
        return
    taken.append((x, y, width))
    patch = picture[y : y + height, x : x + width]
    patch[:] = np.maximum(patch // 3, ink[..., None])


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
    grid = np.array(sheet)
    return np.vstack([grid, legend_strip(legend, width)]) if legend else grid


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
    image.paste(colour, corner, _text_mask(text))


def text_width(text: str) -> int:
    """Pixels that `draw_text` takes."""
    return _text_mask(text).width


def save_picture(path: str | Path, rgb: Array) -> None:
    """Write a whole PNG or JPEG, as the suffix says."""
    with whole_file(Path(path)) as partial:
        partial.write_bytes(encode_picture(rgb, partial.suffix))


def encode_picture(rgb: Array, suffix: str) -> bytes:
    """The content of a ".png" or ".jpg" file."""
    _, encoded = cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    return encoded.tobytes()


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
