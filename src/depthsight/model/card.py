"""A model folder: `card.json`, `tensors.safetensors` and one or more ONNX graphs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from depthsight.errors import InputError, ModelError
from depthsight.files import whole_file
from depthsight.frame import Array

FORMAT_VERSION = 1
CARD = "card.json"
TENSORS = "tensors.safetensors"
SHIPPED = Path(__file__).parent.parent / "weights"


@dataclass(frozen=True)
class ClassSet:
    """Class names with "void" first, and for each of the model's own ids its id in this set."""

    names: tuple[str, ...]
    from_model: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.names) - 1


@dataclass(frozen=True)
class Card:
    """Everything about a model but its numbers.

    Attributes:
        name: what messages call it.
        kind: "tokens" (a backbone and a head), "windows" (the 2015 method) or "objects".
        class_names: "void", then one name for each output.
        coarser: further class sets that the outputs are summed into.
        preprocessing: the settings that its kind needs to run.
        backbone: the hub name, revision and shape of the backbone, if it has one.
        recipe: how it was trained.
        scores: what was measured on it.
        licence: the terms of the weights and of their training data.
    """

    name: str
    kind: str
    class_names: tuple[str, ...]
    coarser: tuple[ClassSet, ...] = ()
    preprocessing: dict[str, Any] = field(default_factory=dict)
    backbone: dict[str, Any] | None = None
    recipe: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    licence: str = ""
    format_version: int = FORMAT_VERSION

    def class_set(self, count: int | None = None) -> ClassSet:
        """The set of `count` classes; by default, all that the model has."""
        sets = [ClassSet(self.class_names, tuple(range(len(self.class_names)))), *self.coarser]
        for candidate in sets:
            if count in (None, len(candidate)):
                return candidate
        offered = " or ".join(str(len(candidate)) for candidate in sets)
        raise InputError(f"Model {self.name} has no set of {count} classes; ask for {offered}.")

    @classmethod
    def read(cls, folder: Path) -> "Card":
        """The card of a model folder."""
        path = folder / CARD
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise ModelError(
                    f"{path}: format version {fields['format_version']} is newer than this "
                    f"release reads ({FORMAT_VERSION}); upgrade depthsight."
                )
            fields["class_names"] = tuple(fields["class_names"])
            fields["coarser"] = tuple(
                ClassSet(tuple(s["names"]), tuple(s["from_model"])) for s in fields["coarser"]
            )
            return cls(**fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{path}: not a model card ({error}); name a folder that training wrote."
            ) from error

    def write(self, folder: Path) -> None:
        """Write the card. Do it last: a folder counts as a model once it has one."""
        with whole_file(folder / CARD) as path:
            path.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", "utf-8")


def find_model(name: str | Path) -> Path:
    """The folder of a shipped model's name, or else the folder that `name` is."""
    shipped = sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD}"))
    if isinstance(name, str) and name in shipped:
        return SHIPPED / name
    if (Path(name) / CARD).is_file():
        return Path(name)
    raise ModelError(
        f"{name}: no such model. Give a folder that holds {CARD}, or one of: {', '.join(shipped)}."
    )


def read_tensors(folder: Path) -> dict[str, Array]:
    """A folder's trained tensors; half precision is widened to float32."""
    try:
        tensors = load_file(folder / TENSORS)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{folder / TENSORS}: unreadable ({error}); copy it again.") from error
    return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in tensors.items()}


def write_tensors(folder: Path, tensors: dict[str, Array]) -> None:
    """Store tensors in the precision in which they are given."""
    with whole_file(folder / TENSORS) as path:
        save_file({name: np.asarray(value, order="C") for name, value in tensors.items()}, path)
        path.chmod(0o644)
