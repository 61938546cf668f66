"""Trains the two verdicts of `model.turn_judge`, on each view and on its mirror image."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.frame import Array
from depthsight.model.probe import FLOOR_LOGIT, LOG_METRES, MAPS, UP_X
from depthsight.model.turn_judge import ANY_TURN, TERMS

_UNITS = 64
_WITHOUT_DEPTH = 0.08  # of the views
_GAIN, _NOISE = 5.0, 0.1  # moments are small; after the gain, their spread is about 1
_LINEAR_EPOCHS, _LINEAR_BATCH, _LINEAR_RATE, _LINEAR_NOISE = 25, 128, 1e-2, 0.3
_MIRROR = torch.outer(
    torch.tensor([-1.0 if index == UP_X else 1.0 for index in MAPS]),
    torch.tensor([-1.0 if name in ("x", "x log depth", "normal x") else 1.0 for name in TERMS]),
)


class TurnJudge(nn.Module):
    """The network, which trains along with the maps that it reads."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(_MIRROR.numel(), _UNITS)
        self.verdict = nn.Linear(_UNITS, ANY_TURN + 1)

    def loss(self, probes: Tensor, terms: Tensor, answers: Tensor) -> Tensor:
        """For a batch of probes, their `pixel_terms` and their `right_turns`."""
        moments, answers = _varied(batch_moments(probes, terms), answers)
        noisy = _GAIN * moments + _NOISE * torch.randn_like(moments)
        return functional.cross_entropy(self.verdict(self.hidden(noisy).relu()), answers)

    def weights(self) -> dict[str, Array]:
        """For `turn_logits`, which takes the moments without the gain."""
        weights = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        return weights | {"hidden.weight": weights["hidden.weight"] * np.float32(_GAIN)}


def batch_moments(probes: Tensor, terms: Tensor) -> Tensor:
    """`turn_moments`, with gradients."""
    maps = probes.flatten(2).clone()
    maps[:, FLOOR_LOGIT], maps[:, LOG_METRES] = (probes[:, FLOOR_LOGIT].flatten(1) / 2).tanh(), 1
    return maps @ terms.mT / maps.shape[2]


def train_linear(moments: Array, answers: Array) -> dict[str, Array]:
    """The linear verdict's weights, from the finished maps' `turn_moments` and `right_turns`."""
    columns = torch.from_numpy(moments).float(), torch.from_numpy(answers).float()
    deviation, mean = torch.std_mean(_varied(*columns)[0], 0)
    deviation += 0.01
    net, steps = nn.Linear(len(mean), ANY_TURN + 1), math.ceil(len(moments) / _LINEAR_BATCH)
    optimiser = torch.optim.AdamW(net.parameters(), _LINEAR_RATE, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LINEAR_RATE, _LINEAR_EPOCHS * steps)
    for _ in range(_LINEAR_EPOCHS):
        for batch in torch.randperm(len(moments)).split(_LINEAR_BATCH):
            inputs, targets = _varied(*(column[batch] for column in columns))
            noisy = (inputs - mean) / deviation + _LINEAR_NOISE * torch.randn_like(inputs)
            optimiser.zero_grad()
            functional.cross_entropy(net(noisy), targets).backward()
            optimiser.step()
            schedule.step()
    weight = net.weight.detach() / deviation
    bias = net.bias.detach() - weight @ mean
    return {"linear.weight": weight.numpy(), "linear.bias": bias.numpy()}


def _varied(moments: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """Flat moments and their answers: some lose their depth, and all come mirrored as well."""
    kept = torch.ones(len(moments), 1, len(TERMS))
    kept[torch.rand(len(moments)) < _WITHOUT_DEPTH, :, TERMS.index("has depth") :] = 0
    both = torch.cat([moments * kept, moments * kept * _MIRROR])
    return both.flatten(1), torch.cat([answers, answers[:, [0, 3, 2, 1, ANY_TURN]]])
