"""Where depthsight keeps what it can make again."""

import hashlib
import os
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from depthsight.files import whole_file

_CHECKSUM_BYTES = 4
_UNUSED_SECONDS = 30 * 24 * 3600


def cache_folder() -> Path:
    """DEPTHSIGHT_CACHE, or `depthsight` in the user's cache folder."""
    if chosen := os.environ.get("DEPTHSIGHT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "depthsight"


def digest(*parts: object) -> str:
    """A short name for files' contents (give their paths) and other values together."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part.read_bytes() if isinstance(part, Path) else repr(part).encode())
    return state.hexdigest()[:32]


def keep(path: Path, content: bytes | memoryview) -> None:
    """Store `content` for `recall`, if the cache can be written: a read-only home is fine."""
    with suppress(OSError), whole_file(path) as partial, partial.open("wb") as file:
        file.writelines([_checksum(content), content])


def recall(path: Path) -> bytes | None:
    """What `keep` stored; None if it is gone, or has changed since."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        checksum, content = file.read(_CHECKSUM_BYTES), file.readall()
        if checksum == _checksum(content):
            with suppress(OSError):  # many disks do not note a read themselves
                os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
            return content
    return None


def drop_unused(entries: Iterable[Path]) -> None:
    """Delete those that were not recalled for a month, such as an earlier release's."""
    for path in entries:
        with suppress(OSError):
            if path.stat().st_atime < time.time() - _UNUSED_SECONDS:
                path.unlink()


def _checksum(content: bytes | memoryview) -> bytes:
    """It starts at 1, so that four zeros are not a whole, empty entry."""
    return zlib.crc32(content, 1).to_bytes(_CHECKSUM_BYTES, "little")
