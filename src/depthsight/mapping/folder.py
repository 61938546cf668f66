"""A map's folder: the map's own file, and those that are made from it for other programs."""

import hashlib
import shutil
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from depthsight.errors import InputError
from depthsight.files import PARTIAL, write_together
from depthsight.mapping.fusion import Fusion
from depthsight.mapping.outputs import OUTPUTS
from depthsight.mapping.storage import FILE, Stamp, read_stamp, write_fusion


def save_folder(
    folder: Path, fusion: Fusion, outputs: Mapping[str, bytes], own: Collection[str], replace: bool
) -> tuple[str, Path | None]:
    """Write the map and `outputs`. Return its revision, and where older files were kept, if so.

    Unless told to `replace` them, another map and files that somebody edited are copied aside.

    Args:
        own: the revisions that this map has grown from.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give a folder for the map.")
    old = Stamp("", [])
    with suppress(InputError):
        old = read_stamp(folder / FILE)
    present = {name: _checksum((folder / name).read_bytes()) for name in _present(folder, OUTPUTS)}
    is_edited = bool(outputs) and not set(present.values()) <= set(old.outputs)
    is_foreign = (folder / FILE).exists() and old.revision not in own
    kept = None
    if (is_edited or is_foreign) and not replace:
        kept = _copied_aside(folder, [*present, FILE] if is_foreign else list(present))
    ours = [checksum for checksum in present.values() if checksum in old.outputs]
    stamp = Stamp(uuid.uuid4().hex, ours + [_checksum(content) for content in outputs.values()])
    for partial in folder.glob(f"{PARTIAL}*.npz"):  # a killed run's, and as large as the map
        partial.unlink(missing_ok=True)
    write_fusion(folder / FILE, fusion, stamp)
    if outputs:
        stale = [folder / name for name in present if name not in outputs]
        write_together({folder / name: content for name, content in outputs.items()}, stale)
    return stamp.revision, kept


def _present(folder: Path, names: Collection[str]) -> list[str]:
    return [name for name in names if (folder / name).is_file()]


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _copied_aside(folder: Path, names: list[str]) -> Path:
    kept = next(path for number in count(1) if not (path := folder / f"kept-{number}").exists())
    kept.mkdir()
    for name in names:
        shutil.copy2(folder / name, kept)
    return kept
