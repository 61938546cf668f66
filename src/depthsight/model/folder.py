"""A model folder: `card.json`, `tensors.safetensors` and one or more ONNX graphs."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from depthsight.errors import ModelError
from depthsight.files import whole_file
from depthsight.frame import Array
from depthsight.model.card import CARD, Card
from depthsight.model.preprocessing import NetShape

TENSORS = "tensors.safetensors"
SHIPPED = Path(__file__).parents[1] / "weights"
VARIANTS = {"balanced": ("best", 192)}
"""Names for a shipped model at another number of tokens."""

_GRAPHS = ("encoder.onnx", "head.onnx", "network.onnx", "graph.onnx")
_STAGED, _INCOMING = ".staged", ".incoming"


def find_model(name: str | Path) -> Path:
    """The folder of a shipped model's name, or else the folder that `name` is."""
    shipped = sorted([*VARIANTS, *(card.parent.name for card in SHIPPED.glob(f"*/{CARD}"))])
    if isinstance(name, str) and name in shipped:
        return SHIPPED / (VARIANTS[name][0] if name in VARIANTS else name)
    if ((folder := current(Path(name))) / CARD).is_file():
        return folder
    raise ModelError(
        f"{name}: no such model. Give a folder that holds {CARD}, or one of: {', '.join(shipped)}."
    )


def open_model(name: str | Path) -> tuple[Path, Card]:
    """The folder that `find_model` gives, and the card of that name."""
    folder = find_model(name)
    card = Card.read(folder)
    if isinstance(name, str) and name in VARIANTS:
        shape = replace(card.needs(NetShape), tokens=VARIANTS[name][1])
        card = replace(card, name=name, preprocessing=shape, scores={})
    return folder, card


def current(folder: Path) -> Path:
    """Where the whole model is: `folder`, unless `whole_model` was stopped while it moved in."""
    return folder / _INCOMING if (folder / _INCOMING / CARD).is_file() else folder


@contextmanager
def whole_model(out: Path) -> Iterator[Path]:
    """Yield an empty folder to fill with a card and its files, which then replace those in `out`.

    Wherever the process stops, `current(out)` is the whole old model or the whole new one. Files
    that belong to no model stay.
    """
    _move_in(out)
    staged = out / _STAGED
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    try:
        yield staged
        staged.rename(out / _INCOMING)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    _move_in(out)


def _move_in(out: Path) -> None:
    incoming = out / _INCOMING
    if (incoming / CARD).is_file():
        for name in (CARD, *_GRAPHS):
            (out / name).unlink(missing_ok=True)
        for path in sorted(incoming.iterdir(), key=lambda path: path.name == CARD):
            with whole_file(out / path.name) as partial:
                shutil.copyfile(path, partial)
        (incoming / CARD).unlink()
    shutil.rmtree(incoming, ignore_errors=True)


def read_tensors(folder: Path, prefix: str = "") -> dict[str, Array]:
    """A folder's trained tensors whose names start with `prefix`, named without it.

    Half precision is widened to float32.
    """
    try:
        with safe_open(folder / TENSORS, "np") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            tensors = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / TENSORS}: unreadable ({error}); copy it again.") from error
    return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in tensors.items()}


def write_tensors(folder: Path, tensors: Mapping[str, Array]) -> None:
    """Store tensors in the precision in which they are given."""
    with whole_file(folder / TENSORS) as path:
        save_file({name: np.asarray(value, order="C") for name, value in tensors.items()}, path)
        path.chmod(0o644)
