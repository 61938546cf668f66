"""Teaches a trained head other classes, on cached features."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from depthsight.evaluation.metrics import Confusion
from depthsight.frame import Array
from depthsight.model.torch.head import Head
from depthsight.model.torch.token_net import fill
from depthsight.model.weights import ModelWeights
from depthsight.training import losses
from depthsight.training.loop import Batch, History, Schedule, fit, processes
from depthsight.training.own.features import FeatureCache

_NEVER = -100.0  # the score of a class without pixels
_VIEWS_TO_START = 48
_WARMUP_STEPS = 30  # a quicker rise wrecks what the head knows


@dataclass(frozen=True)
class OwnRecipe:
    """How to teach a head new classes.

    Attributes:
        steps: by default `steps_a_root` times the root of the number of frames.
        last_layer_rate: multiplies the learning rate of the layer that is new.
        views: about how many random views are encoded in all; each frame has 1 to `most_views`.
        balance: rare classes weigh more, by this power of their share.
        token_dropout: the share of the tokens' channels that each sample loses.
    """

    steps: int | None = None
    steps_a_root: float = 50
    batch: int = 4
    learning_rate: float = 1.5e-3
    last_layer_rate: float = 5
    views: int = 360
    most_views: int = 16
    balance: float = 0.25
    token_dropout: float = 0.1
    seed: int = 0

    def views_a_frame(self, frames: int) -> int:
        """How many views of each frame to encode."""
        return min(self.most_views, math.ceil(self.views / frames))

    def schedule(self, frames: int) -> Schedule:
        """The schedule for so many training frames, which sees each at least twice."""
        usual = max(self.steps_a_root * math.sqrt(frames), 2 * frames / self.batch)
        steps = self.steps or round(usual)
        warmup = max(0.1, _WARMUP_STEPS / steps)
        return Schedule(
            steps, self.learning_rate, weight_decay=0.05, warmup=warmup, clip=2.0, seed=self.seed
        )


def train_head(
    start: ModelWeights,
    train: FeatureCache,
    validation: FeatureCache,
    pixels: Array,
    recipe: OwnRecipe,
    checkpoint: Path,
    device: str,
) -> tuple[Head, History]:
    """`start`'s head, trained for the classes that `pixels` counts."""
    head = _starting_head(start, train, pixels)
    team = processes(device)
    size = math.ceil(recipe.batch / team.num_processes) * team.num_processes
    weights = losses.class_weights(pixels, recipe.balance).to(team.device)

    def batches(step: int, share: slice) -> Batch:
        draws = [divmod(draw, len(train)) for draw in range(step * size, (step + 1) * size)[share]]
        batch = train.batch([_order(len(train), recipe.seed, epoch)[i] for epoch, i in draws])
        chance = np.random.default_rng([recipe.seed, step]).random((size, head.project.in_channels))
        kept = torch.from_numpy(chance[share] >= recipe.token_dropout) / (1 - recipe.token_dropout)
        return batch | {"tokens": batch["tokens"] * kept[:, None, None]}

    def loss(net: nn.Module, batch: Batch) -> Tensor:
        logs, labels = _log_probabilities(net, batch), batch["labels"]
        overlaps = map(losses.soft_iou, logs.split(1), labels.split(1))
        return losses.cross_entropy(logs, labels, weights) + torch.stack(list(overlaps)).mean()

    def validate(net: nn.Module) -> float:
        confusion = Confusion(len(pixels))
        for index in range(len(validation)):
            batch = validation.batch([index])
            logs = _log_probabilities(net, {k: v.to(team.device) for k, v in batch.items()})
            confusion.add(batch["labels"].numpy(), logs.max(1).indices.cpu().numpy() + 1)
        return confusion.miou

    history = fit(
        head,
        batches,
        loss,
        recipe.schedule(len(train.names)),
        validate=validate if len(validation) else None,
        checkpoint=checkpoint,
        rates={"classify": recipe.last_layer_rate},
        device=device,
    )
    return head, history


@lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


def _log_probabilities(net: nn.Module, batch: Batch) -> Tensor:
    cues = batch["cues"].float().contiguous(memory_format=torch.channels_last)
    return losses.log_probabilities(net(batch["tokens"].float(), cues), batch["labels"])


@torch.no_grad()
def _starting_head(start: ModelWeights, train: FeatureCache, pixels: Array) -> Head:
    """Each new class starts as the mixture of the old ones that the head sees on its pixels."""
    tensors = start.head()
    old_count = len(start.card.class_names) - 1
    head = Head(tensors["project.weight"].shape[1], old_count, start.shape.head)
    fill(head, tensors)
    seen = torch.ones(len(pixels) + 1, old_count)
    for index in range(0, len(train), math.ceil(len(train) / _VIEWS_TO_START)):
        batch = train.batch([index])
        odds = head(batch["tokens"].float(), batch["cues"].float()).softmax(3).flatten(0, 2)
        seen.index_add_(0, batch["labels"][:, ::2, ::2].flatten().long(), odds)
    mixture = seen[1:] / seen[1:].sum(1, keepdim=True)
    old, present = head.classify, torch.from_numpy(pixels > 0)
    head.classify = nn.Conv2d(old.in_channels, len(pixels), 1)
    weight = (mixture * present[:, None]) @ old.weight.flatten(1)
    bias = torch.where(present, mixture @ old.get_parameter("bias"), _NEVER)
    head.classify.load_state_dict({"weight": weight[..., None, None], "bias": bias})
    return head
