"""Training the window network."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.nets.window import WindowNet
from depthsight.training.loop import Batch, History, Schedule, fit, processes
from depthsight.training.window_batches import (
    Augmentation,
    Example,
    WindowBatches,
    class_shares,
    map_statistics,
)
from depthsight.windows.settings import WindowSettings


@dataclass(frozen=True)
class WindowRecipe:
    """One network and its training.

    Attributes:
        start: weights uniform in ±0.01 as published, or scaled to each layer's inputs (He).
        validation: the share of the training split on which the class bias is tuned.
        crf: how the CRF is learned, if the settings ask for one.
    """

    settings: WindowSettings
    schedule: Schedule
    start: Literal["published", "he"] = "he"
    batch_size: int = 128
    augmentation: Augmentation = field(default_factory=Augmentation)
    validation: float = 0.1
    crf: Schedule = field(default_factory=lambda: Schedule(1000, 0.03))

    def without_smoothing(self) -> "WindowRecipe":
        """The recipe of the network alone, which several models may share."""
        return replace(self, settings=replace(self.settings, smoothing="none"))


def train_network(
    examples: Sequence[Example],
    classes: int,
    recipe: WindowRecipe,
    *,
    device: str = "cpu",
    checkpoint: Path | None = None,
    identity: str = "",
) -> tuple[WindowNet, WindowSettings, History]:
    """A trained network, its settings with the maps' statistics filled in, and its losses."""
    mean, deviation = map_statistics(examples)
    settings = replace(recipe.settings, mean=mean, deviation=deviation)
    batches = WindowBatches(
        examples,
        settings,
        class_shares(examples, classes),
        batch_size=recipe.batch_size,
        augmentation=recipe.augmentation,
        device=processes(device).device,
        seed=recipe.schedule.seed,
    )
    net = new_network(classes, recipe)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        history = fit(
            net,
            batches,
            weighted_loss,
            recipe.schedule,
            checkpoint=checkpoint,
            identity=f"{identity} {recipe.without_smoothing()}",
            device=device,
        )
    return net, settings, history


def new_network(classes: int, recipe: WindowRecipe) -> WindowNet:
    """A network with the recipe's initial weights."""
    net = WindowNet(classes, recipe.settings.scales)
    generator = torch.Generator().manual_seed(recipe.schedule.seed)
    for name, parameter in net.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(parameter)
        elif recipe.start == "published":
            nn.init.uniform_(parameter, -0.01, 0.01, generator)
        else:
            nn.init.kaiming_uniform_(parameter, nonlinearity="linear", generator=generator)
    return net


def weighted_loss(net: nn.Module, batch: Batch) -> Tensor:
    """The mean over output pixels of cross-entropy times r / p(class)."""
    losses = functional.cross_entropy(net(batch["windows"]), batch["targets"], reduction="none")
    return (losses * batch["weights"]).mean()
