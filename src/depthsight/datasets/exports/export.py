"""The content of an annotation tool's file, whatever its format."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from depthsight.datasets.lists import read_text
from depthsight.errors import InputError
from depthsight.frame import Array, Size

Outline: TypeAlias = Callable[[Size], Array]
"""Draws an (H, W) bool mask, or raises InputError. It pickles."""

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError)


@dataclass(frozen=True)
class DrawnShape:
    """One annotation.

    Attributes:
        number: what a message calls it.
        outline: None for a box, or anything else that does not tell which pixels are meant.
        layer: a higher one lies in front.
        group: shapes of one class that share it are one object.
    """

    number: object
    category: str
    outline: Outline | None
    layer: float = 0
    group: str | None = None


@dataclass(frozen=True)
class LabelledPicture:
    """A picture's annotations in the file `source`.

    Attributes:
        size: at which it was labelled; 0 where the file does not say.
        subset: the tool's name for its split, if any.
        other_name: to look for if no picture is called `file_name`.
    """

    source: Path
    file_name: str
    size: Size = (0, 0)
    shapes: list[DrawnShape] = field(default_factory=list)
    subset: str = ""
    other_name: str = ""


@dataclass(frozen=True)
class Export:
    """A file's pictures, and the classes that it lists apart from its shapes, in their order."""

    pictures: list[LabelledPicture]
    categories: list[str] = field(default_factory=list)


@contextmanager
def looking_up(path: Path, kind: str) -> Iterator[None]:
    """Blame the file for what is missing or of a wrong type. The block only looks things up."""
    try:
        yield
    except InputError:
        raise
    except (*_MALFORMED, RecursionError, SyntaxError) as error:
        raise InputError(
            f"{path}: not {kind} ({type(error).__name__}: {error}); export it again."
        ) from error


def read_json(path: Path) -> Any:
    """A file's content, for use inside `looking_up`."""
    return json.loads(read_text(path))


def stated_size(width: Any, height: Any) -> Size:
    """From a file's two values, either of which may be missing."""
    return int(width or 0), int(height or 0)
