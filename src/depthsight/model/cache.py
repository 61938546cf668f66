"""Where depthsight keeps what it can make again."""

import hashlib
import os
from pathlib import Path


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
