"""Fetching one public file from the Hugging Face hub, and telling the hub nothing else."""

import os
import subprocess
import sys
from pathlib import Path

from depthsight.errors import ModelError

# The hub's client reads these once, on import, and the user's program may use that client too.
# So the download has a process of its own. Xet is a second client, with reports of its own.
_SETTINGS = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
_FETCH = """
import sys
repository, name, revision, cache, *sys.path = sys.argv[1:]
from huggingface_hub import hf_hub_download
try:
    hf_hub_download(
        repository, name, revision=revision, cache_dir=cache, token=False,
        headers={"user-agent": "depthsight"},
    )
except Exception as error:  # each release of the client lets other libraries' errors through
    print(ascii(f"{type(error).__name__}: {error.__cause__ or error}")[1:-1].split("\\\\n")[0])
"""
_SOCKS = "a SOCKS proxy is set, which needs `pip install socksio` and an address like socks5://..."


def hub_url(repository: str, name: str, revision: str) -> str:
    """Where a browser finds the file."""
    return f"https://huggingface.co/{repository}/resolve/{revision}/{name}"


def hub_file(repository: str, name: str, revision: str, remedy: str) -> Path:
    """A file in the hub's cache, which is downloaded if it is not there.

    Args:
        revision: a commit's full hash.
        remedy: what the user can do if the download fails.
    """
    from huggingface_hub import constants, try_to_load_from_cache

    def cached() -> Path | None:
        path = try_to_load_from_cache(repository, name, revision=revision)
        return Path(path) if isinstance(path, str) else None

    if path := cached():
        return path
    arguments = [repository, name, revision, constants.HF_HUB_CACHE, *sys.path]
    done = subprocess.run(
        [sys.executable, "-c", _FETCH, *map(str, arguments)],
        env=os.environ | _SETTINGS,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    if path := cached():
        return path
    cause = done.stdout.strip()[:200].rstrip(".") or f"exit status {done.returncode}"
    if cause.startswith(("ImportError", "ValueError")) and "socks" in cause.lower():
        cause = _SOCKS
    raise ModelError(
        f"{repository} is not on this machine, and downloading it failed ({cause}). {remedy}"
    )
