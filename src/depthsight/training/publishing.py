"""The model folder that a training run ends with."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.model.card import CARD, Card
from depthsight.model.folder import current, whole_model, write_tensors
from depthsight.training.loop import History

CHECKPOINT = "checkpoint.safetensors"


def refuse_existing(out: Path, overwrite: bool) -> None:
    """Stop before any work if `out` holds a finished model that may not be replaced."""
    if (current(out) / CARD).exists() and not overwrite:
        raise InputError(f"{out}: already holds a model; choose another folder, or --overwrite.")


@contextmanager
def publishing(
    out: Path, card: Card, tensors: Mapping[str, Array], history: History
) -> Iterator[Path]:
    """Yield a folder with the card and the tensors, to add graphs to; it then becomes `out`."""
    with whole_model(out) as folder:
        write_tensors(folder, tensors)
        replace(card, scores={**card.scores, "training": history}).write(folder)
        yield folder
    (out / CHECKPOINT).unlink(missing_ok=True)
