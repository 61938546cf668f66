"""Views of single objects: the UW RGB-D Object layout, or one folder an object.

UW      <category>/<object>/<object>_<video>_<frame>_{crop,depthcrop}.png
plain   <object>/<view>_{color,depth}.png, or <object>/{rgb,depth}/<view>.png
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.io.pairing import FileIndex, list_pictures, listing, natural, without_suffix
from depthsight.io.read import read_colour, read_depth
from depthsight.objects.classifier import SIDE, encode_view
from depthsight.progress import track
from depthsight.threads import threaded

_ROLES = {
    **dict.fromkeys(("crop", "color", "colour", "rgb"), "colour"),
    **dict.fromkeys(("depthcrop", "depth"), "depth"),
    **dict.fromkeys(("mask", "masks"), "mask"),
    "maskcrop": "unused",  # the paper's input is the whole crop
}
_ROLE_WORD = re.compile(rf"(?:^|[_.-])({'|'.join(_ROLES)})(?=$|[_.-])", re.IGNORECASE)
_CHUNK = 128


@dataclass(frozen=True, slots=True)
class View:
    """The files of one view.

    Attributes:
        category: the folder above the object's in the UW layout; None in plain folders.
        video: UW's number of the camera's height; 0 in plain folders.
        number: UW's frame number, or the place in the natural order of the file names.
    """

    instance: str
    category: str | None
    video: int
    number: int
    colour: str
    depth: str | None = None
    mask: str | None = None


def list_views(folder: Path) -> list[View]:
    """Every view under `folder`, by object and in recording order. Reads no picture."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; give one that holds a folder for each object.")
    if {"colour", "depth"} <= {_ROLES.get(sub.name.lower()) for sub in _subfolders(folder)}:
        raise InputError(
            f"{folder}: holds the frames of one object or scene; give the folder above, "
            "with a folder for each object."
        )
    views: list[View] = []
    homes: dict[str, Path] = {}
    for home in _object_folders(folder):
        if homes.setdefault(home.name, home) != home:
            raise InputError(f"{home}: has the same name as {homes[home.name]}; rename one.")
        views += _views_of(home)
    if not views:
        raise InputError(
            f"{folder}: holds no object folders with pictures; lay it out as "
            "<object>/<view>_color.png and <object>/<view>_depth.png, or as the UW set is."
        )
    return views


def _object_folders(folder: Path, levels: int = 3) -> Iterator[Path]:
    for child in _subfolders(folder):
        below = _subfolders(child)
        is_object = any(sub.name.lower() in _ROLES for sub in below) or not below
        if is_object or (list_pictures(child) and not _is_category(child, below)):
            yield child
        elif levels > 1:
            yield from _object_folders(child, levels - 1)


def _is_category(folder: Path, below: list[Path]) -> bool:
    return all(sub.name.startswith(f"{folder.name}_") for sub in below)


def _subfolders(folder: Path) -> list[Path]:
    return [folder / name for name in listing(folder)[1] if not name.startswith("__")]


def _split_role(name: str, home: Path) -> tuple[str, str]:
    """A file's role by its name, and the name of its view."""
    name = name.removeprefix(f"{home.name}_")  # which may hold a word such as "mask"
    role = "colour"
    if words := list(_ROLE_WORD.finditer(name)):
        role, name = (
            _ROLES[words[-1][1].lower()],
            name[: words[-1].start()] + name[words[-1].end() :],
        )
    return role, name.strip("_.-").lower()


def _files_by_role(home: Path) -> list[FileIndex]:
    """An object's colour pictures, depth pictures and masks."""
    folders = {_ROLES.get(sub.name.lower(), ""): sub for sub in _subfolders(home)}
    files = defaultdict(list)
    for role, folder in folders.items():
        files[role] = list_pictures(folder) if role else []
    for file in () if any(folders) else list_pictures(home):
        files[_split_role(without_suffix(file), home)[0]].append(file)
    return [FileIndex(folders.get(role, home), files[role]) for role in ("colour", "depth", "mask")]


def _views_of(home: Path) -> list[View]:
    colour, *others = _files_by_role(home)
    partners = [
        {name: str(index.path(own)) for name, own in index.partners(colour.files).items()}
        for index in others
    ]
    paths: dict[str, tuple[str, str | None, str | None]] = {}
    for name in colour.files:
        view, path = _split_role(name, home)[1], str(colour.path(name))
        if view in paths:
            raise InputError(f"{path}: is the same view as {paths[view][0]}; keep one.")
        paths[view] = path, partners[0].get(name), partners[1].get(name)
    names, category = sorted(paths, key=natural), home.absolute().parent.name
    frames = [match for name in names if (match := re.fullmatch(r"(\d+)_(\d+)", name))]
    if not frames or not re.fullmatch(rf"{re.escape(category)}_\d+", home.name):
        return [View(home.name, None, 0, place, *paths[name]) for place, name in enumerate(names)]
    views = [View(home.name, category, int(m[1]), int(m[2]), *paths[m[0]]) for m in frames]
    return [view for view in views if view.depth] or views  # the same frames for RGB and RGB-D


def load_views(views: Sequence[View], channels: int = 4) -> Array:
    """(N, channels, 32, 32) uint8: 4 kB a view, so that the whole UW set takes 0.8 GB."""
    if channels == 4 and (lacking := next((v for v in views if v.depth is None), None)):
        raise InputError(
            f"{lacking.colour}: has no depth picture beside it; add one, "
            "or use a network trained with --inputs rgb."
        )
    loaded = np.empty((len(views), channels, SIDE, SIDE), np.uint8)

    def fill(start: int) -> None:
        for index, view in enumerate(views[start : start + _CHUNK], start):
            loaded[index] = _read(view, channels == 4)[:channels]

    starts = range(0, len(views), _CHUNK)
    list(track(threaded(fill, starts), "Reading views", len(starts)))
    return loaded


def _read(view: View, with_depth: bool) -> Array:
    depth = None
    if view.depth is not None and with_depth:
        # A small crop has too few levels for the reader to tell its unit from them.
        depth = read_depth(view.depth, "mm" if view.depth.lower().endswith(".png") else None)
    mask = read_colour(view.mask).max(2) if view.mask is not None else None
    return encode_view(Frame(read_colour(view.colour), depth, name=view.colour), mask)


def fingerprints(views: Sequence[View], loaded: Array) -> Array:
    """(N,) int64 that tell views by file name and content, wherever their folder is moved."""
    digests = (
        hashlib.sha256(os.fsencode(Path(view.colour).name) + pixels.tobytes()).digest()[:8]
        for view, pixels in zip(views, loaded, strict=True)
    )
    return np.frombuffer(b"".join(digests), "<i8")
