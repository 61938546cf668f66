"""Trains the network of `geometry.judge` on the planes that `geometry.planes` finds in views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.frame import Array
from depthsight.geometry.judge import describe
from depthsight.geometry.planes import MOST_PLANES, Samples, find_planes, guess_ups
from depthsight.geometry.turns import turn_image, turn_vector
from depthsight.training.floor.views import FLOOR, View

_MEMBERS, _UNITS = 4, 64
_BATCH = 256
_RATE, _WEIGHT_DECAY = 4e-3, 0.15
_LEVER = 1.5  # metres; a plane's tilt counts as the error that it makes this far away
_ERRORS, _MARKS = (0.03, 0.1, 0.15), (1.0, 0.9, 0.0)  # the mark that a plane's error earns


@dataclass(frozen=True, eq=False)
class Case:
    """The planes of one view.

    Attributes:
        descriptions: (K, traits).
        errors: (K,) metres by which each is off the true floor; inf where there is none.
        floor_share: of the picture, that is floor and has depth.
    """

    descriptions: Array
    errors: Array
    floor_share: float
    voted: bool
    camera_height: float
    turns: int

    @classmethod
    def from_view(cls, view: View, depth: Array, vote: Array | None, turns: int) -> "Case | None":
        """The view with this depth and upright vote, through a turned camera; None if no plane."""
        surface = view.surface(depth, turns)
        samples = Samples.from_surface(surface, None if vote is None else turn_image(vote, turns))
        planes = find_planes(samples, guess_ups(samples, None))
        if planes is None:
            return None
        tilts = np.linalg.norm(planes.ups - turn_vector(view.up, turns), axis=1)
        errors = np.maximum(np.abs(planes.heights - view.camera_height), _LEVER * tilts)
        share = float(np.mean((view.parts == FLOOR) & (depth > 0)))
        errors = np.nan_to_num(errors, nan=math.inf)
        return cls(
            describe(samples, planes), errors, share, vote is not None, view.camera_height, turns
        )


class Judge(nn.Module):
    """One of the networks of `geometry.judge.floor_logits`, for a padded batch."""

    def __init__(self, traits: int) -> None:
        super().__init__()
        self.traits = nn.Linear(traits, _UNITS)
        self.own, self.rivals, self.weigh = (nn.Linear(_UNITS, _UNITS) for _ in range(3))
        self.verdict = nn.Linear(_UNITS, 1)

    def forward(self, descriptions: Tensor, present: Tensor) -> Tensor:
        traits = self.traits(descriptions).relu() * present[..., None]
        compared = (self.own(traits) + self.rivals(traits.amax(1, keepdim=True))).relu()
        return self.verdict(self.weigh(compared).relu())[..., 0]


def train_judge(cases: Sequence[Case], epochs: int, seed: int) -> dict[str, Array]:
    """The weights for `floor_logits`. On rare views one network's verdict depends on its seed."""
    members = [train_member(cases, epochs, seed + number) for number in range(_MEMBERS)]
    return {name: np.stack([member[name] for member in members]) for name in members[0]}


def train_member(cases: Sequence[Case], epochs: int, seed: int) -> dict[str, Array]:
    """One network, whose weights take the descriptions unscaled."""
    torch.manual_seed(seed)
    everything = np.concatenate([case.descriptions for case in cases])
    mean, deviation = everything.mean(0), everything.std(0) + 0.05
    present = np.arange(MOST_PLANES) < np.array([len(case.errors) for case in cases])[:, None]
    inputs, marks = np.zeros((*present.shape, len(mean)), np.float32), np.zeros(present.shape)
    inputs[present] = (everything - mean) / deviation
    marks[present] = np.interp(np.concatenate([case.errors for case in cases]), _ERRORS, _MARKS)
    columns = [torch.from_numpy(column).float() for column in (inputs, present, marks)]

    net, steps = Judge(len(mean)), epochs * math.ceil(len(cases) / _BATCH)
    optimiser = torch.optim.AdamW(net.parameters(), _RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps, pct_start=0.1)
    for _ in range(epochs):
        for batch in torch.randperm(len(cases)).split(_BATCH):
            described, mask, target = (column[batch] for column in columns)
            logits = net(described + 0.15 * torch.randn_like(described), mask)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, target, mask).backward()
            optimiser.step()
            schedule.step()
    weights = {name: tensor.numpy() for name, tensor in net.state_dict().items()}
    weights["traits.weight"] = weights["traits.weight"] / deviation
    weights["traits.bias"] = weights["traits.bias"] - weights["traits.weight"] @ mean
    return weights
