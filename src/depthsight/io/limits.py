"""What every reader shares: the limits, and turning a parser's failure into one message."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

from depthsight.errors import DepthsightError, InputError
from depthsight.frame import MAX_PIXELS, Size

MAX_SIDE = 32_000  # OpenCV remaps nothing longer
MAX_CHANNELS = 4
# What NumPy raises on a damaged NPY header, which is Python text, and zipfile on a damaged NPZ.
ARRAY_ERRORS = (
    *(ValueError, TypeError, SyntaxError, TokenError, OverflowError),
    *(BadZipFile, zlib.error, EOFError, RuntimeError),
)
_COPY_AGAIN = "It may be cut off or damaged; copy or export it again."


def show(size: Size) -> str:
    """A size as messages give it."""
    return f"{size[0]}x{size[1]}"


def check_size(name: object, width: int, height: int) -> None:
    """Refuse a picture by the size in its header."""
    if min(width, height) < 1:
        raise InputError(f"{name}: the picture is {width}x{height}, so empty; export it again.")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise too_large(name, show((width, height)))


def too_large(name: object, what: str) -> InputError:
    """The refusal of a picture that is past the limit."""
    return InputError(
        f"{name}: {what} is past the limit of {MAX_PIXELS // 10**6} megapixels and "
        f"{MAX_SIDE:,} pixels a side; scale it down."
    )


def as_path(path: object) -> Path:
    """`path` as a Path, if it is one."""
    try:
        return Path(path)  # type: ignore[arg-type]
    except TypeError:
        raise InputError(
            f"Got a {type(path).__name__} in place of a path; for arrays, use "
            "Frame(rgb, depth, camera)."
        ) from None


def check_file(path: Path) -> None:
    """Refuse a path that is missing, a folder or an empty file."""
    with decoding(path, "a file"):
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file in it.")
        if not path.exists():
            raise InputError(f"{path}: no such file; check the path.")
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty; copy or export it again.")


def unreadable(name: object, kind: str, cause: object, remedy: str = _COPY_AGAIN) -> InputError:
    """The refusal of a file that is not `kind`, such as "a picture"."""
    words = " ".join(str(cause).split())[:160].rstrip(".") or type(cause).__name__
    return InputError(f"{name}: cannot be read as {kind} ({words}). {remedy}")


@contextmanager
def decoding(
    name: object, kind: str, *errors: type[Exception], remedy: str = _COPY_AGAIN
) -> Iterator[None]:
    """Blame the file for an OSError or one of `errors`: what a library raises on bad input.

    The block holds that library's calls and nothing of ours, so that our bugs surface as bugs.
    """
    caught: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except DepthsightError:
        raise
    except PermissionError as error:
        raise InputError(f"{name}: no permission to read it; change its rights.") from error
    except caught as error:
        raise unreadable(name, kind, error, remedy) from error
