"""Which pictures of a folder are its colour, and which its depth."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.calibration.search import SURELY_CALIBRATION
from depthsight.io.pairing import (
    FileIndex,
    frame_key,
    list_pictures,
    listing,
    subfolders,
    without_suffix,
)
from depthsight.io.pictures.colour import COLOUR_WORD, could_be_depth
from depthsight.io.pictures.depth import DEPTH_WORD, RAY_NAME
from depthsight.io.pictures.images import read_image, refuse_known_dump

ROBOFLOW_LABELS = "_annotations.coco.json"  # in each of its folders train, valid and test

# Folder names without case or punctuation, the likeliest first.
_COLOUR_FOLDERS = (
    "rgb rgbs color colour colors colours rgbimages colorimages image images img jpegimages "
    "lowreswide left"
)
_DEPTH_FOLDERS = (
    "aligneddepthtocolor aligneddepth depthaligned depthregistered transformeddepth "
    "depth depths depthimages depthimage depthmaps lowresdepth distancetoimageplane"
)
_PREVIEW = re.compile(
    r"(?<!to_)colou?r(_?map|ed|i[sz]ed)?|vi[sz](ual\w*)?|preview|jet", re.IGNORECASE
)
_RESULT = re.compile(
    r"(?<![a-z])(labels?|mask(s|crop)?|overlay|height|summary|figure|grid|conf(idence)?)(?![a-z])"
    r"|(?<=_)(instances|objects)(?=\.|$)",
    re.IGNORECASE,
)
_DERIVED = re.compile(r"(?<![a-z])(seg(mentation)?|semantic|normals?|annotated)\b", re.IGNORECASE)
_ALIGNED = re.compile("(?<!un)aligned", re.IGNORECASE)


@dataclass(frozen=True)
class Streams:
    """A folder's pictures. `others` lie among the colour pictures, and are no frames."""

    colour: FileIndex
    depth: FileIndex
    others: list[str] = field(default_factory=list)

    @cached_property
    def partners(self) -> dict[str, str]:
        """The depth's name for each colour picture's, where their names tell."""
        return self.depth.partners(self.colour.files)


def find_streams(folder: Path) -> Streams:
    """The pictures in and below `rgb/` and `depth/` or their like, or else those of `folder`."""
    folders = subfolders(folder)
    colour, depth = (_subfolder(folder, folders, x) for x in (_COLOUR_FOLDERS, _DEPTH_FOLDERS))
    if colour and not depth and (others := list(filter(DEPTH_WORD.search, folders))):
        if len(others) > 1:
            raise InputError(f"{folder}: {', '.join(others)} could be the depth; name one depth.")
        depth = folder / others[0]
    depths = FileIndex(depth, _depth_only(list_pictures(depth, deep=True))) if depth else None
    if depths and not depths.files:
        raise InputError(
            f"{depth}: no depth pictures in a known format; give 16-bit PNG or PGM, or "
            "TIFF, EXR, NPY or NPZ. For labels from colour alone, name the colour folder."
        )
    if colour:
        pictures = list_pictures(colour, deep=True)
    elif splits := [name for name in folders if (folder / name / ROBOFLOW_LABELS).is_file()]:
        colour, pictures = folder, [f"{x}/{y}" for x in splits for y in list_pictures(folder / x)]
    else:
        return _mixed(folder, depths)
    if depths is None:
        mixed = _mixed(colour, None)  # NeRFCapture keeps its depth in images/
        if mixed.partners:
            return mixed
        depths = FileIndex(folder, _depth_only(_named_depth(list_pictures(folder))))
    return _with_others(FileIndex(colour, pictures), depths, pictures)


def has_depth(folder: Path) -> bool:
    """Whether a picture or a folder in it is named as depth."""
    return any(map(DEPTH_WORD.search, subfolders(folder) + list_pictures(folder)))


def is_result(name: str) -> bool:
    """Whether a picture is named like a mask, or like what `segment` writes."""
    return bool(_RESULT.search(name))


