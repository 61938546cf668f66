"""A model's card: everything about it but its numbers."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from depthsight.errors import InputError, ModelError
from depthsight.files import whole_file
from depthsight.model.backbone import Backbone
from depthsight.model.preprocessing import KINDS, HeadShape, Preprocessing

FORMAT_VERSION = 1
CARD = "card.json"

P = TypeVar("P")


@dataclass(frozen=True)
class ClassSet:
    """Class names with "void" first, and for each of the model's own ids its id in this set."""

    names: tuple[str, ...]
    from_model: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.names) - 1


@dataclass(frozen=True)
class Card:
    """The content of `card.json`.

    Attributes:
        name: what messages call it.
        class_names: "void", then one name for each output.
        preprocessing: the settings that it needs to run; their type is the model's kind.
        coarser: further class sets that the outputs are summed into.
        backbone: the hub name, revision and shape of the backbone, if it has one.
        recipe, scores: notes for people, as JSON: how it was trained, and what was measured.
        licence: the terms of the weights and of their training data.
    """

    name: str
    class_names: tuple[str, ...]
    preprocessing: Preprocessing
    coarser: tuple[ClassSet, ...] = ()
    backbone: Backbone | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)
    licence: str = ""
    format_version: int = FORMAT_VERSION

    @property
    def kind(self) -> str:
        """One of "tokens" (a backbone and a head), "windows" (the 2015 method) and "objects"."""
        return next(kind for kind in KINDS if isinstance(self.preprocessing, KINDS[kind]))

    def needs(self, settings: type[P], remedy: str = "name another model") -> P:
        """The preprocessing, if the model is of the kind that has such `settings`."""
        if not isinstance(self.preprocessing, settings):
            raise ModelError(f"Model {self.name} is one of {self.kind}; {remedy}.")
        return self.preprocessing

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
            settings = _tuples(fields["preprocessing"])
            if "head" in settings:
                settings["head"] = HeadShape(**_tuples(settings["head"]))
            fields |= {
                "class_names": tuple(fields["class_names"]),
                "preprocessing": KINDS[fields.pop("kind")](**settings),
                "coarser": tuple(ClassSet(**_tuples(s)) for s in fields["coarser"]),
                "backbone": fields["backbone"] and Backbone(**fields["backbone"]),
            }
            return cls(**fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{path}: not a model card ({error}); name a folder that training wrote."
            ) from error

    def as_json(self) -> dict[str, Any]:
        """The fields of `card.json`."""
        return {"name": self.name, "kind": self.kind} | asdict(self)

    def write(self, folder: Path) -> None:
        """Write the card. A folder counts as a model once it has one."""
        with whole_file(folder / CARD) as path:
            path.write_text(
                json.dumps(self.as_json(), indent=1, ensure_ascii=False) + "\n", "utf-8"
            )


def _tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {k: tuple(v) if isinstance(v, list) else v for k, v in dict(fields).items()}
