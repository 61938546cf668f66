"""Which files belong to one frame, by the names that tools and people give to them."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from depthsight.errors import InputError
from depthsight.io.limits import decoding
from depthsight.io.pictures.images import SUFFIXES

_ROLES = r"colou?r|rgb|depth(16(?!\d))?|distance_to_(image_plane|camera)|masks?|labels?|crop"
_ROLE = re.compile(_ROLES)
_FILLER = re.compile(rf"aligned|to_color|{_ROLES}|image|img|frame|raw|meta|camera_params")
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(__|-)")  # Label Studio puts up to two before a name
_ROBOFLOW_SUFFIX = re.compile(r"_[a-zA-Z]{3,4}\.rf\.\w+$")  # 0001.png becomes 0001_png.rf.HASH.jpg


def natural(name: str) -> str:
    """A sorting key that puts 9 before 10, and leaves the digits after a point alone."""
    return re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), name)


def listing(folder: Path, suffixes: str | tuple[str, ...] = "") -> tuple[list[str], list[str]]:
    """The names of a folder's files and of its folders, in natural order, without hidden ones.

    With `suffixes`, in lower case, only the files that end so.
    """
    files, folders = [], []
    with decoding(folder, "a folder", remedy="Check the path."), os.scandir(folder) as entries:
        for entry in (x for x in entries if x.name[0] != "."):
            if entry.is_dir():
                folders.append(entry.name)
            elif entry.name.lower().endswith(suffixes):
                files.append(entry.name)
    return sorted(files, key=natural), sorted(folders, key=natural)


def subfolders(folder: Path) -> list[str]:
    """The folders of `listing`, without the time that sorting many files takes."""
    return listing(folder, suffixes=())[1]


def list_pictures(folder: Path, deep: bool = False) -> list[str]:
    """The pictures in a folder, or with `deep` also below it, as paths from that folder."""
    files, folders = listing(folder, SUFFIXES)
    if not (deep and folders):
        return files
    for inner in folders:
        if not (folder / inner).is_symlink():
            files += [f"{inner}/{name}" for name in list_pictures(folder / inner, deep)]
    return sorted(files, key=natural)


def without_suffix(name: str) -> str:
    """A name without a picture's suffix; other dots are part of it."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in SUFFIXES else name


def frame_key(name: str) -> str:
    """What is left of a name without its role, its punctuation and its leading zeros."""
    words = re.findall(r"\d+\.\d+|\d+|[^\W\d_]+", _FILLER.sub(" ", name.casefold()))
    return " ".join(word.lstrip("0") or "0" for word in words)


class FileIndex:
    """Files of one role. `0007`, `7.png`, `0007_mask.PNG`, `img_7` and `rgb/7` all match.

    The closest spelling wins, so `01` and `1` can be two frames.

    Attributes:
        files: each file's path from `folder`, by that path without its suffix. Of one picture in
            two formats, the more exact is kept.
    """

    def __init__(self, folder: Path, files: Iterable[str]) -> None:
        self.folder = folder
        self.files: dict[str, str] = {}
        for file in files:
            name = file.rpartition(".")[0]
            if name not in self.files or _inexactness(file) < _inexactness(self.files[name]):
                self.files[name] = file

    def path(self, name: str) -> Path:
        """The file that has exactly this name."""
        return self.folder / self.files[name]

    def find(self, name: str) -> str | None:
        """The name of the one file that matches, or None."""
        found = self._matches(name)[1]
        if len(found) > 1:
            raise InputError(
                f"{self.path(found[0])}: this and {self.path(found[1])} both match {name!r}; "
                "remove or rename one."
            )
        return found[0] if found else None

    def partners(self, names: Iterable[str]) -> dict[str, str]:
        """For each of `names`, the name here that is closer to it than to any of the others."""
        claims: dict[str, list[tuple[int, str]]] = {}
        for name in names if self.files else ():
            distance, found = self._matches(name)
            if len(found) == 1:
                claims.setdefault(found[0], []).append((distance, name))
        ranked = ((own, sorted(claimants)) for own, claimants in claims.items())
        return {x[0][1]: own for own, x in ranked if len(x) == 1 or x[0][0] < x[1][0]}

    def _matches(self, name: str) -> tuple[int, list[str]]:
        if name in self.files:
            return -1, [name]
        for distance, (key, is_cut) in enumerate(_spellings(name)):
            # With its folders cut off, a name must not match a file of another folder.
            found = [own for own, whole in self._by_key.get(key, ()) if whole or not is_cut]
            if found:
                return distance, found
        return 0, []

    @cached_property
    def _by_key(self) -> dict[tuple[int, str], list[tuple[str, bool]]]:
        by_key: dict[tuple[int, str], list[tuple[str, bool]]] = {}
        for name in self.files:
            for tail in _tails(name):
                for key in _keys(tail):
                    by_key.setdefault(key, []).append((name, tail == name))
        return by_key


def _inexactness(file: str) -> int:
    return next((i for i, suffix in enumerate(SUFFIXES) if file.lower().endswith(suffix)), 0)


def _spellings(name: str) -> Iterator[tuple[tuple[int, str], bool]]:
    """The keys to look a name up by, closest first, and whether each lacks some of its folders."""
    bare = without_suffix(name.replace("\\", "/"))
    for spelling in dict.fromkeys((bare, unquote(bare).rpartition("?d=")[2])):
        for tail in _tails(spelling):
            aliases = [*dict.fromkeys((tail, _ROBOFLOW_SUFFIX.sub("", tail)))]
            while prefix := _UPLOAD_PREFIX.match(aliases[-1]):
                aliases.append(aliases[-1][prefix.end() :])
            yield from ((key, tail != spelling) for alias in aliases for key in _keys(alias))


def _tails(name: str) -> Iterator[str]:
    parts = name.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _keys(name: str) -> Iterator[tuple[int, str]]:
    folder, _, stem = name.casefold().rpartition("/")
    plain = _ROLE.sub("", stem).strip("._-")
    return enumerate((name, f"{folder}/{plain}", f"{folder}/{frame_key(stem)}"))
