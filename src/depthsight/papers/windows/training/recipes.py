"""The recipes of the `paper*` models."""

from dataclasses import replace
from typing import Any

from depthsight.model.preprocessing import WindowSettings
from depthsight.papers.windows.training.batches import Augmentation
from depthsight.papers.windows.training.network import WindowRecipe
from depthsight.training.loop import Schedule

_STEPS = 10_000
_PAPER = WindowRecipe(
    WindowSettings(),
    Schedule(_STEPS, 7e-4, weight_decay=0.05),
    augmentation=Augmentation(colour=0.2, without_depth=0.03),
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
