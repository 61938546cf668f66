"""Scoring an object network on views that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.objects.classifier import ObjectClassifier
from depthsight.papers.object_net.protocols import Protocol, choose_protocol
from depthsight.papers.object_net.views import View, fingerprints, list_views, load_views

T = TypeVar("T")

SEEN = "seen_views"
"""The tensor that holds the fingerprints of a model's training and validation views."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Views with their (N, C, 32, 32) uint8 pixels and the (N,) index of each one's name."""

    views: Sequence[View]
    pixels: Array
    labels: Array

    @classmethod
    def load(
        cls, views: Sequence[View], protocol: Protocol, names: Sequence[str], channels: int
    ) -> "Examples":
        """Read views whose labels are all among `names`."""
        index = {name: i for i, name in enumerate(names)}
        if stranger := next((v for v in views if protocol.label(v) not in index), None):
            raise InputError(
                f"{stranger.colour}: the network has no training view of "
                f"{protocol.label(stranger)!r}; train with views of it, or move its folder away."
            )
        labels = np.array([index[protocol.label(view)] for view in views], np.int64)
        return cls(views, load_views(views, channels), labels)


def score(chances: Array, labels: Array, names: Sequence[str]) -> dict[str, Any]:
    """Accuracies in per cent from (N, classes) probabilities or logits."""
    best = np.argsort(-chances, axis=1, kind="stable")[:, :5]
    right = best[:, 0] == labels
    return {
        "views": len(labels),
        "top1": 100 * float(right.mean()),
        "top5": 100 * float((best == labels[:, None]).any(1).mean()),
        "classes": {names[i]: 100 * float(right[labels == i].mean()) for i in np.unique(labels)},
    }


def evenly(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]


def unseen_examples(
    classifier: ObjectClassifier,
    folder: Path,
    protocol_name: str | None = None,
    trial: int | None = None,
    trials: Path | None = None,
    at_most: int | None = None,
) -> tuple[Protocol, Examples]:
    """The test views of a protocol, by default the model's own. "all" tests every view."""
    views = list_views(folder)
    protocol = trained = Protocol(**classifier.card.recipe["protocol"])
    asked = protocol_name or trained.name, trial or trained.trial
    if asked != (trained.name, trained.trial) or trials is not None:
        protocol = choose_protocol(views, *asked, trials)
    tested = views if protocol.name == "all" else protocol.split(views).test
    tested = evenly(tested, at_most or len(tested))
    examples = Examples.load(tested, trained, classifier.names, classifier.channels)
    seen = np.isin(fingerprints(tested, examples.pixels), classifier.tensors[SEEN])
    if seen.any():
        raise InputError(
            f"{folder}: the network was trained on {seen.sum()} of these {len(tested)} test views, "
            f"such as {tested[seen.argmax()].colour}. Test on other views, or on the unchanged "
            f"folder with its own protocol ({trained.name}, trial {trained.trial})."
        )
    return protocol, examples
