"""Finds a frame's file in a folder, by the names that tools and people give to it."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from depthsight.errors import InputError
from depthsight.io.pictures.images import SUFFIXES

_ROLE = r"(?:rgb|colou?r|depth|masks?|labels?)"
_ROLE_AFFIX = re.compile(rf"^{_ROLE}[._-]?(?=\d)|[._-]{_ROLE}$")
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(__|-)")  # Label Studio puts up to two before a name


class FileIndex:
    """The pictures in and below a folder. `0007`, `7.png`, `0007_mask.PNG` and `rgb/7` all match.

    Attributes:
        names: each file's path from the folder without its suffix, in natural order.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names: dict[Path, str] = {}
        self._by_name: dict[str, list[Path]] = {}
        self._by_key: dict[str, list[Path]] = {}
        for path in sorted(folder.rglob("*"), key=_natural):
            inside = path.relative_to(folder)
            if path.suffix.lower() in SUFFIXES and not any(p[0] == "." for p in inside.parts):
                name = self.names[path] = inside.with_suffix("").as_posix()
                self._by_name.setdefault(name, []).append(path)
                for tail in _tails(name):
                    self._by_key.setdefault(_key(tail), []).append(path)

    def find(self, name: str) -> Path | None:
        """The one file of that name, or None."""
        found = self._by_name.get(name) or next(self._alike(name), [])
        if len(found) > 1:
            raise InputError(
                f"{found[0]}: this and {found[1]} both match {name!r}; remove or rename one."
            )
        return found[0] if found else None

    def _alike(self, name: str) -> Iterator[list[Path]]:
        bare = without_suffix(name.replace("\\", "/"))
        for spelling in (bare, unquote(bare).rpartition("?d=")[2]):
            for tail in _tails(spelling):
                for alias in _without_uploads(tail):
                    found = self._by_key.get(_key(alias), [])
                    # With its folders cut off, a name must not match a file of another folder.
                    if tail != spelling:
                        found = [p for p in found if _key(self.names[p]) == _key(alias)]
                    if found:
                        yield [p for p in found if self.names[p] == alias] or found


def without_suffix(name: str) -> str:
    """A name without a picture's suffix; other dots are part of it."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in SUFFIXES else name


def _tails(name: str) -> Iterator[str]:
    parts = name.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _without_uploads(name: str) -> Iterator[str]:
    yield name
    while prefix := _UPLOAD_PREFIX.match(name):
        yield (name := name[prefix.end() :])


def _key(name: str) -> str:
    folder, _, stem = name.casefold().rpartition("/")
    stem = _ROLE_AFFIX.sub("", stem)
    return f"{folder}/{stem.lstrip('0') if stem.isdecimal() else stem}"


def _natural(path: Path) -> str:
    return re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(20), str(path))
