"""Training the window network."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.backends import cudnn
from torch.nn import functional

from depthsight.frame import Array
from depthsight.model.preprocessing import WindowSettings
from depthsight.papers.windows.network import WindowNet
from depthsight.papers.windows.training.batches import (
    Augmentation,
    Example,
    WindowBatches,
    map_statistics,
)
from depthsight.papers.windows.training.whitening import whitened
from depthsight.training.loop import Batch, History, Schedule, fit, processes

_WHITENING_STEPS = 4
_WHITENED_RATE = 6.0
_CRF = Schedule(1000, 0.03)


@dataclass(frozen=True)
class WindowRecipe:
    """One network and its training.

    Attributes:
        start: weights uniform in ±0.01 as published, or scaled to each layer's inputs, with the
            first layer's patches whitened.
        crf: how the CRF is learned, if the settings ask for one.
    """

    settings: WindowSettings
    schedule: Schedule
    start: Literal["published", "whitened"] = "whitened"
    batch_size: int = 128
    augmentation: Augmentation = field(default_factory=Augmentation)
    crf: Schedule = _CRF

    def lasting(self, steps: int) -> "WindowRecipe":
        """This recipe for another number of steps. The CRF gets no more than that either."""
        crf = replace(self.crf, steps=min(steps, self.crf.steps))
        return replace(self, schedule=replace(self.schedule, steps=steps), crf=crf)

    def without_smoothing(self) -> "WindowRecipe":
        """The recipe of the network alone, which several models may share."""
        return replace(self, settings=replace(self.settings, smoothing="none"), crf=_CRF)


def train_network(
    examples: Sequence[Example],
    shares: Array,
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
        shares,
        batch_size=recipe.batch_size,
        augmentation=recipe.augmentation,
        device=processes(device).device,
        seed=recipe.schedule.seed,
    )
    net = new_network(len(shares), recipe)
    with _conditioned(net, batches, recipe), cudnn.flags(enabled=True, benchmark=True):
        history = fit(
            net,
            batches,
            weighted_loss,
            recipe.schedule,
            checkpoint=checkpoint,
            identity=f"{identity} {recipe.without_smoothing()}",
            rates=_rates(net, recipe),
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
    if recipe.start == "whitened":
        *_, last_weight, _ = net.parameters()
        last_weight.data *= 0.1  # start with every class about as likely
    return net


def _rates(net: WindowNet, recipe: WindowRecipe) -> dict[str, float]:
    """Whitened filters bear, and need, longer steps than the other layers."""
    first = net.first_layers() if recipe.start == "whitened" else []
    return {f"{name}.": _WHITENED_RATE for name, layer in net.named_modules() if layer in first}


def _conditioned(
    net: WindowNet, batches: WindowBatches, recipe: WindowRecipe
) -> AbstractContextManager[None]:
    if recipe.start == "published":
        return nullcontext()
    windows = torch.cat([batches(step, slice(None))["windows"] for step in range(_WHITENING_STEPS)])
    return whitened(net.first_layers(), windows.permute(1, 0, 4, 2, 3).unbind())


def weighted_loss(net: nn.Module, batch: Batch) -> Tensor:
    """The mean over output pixels of cross-entropy times r / p(class)."""
    losses = functional.cross_entropy(net(batch["windows"]), batch["targets"], reduction="none")
    return (losses * batch["weights"]).mean()
