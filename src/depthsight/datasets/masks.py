"""Labels from mask pictures, whose grey value, palette index or listed colour is the class."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from depthsight.datasets.labelled import class_set
from depthsight.datasets.lists import ClassList, is_background, is_void
from depthsight.errors import InputError
from depthsight.frame import MAX_PIXELS, Array, Size
from depthsight.geometry.points import resize_nearest
from depthsight.io.pairing import FileIndex, list_pictures

PICTURE_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
"""What Pillow raises on a damaged file."""

_UNKNOWN = 255  # in the table from mask values to ids
_VOID_VALUES = (0, 255, 65535)


def mask_index(folder: Path) -> FileIndex:
    """The pictures in and below a folder."""
    return FileIndex(folder, list_pictures(folder, deep=True))


class MaskFiles(ABC):
    """One mask for each colour picture.

    Args:
        stretched: the masks have another size than the frames, and show the same view.
    """

    def __init__(self, index: FileIndex, colours: FileIndex, *, stretched: bool = False) -> None:
        self.index, self._stretched = index, stretched
        self.partners = self.index.partners(colours.files)

    def read_values(self, name: str, size: Size | None) -> tuple[Path, Array]:
        """A frame's file and its (H, W) values, for a colour picture of `size` if that is known."""
        own = self.index.find(name)
        if own is None or (size and name not in self.partners):
            raise InputError(
                f"{self.index.folder / name}.png: missing; add this mask, remove the frame, "
                "or list the frames to use in train.txt."
            )
        path = self.index.path(own)
        values = self._decode(path)
        if size and self._stretched:
            values = resize_nearest(values, size)
        if size not in (None, values.shape[::-1]):
            raise InputError(
                f"{path}: the mask is {values.shape[1]}x{values.shape[0]} and its colour picture "
                f"{'x'.join(map(str, size or ()))}; export the mask at the picture's size."
            )
        return path, values

    @abstractmethod
    def _decode(self, path: Path) -> Array: ...


class MaskFolder(MaskFiles):
    """A folder of masks and the list that names their values.

    Ids are the masks' values where those run from 1. A class with the value 0 takes the last id,
    and gaps are closed.
    """

    def __init__(
        self, index: FileIndex, colours: FileIndex, listed: ClassList, *, stretched: bool = False
    ) -> None:
        super().__init__(index, colours, stretched=stretched)
        self.list_path, self._colours = listed.path, listed.colours
        values = listed.values
        if values is None:
            first = _first_value(listed, map(self.index.path, self.index.files))
            values = tuple(range(first, first + len(listed.names)))
        if max(values) > _VOID_VALUES[-1]:
            raise InputError(f"{listed.path}: no mask can hold the id {max(values)}; lower it.")
        named = dict(zip(values, listed.names, strict=True))
        taught = sorted((v for v in named if not is_void(named[v])), key=lambda v: (v == 0, v))
        self.classes = class_set(["void", *(named[value] for value in taught)])
        self._ids = np.full(1 << 16, _UNKNOWN, np.uint8)
        self._ids[[*_VOID_VALUES, *named]] = 0
        self._ids[taught] = np.arange(1, len(taught) + 1)
        moved = [f"{named[v]} {v} is {self._ids[v]}" for v in taught if self._ids[v] != v]
        self.notes = [f"Ids run from 1 without gaps, so {', '.join(moved)}."] if moved else []

    def read(self, name: str, size: Size | None) -> Array:
        """(H, W) uint8 ids, for a colour picture of `size` if that is known."""
        path, values = self.read_values(name, size)
        labels = self._ids.take(values)
        if labels.max() == _UNKNOWN:
            strays = np.unique(values[labels == _UNKNOWN]).tolist()
            raise InputError(
                f"{path}: holds {', '.join(map(str, strays[:8]))}{', ...' * (len(strays) > 8)}, "
                f"which {self.list_path.name} does not name; add the class, or export the mask "
                "with class ids as values and without smoothing."
            )
        return labels

    def _decode(self, path: Path) -> Array:
        if self._colours is None:
            return read_mask(path, len(self.classes))
        values, palette = _read_pixels(path)
        if values.ndim == 2 and not palette:
            return _whole_numbers(path, values)
        colours, ids = _distinct_colours(_table(palette)[values] if palette else values)
        if strays := [x for x in colours if x not in self._colours]:
            raise InputError(
                f"{path}: holds the colour {strays[0]}, which {self.list_path.name} does not "
                "name; export the mask again, and do not resize or smooth it."
            )
        return np.array(list(map(self._colours.index, colours)), np.uint16).take(ids)


