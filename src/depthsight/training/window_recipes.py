"""The recipes of the `paper*` models, and the published table."""

from dataclasses import replace
from typing import Any

from depthsight.training.loop import Schedule
from depthsight.training.window_batches import Augmentation
from depthsight.training.window_network import WindowRecipe
from depthsight.windows.settings import WindowSettings

_STEPS = 20_000
_PAPER = WindowRecipe(
    WindowSettings(),
    Schedule(_STEPS, 2e-3, weight_decay=0.05),
    augmentation=Augmentation(colour=0.3, without_depth=0.03),
)


def _variant(**changes: Any) -> WindowRecipe:
    return replace(_PAPER, settings=WindowSettings(**changes))


WINDOW_RECIPES = {
    "paper-cw": _variant(depth_normalised=False, height="none"),
    "paper-cw-dn": _variant(height="none"),
    "paper-cw-h": _variant(depth_normalised=False),
    "paper": _PAPER,
    "paper-sp": _variant(smoothing="svm"),
    "paper-crf": _variant(smoothing="crf"),
    "paper-multiscale": _variant(scales=(1, 2, 4)),
    "paper-published": WindowRecipe(
        WindowSettings(height="clusters"),
        Schedule(_STEPS, 1e-3, "sgd", momentum=0.9, decay="exponential", end=0.1),
        start="published",
    ),
}

PUBLISHED = {
    "paper-cw": (84.6, 70.3, 58.7, 52.9, 66.6, 65.4),
    "paper-cw-dn": (87.7, 70.8, 57.0, 53.6, 67.3, 65.5),
    "paper-cw-h": (78.4, 74.5, 55.6, 62.7, 67.8, 66.5),
    "paper": (93.7, 72.5, 61.7, 55.5, 70.9, 70.5),
    "paper-sp": (91.8, 74.1, 59.4, 63.4, 72.2, 71.9),
    "paper-crf": (93.5, 80.2, 66.4, 54.9, 73.7, 73.4),
}
"""Accuracy on NYUv2 for each of `PUBLISHED_CLASSES`, then their mean, then over pixels."""
PUBLISHED_CLASSES = ("floor", "structure", "furniture", "prop")
