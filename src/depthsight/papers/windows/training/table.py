"""Scores of the `paper*` models on a test split, set beside the published ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from depthsight.datasets.labelled import StoredDataset
from depthsight.evaluation.report import as_record
from depthsight.evaluation.segmentation import evaluate
from depthsight.model.card import Card
from depthsight.model.loading import load

PUBLISHED_CLASSES = ("floor", "structure", "furniture", "prop")
PUBLISHED = {
    "paper-cw": (84.6, 70.3, 58.7, 52.9, 66.6, 65.4),
    "paper-cw-dn": (87.7, 70.8, 57.0, 53.6, 67.3, 65.5),
    "paper-cw-h": (78.4, 74.5, 55.6, 62.7, 67.8, 66.5),
    "paper": (93.7, 72.5, 61.7, 55.5, 70.9, 70.5),
    "paper-sp": (91.8, 74.1, 59.4, 63.4, 72.2, 71.9),
    "paper-crf": (93.5, 80.2, 66.4, 54.9, 73.7, 73.4),
}
"""Accuracy on NYUv2 for each of `PUBLISHED_CLASSES`, then their mean, then over pixels."""


def score_model(
    folder: Path, dataset: StoredDataset, device: str = "cpu", threads: int | None = None
) -> Card:
    """Score a model folder on the test split, and record that in its card."""
    model = load(folder, device=device, threads=threads)
    record = as_record(evaluate(model, dataset))
    scores: dict[str, object] = {
        key: record[key] for key in ("frames", "class_accuracy", "pixel_accuracy", "miou")
    }
    scores["per_class"] = {name: row["accuracy"] for name, row in record["per_class"].items()}
    card = replace(model.card, scores={**model.card.scores, "test": scores})
    card.write(folder)
    return card


def table(cards: Iterable[Card]) -> str:
    """A Markdown table of scored models in NYUv2's four classes, each over its published row."""
    rows = [["model", *PUBLISHED_CLASSES, "class mean", "pixel"], ["---", *["---:"] * 6]]
    for card in cards:
        scores = card.scores["test"]
        per_class = [scores["per_class"][name] for name in PUBLISHED_CLASSES]
        means = scores["class_accuracy"], scores["pixel_accuracy"]
        rows.append(_row(f"`{card.name}`", [*per_class, *means]))
        if card.name in PUBLISHED:
            rows.append(_row("published", PUBLISHED[card.name]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _row(title: str, values: Sequence[float | None]) -> list[str]:
    return [title, *("undefined" if value is None else f"{value:.1f}" for value in values)]
