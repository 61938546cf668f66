"""Which pictures of a folder are its colour, and which its depth."""

import re
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.calibration.search import SURELY_CALIBRATION
from depthsight.io.pairing import FileIndex, list_pictures, listing, without_suffix
from depthsight.io.pictures.colour import COLOUR_WORD
from depthsight.io.pictures.depth import DEPTH_WORD

# Folder names without case or punctuation, the likeliest first.
_COLOUR_FOLDERS = (
    "rgb rgbs color colour colors colours rgbimages colorimages image images img lowreswide left"
)
_DEPTH_FOLDERS = (
    "aligneddepthtocolor aligneddepth depthaligned depthregistered transformeddepth "
    "depth depths depthimages depthimage depthmaps lowresdepth"
)
_PREVIEW = re.compile(r"depth.*(colou?r(?<!to_color)|vis|preview|jet)", re.IGNORECASE)
_RESULT = re.compile(r"[._-](labels?|mask|overlay|height|summary|figure|confidence)\.\w+$")


def find_streams(folder: Path, deep: bool = False) -> tuple[FileIndex, FileIndex]:
    """A folder's colour and depth pictures; with `deep`, also those below `rgb/` and `depth/`."""
    folders = listing(folder)[1]
    loose = [x for x in list_pictures(folder) if not _PREVIEW.search(x) and not _RESULT.search(x)]
    depth = _subfolder(folder, folders, _DEPTH_FOLDERS, deep)
    colour = _subfolder(folder, folders, _COLOUR_FOLDERS, deep)
    if colour and not depth and (others := list(filter(DEPTH_WORD.search, folders))):
        if len(others) > 1:
            raise InputError(f"{folder}: {', '.join(others)} could be the depth; name one depth.")
        depth = FileIndex(folder / others[0], list_pictures(folder / others[0], deep))
    if depth and not depth.files:
        raise InputError(
            f"{depth.folder}: no depth pictures in a known format; give 16-bit PNG or PGM, or "
            "TIFF, EXR, NPY or NPZ. For labels from colour alone, name the colour folder."
        )
    depth = depth or FileIndex(folder, filter(DEPTH_WORD.search, loose))
    if colour is None:
        rest = [x for x in loose if not DEPTH_WORD.search(x)]
        rest = [x for x in rest if not SURELY_CALIBRATION.search(without_suffix(x))]
        named = list(filter(COLOUR_WORD.search, rest))
        paired = depth.partners(map(without_suffix, rest))
        partnered = [name for name in rest if without_suffix(name) in paired]
        colour = FileIndex(folder, (named or partnered or rest) if depth.files else rest)
    return colour, depth


def has_depth(folder: Path) -> bool:
    """Whether a picture or a folder in it is named as depth."""
    return any(map(DEPTH_WORD.search, listing(folder)[1] + list_pictures(folder)))


def _subfolder(folder: Path, names: list[str], wanted: str, deep: bool) -> FileIndex | None:
    plain = {re.sub(r"[\W_]", "", name.lower()): name for name in names}
    found = next((folder / plain[name] for name in wanted.split() if name in plain), None)
    if found is None:
        return None
    return FileIndex(found, (x for x in list_pictures(found, deep) if not _PREVIEW.search(x)))
