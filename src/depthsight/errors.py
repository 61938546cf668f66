"""The exceptions that depthsight raises. Each message names the input, the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class DepthsightError(Exception):
    """Something that the user can mend. The command line prints it and exits with 2."""


class InputError(DepthsightError, ValueError):
    """A file, an array or an option is not what it has to be."""


class ModelError(DepthsightError):
    """A model cannot be found, fetched, read or run."""


class MissingExtraError(DepthsightError, ImportError):
    """A feature needs an optional part of the package that is not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import inside the block into the line that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs {error.name}, which is not installed. "
            f'In the depthsight source folder, run: pip install ".[{extra}]"'
        ) from error