def _subfolder(folder: Path, names: list[str], wanted: str) -> Path | None:
    plain = {re.sub(r"[\W_]", "", name.lower()): name for name in names}
    return next((folder / plain[name] for name in wanted.split() if name in plain), None)


def _mixed(folder: Path, depth: FileIndex | None) -> Streams:
    """The streams of a folder that holds pictures of every kind side by side."""
    pictures = list_pictures(folder)
    kept = _without_copies(pictures, _RESULT)
    rest = [x for x in kept if not DEPTH_WORD.search(x)]
    rest = [x for x in rest if not SURELY_CALIBRATION.search(without_suffix(x))]
    if depth is None:
        files = _depth_only(_named_depth(kept))
        if all(map(_PREVIEW.search, files)):
            files = _depth_by_format(folder, rest) or files
        depth, rest = FileIndex(folder, files), sorted({*rest} - {*files})
    if not depth.files:
        for name in listing(folder)[0]:
            if DEPTH_WORD.search(name):
                refuse_known_dump(folder / name)
    return _with_others(FileIndex(folder, _frames_among(rest, depth)), depth, pictures)


def _with_others(colour: FileIndex, depth: FileIndex, pictures: list[str]) -> Streams:
    used = {
        *colour.files.values(),
        *(depth.files.values() if depth.folder == colour.folder else ()),
    }
    return Streams(colour, depth, [name for name in pictures if name not in used])


def _named_depth(pictures: list[str]) -> list[str]:
    return list(filter(DEPTH_WORD.search, pictures))


def _depth_only(pictures: list[str]) -> list[str]:
    """Without previews, and without unaligned depth or rays' lengths where better is there too."""
    pictures = _without_copies(pictures, _PREVIEW)
    if aligned := {frame_key(without_suffix(x)) for x in pictures if _ALIGNED.search(x)}:
        pictures = [
            x for x in pictures if _ALIGNED.search(x) or frame_key(without_suffix(x)) not in aligned
        ]
    return [name for name in pictures if RAY_NAME not in name] or pictures


def _without_copies(pictures: list[str], word: re.Pattern[str]) -> list[str]:
    """Without those whose name is another's with the word added: `1_jet` goes only beside `1`."""
    marked = set(filter(word.search, pictures))
    if not marked:
        return pictures
    keys = {frame_key(without_suffix(name)) for name in pictures if name not in marked}
    copies = {x for x in marked if frame_key(word.sub(" ", without_suffix(x))) in keys}
    return [name for name in pictures if name not in copies]


def _depth_by_format(folder: Path, pictures: list[str]) -> list[str]:
    """`1.png` beside `1.jpg`: the pictures of the format whose first file looks like depth."""
    twins = [name for name, count in Counter(map(without_suffix, pictures)).items() if count == 2]
    for name in twins[:3]:  # one may be damaged
        with suppress(InputError):
            both = [x for x in pictures if without_suffix(x) == name]
            found = [x for x in both if could_be_depth(read_image(folder / x))]
            suffix = found[0][len(name) :] if len(found) == 1 else ()
            return [x for x in pictures if x.endswith(suffix)]
    return []


def _frames_among(pictures: list[str], depth: FileIndex) -> list[str]:
    """Those that have a depth picture, and those that are named alike and so should have one."""
    paired = depth.partners(map(without_suffix, pictures))
    if paired:
        own = set(_without_copies(pictures, _DERIVED))
        pictures = [name for name in pictures if name in own or without_suffix(name) in paired]
    named = list(filter(COLOUR_WORD.search, pictures)) if depth.files else []
    unnamed = [name for name in paired if not COLOUR_WORD.search(name)]
    if not unnamed:
        return named or pictures
    patterns = {_pattern(name) for name in unnamed}
    if any("#" not in pattern and frame_key(pattern) for pattern in patterns):
        return pictures  # the names are free words
    return [x for x in pictures if COLOUR_WORD.search(x) or _pattern(without_suffix(x)) in patterns]


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "#", name)
