"""Writing that leaves whole files or none, and never an old file beside a new one."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

PARTIAL = ".partial-"
"""How the name of a file starts while it is written. A killed process leaves it behind."""


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix; it becomes `path` if the block ends well."""
    with _hidden(path) as partial:
        yield partial
        os.replace(partial, path)


def write_together(contents: Mapping[Path, bytes], stale: Iterable[Path] = ()) -> None:
    """Write files that belong together, and delete `stale` ones.

    No old file goes before all the new ones are on the disk, and no new one appears before all the
    old ones are gone. They appear in the order given; the first is never missing in between.
    """
    with ExitStack() as stack:
        partials = {}
        for path, content in contents.items():
            partials[path] = stack.enter_context(_hidden(path))
            partials[path].write_bytes(content)
        for path in (*list(contents)[:0:-1], *stale):
            path.unlink(missing_ok=True)
        for path, partial in partials.items():
            os.replace(partial, path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name `path` in a system error that names no file, as a full disk's, or a hidden one."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or PARTIAL in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def _hidden(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        with writing(path):
            yield partial
    finally:
        partial.unlink(missing_ok=True)