def read_mask(path: Path, class_count: int, *, any_colours: bool = False) -> Array:
    """(H, W) unsigned values. Transparent pixels of a mask with an alpha channel are 0.

    With `any_colours`, each colour of a mask in full colour gets a value, and black gets 0.
    """
    values, palette = _read_pixels(path)
    if palette:
        return _palette_values(values, palette, class_count)
    if values.ndim == 3:
        if (values != values[..., :1]).any():
            if any_colours:
                colours, ids = _distinct_colours(values)
                return ids + any(colours[0])
            raise InputError(
                f"{path}: the mask is in full colour; export it as a grey or palette PNG whose "
                "values are the ids, or have CVAT's labelmap.txt as the only list of classes."
            )
        values = values[..., 0]
    return _whole_numbers(path, values)


def _read_pixels(path: Path) -> tuple[Array, list[int] | None]:
    """The values without alpha, and the palette if they index one."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"past the limit of {MAX_PIXELS // 10**6} megapixels")
            if image.format == "JPEG":
                raise ValueError("JPEG changes the values")
            values, palette = np.asarray(image), image.getpalette() if image.mode == "P" else None
    except PICTURE_ERRORS as error:
        raise InputError(f"{path}: not a usable mask ({error}); export it again as PNG.") from error
    if values.ndim == 3 and values.shape[2] in (2, 4):
        values = values[..., :-1] * (values[..., -1:] > 0)
    return values[..., 0] if values.shape[2:] == (1,) else values, palette


def _whole_numbers(path: Path, values: Array) -> Array:
    if values.dtype.kind == "f" or not 0 <= values.min() <= values.max() <= _VOID_VALUES[-1]:
        raise InputError(f"{path}: holds values that are no class ids; export it as a grey PNG.")
    return values.astype(np.uint16)


def _distinct_colours(rgb: Array) -> tuple[list[tuple[int, int, int]], Array]:
    """A picture's colours, black first if it has any, and (H, W) indices into them."""
    packed = rgb.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    distinct = np.unique(packed)
    colours = [(x >> 16, x >> 8 & 255, x & 255) for x in distinct.tolist()]
    return colours, distinct.searchsorted(packed)


def _table(palette: list[int]) -> Array:
    colours = np.zeros((256, 3), np.uint8)
    colours[: len(palette) // 3] = np.reshape(palette, (-1, 3))
    return colours


def _palette_values(indices: Array, palette: list[int], count: int) -> Array:
    """The indices, unless an optimiser has turned a grey mask into a palette of its greys."""
    colours = _table(palette)
    used = colours[np.bincount(indices.ravel(), minlength=256) > 0]
    greys = np.setdiff1d(used, _VOID_VALUES)
    if (used == used[:, :1]).all() and greys.size and greys.max() <= count:
        return colours[:, 0].take(indices)
    return indices


def _first_value(listed: ClassList, masks: Iterable[Path]) -> int:
    """The mask value of the first name in a list without ids."""
    names = listed.names
    if is_void(names[0]):
        return 0
    if misplaced := next(filter(is_void, names), None):
        raise InputError(
            f"{listed.path}: {misplaced!r} is not the first line, so the ids are unclear; "
            f'put it first, remove it, or number the lines as the masks do: "1 {names[0]}".'
        )
    last, with_zero = len(names), None
    for path in masks:
        with suppress(InputError):  # the check names it
            values = read_mask(path, last)
            if (values == last).any():
                return 1
            with_zero = with_zero or (None if values.all() else path)
    if is_background(names[0]):
        return 0
    if with_zero:
        raise InputError(
            f"{listed.path}: cannot tell whether {names[0]!r} is 0 or 1 in the masks, because "
            f'{with_zero.name} holds 0 and no mask holds {last}. If 0 is unlabelled, add "void" '
            f'as the first line. If it is a class, number the lines: "0 {names[0]}".'
        )
    return 1
