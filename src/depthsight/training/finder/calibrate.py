"""Chooses the input ranges that let `model.int8` quantise the finder's convolutions."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn

from depthsight.model.int8 import INPUT_LEVELS
from depthsight.training.finder.loss import Learner
from depthsight.training.loop import Batch

# These read depth itself or write the numbers that masks are made of, and cost little.
_FLOAT_LAYERS = ("stem", "place", "near", "up2", "up1", "seed.0", "seed.2")
_REACHED = 0.9  # the share of pictures of which no value is cut off
_LEAST_STEP = 1e-4  # for a channel that is always 0


@torch.no_grad()
def calibrate(learner: Learner, batches: Iterable[Batch]) -> dict[str, Tensor]:
    """The `.ranges` tensor of each int8 layer of `learner.net`, from training batches."""
    seen: dict[str, list[Tensor]] = defaultdict(list)

    def note(name: str, _: nn.Module, arguments: tuple[Tensor]) -> None:
        seen[name].append(extremes(arguments[0]))

    hooks = [
        layer.register_forward_pre_hook(partial(note, name))
        for name, layer in learner.net.named_modules()
        if isinstance(layer, nn.Conv2d) and name not in _FLOAT_LAYERS
    ]
    for batch in batches:
        learner(batch["cues"], batch["tokens"] * batch["kept"][:, None, None])
    for hook in hooks:
        hook.remove()
    return {f"net.{name}.ranges": input_ranges(parts) for name, parts in seen.items()}


def extremes(maps: Tensor) -> Tensor:
    """(pictures, 3, channels): the least, greatest and mean value of (pictures, channels, h, w)."""
    return torch.stack([maps.amin((2, 3)), maps.amax((2, 3)), maps.mean((2, 3))], 1)


def input_ranges(seen: list[Tensor], reached: float = _REACHED) -> Tensor:
    """Each channel's low, step and mean, from `extremes`.

    After a ReLU the low is 0, as it has to be for a padded layer: its padding is level 0.
    """
    lows, highs, means = torch.cat(seen).unbind(1)
    low, high = lows.quantile(1 - reached, 0).clamp(max=0), highs.quantile(reached, 0)
    step = ((high - low) / (INPUT_LEVELS - 1)).clamp(min=_LEAST_STEP)
    return torch.stack([low, step, means.mean(0)])
