"""The folder that a training run fills."""

from dataclasses import replace
from pathlib import Path

from depthsight.errors import InputError
from depthsight.model.card import CARD, Card
from depthsight.training.loop import History

CHECKPOINT = "checkpoint.safetensors"


def refuse_existing(out: Path, overwrite: bool) -> None:
    """Stop before any work if `out` holds a finished model that may not be replaced."""
    if (out / CARD).exists() and not overwrite:
        raise InputError(f"{out}: already holds a model; choose another folder, or --overwrite.")


def finish(out: Path, card: Card, history: History) -> None:
    """Write the card, which completes the model, and drop the checkpoint."""
    replace(card, scores=card.scores | {"training": history}).write(out)
    (out / CHECKPOINT).unlink(missing_ok=True)
