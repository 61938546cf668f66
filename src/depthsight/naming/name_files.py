"""The names of a vocabulary, from a list or from a file."""

import os
from collections.abc import Iterable
from pathlib import Path

from depthsight.datasets.lists import is_background, is_void, read_listed_names
from depthsight.errors import InputError
from depthsight.naming.siglip import plain_text

MAX_NAMES = 5000
"""More is rather a wrong file than a vocabulary, and would take a quarter of an hour to embed."""


def read_names(path: str | os.PathLike[str]) -> list[str]:
    """The names in a file of any form that lists classes, without "void" and "background"."""
    if not Path(path).is_file():
        raise InputError(
            f"{path}: no such file; give a file with one name a line, or in Python a list of names."
        )
    listed = read_listed_names(Path(path)).names
    if listed and all(name.isdecimal() for name in listed):
        raise InputError(f"{path}: holds only numbers; write one name a line, such as mug.")
    try:
        return distinct_names(n for n in listed if not (is_void(n) or is_background(n)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def distinct_names(names: Iterable[str]) -> list[str]:
    """The first spelling of each name, in order."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(plain_text(name), name)
    if not 1 <= len(first) <= MAX_NAMES:
        raise InputError(f"Got {len(first)} names; give from 1 to {MAX_NAMES}.")
    return list(first.values())
