"""Trains the units that `model.probe` adds to an encoder's probe, on its frozen tokens."""

from collections.abc import Sequence
from itertools import groupby

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from depthsight.frame import Array
from depthsight.geometry.turns import turn_image, turn_vector
from depthsight.model.probe import (
    DOWNWARD,
    FACING,
    FLOOR_LOGIT,
    LOG_METRES,
    MAPS,
    SIDEWAYS,
    UP_X,
    UP_Y,
)
from depthsight.model.turn_judge import pixel_terms, right_turns, turn_moments
from depthsight.threads import batches
from depthsight.training.floor.encoded import Encoded
from depthsight.training.floor.faults import worn_depth
from depthsight.training.floor.turn_judge import TurnJudge, train_linear
from depthsight.training.floor.views import FLOOR, UNLABELLED

_UNITS = 48
_BATCH = 16
# The corrected logit knows more viewpoints, and the first one more real surfaces: a mean is best.
_CORRECTION_KEPT = 0.6
_RATE, _WEIGHT_DECAY = 3e-3, 0.1
_DROPPED_CHANNELS = 0.2
_OF_THE_CAMERA = [UP_X, UP_Y, SIDEWAYS, DOWNWARD]  # the maps whose truth is one number a view


class AddedUnits(nn.Module):
    """From (N, rows, columns, width) tokens to the probe's maps, 2 * rows by 2 * columns.

    The floor's logit is a change to the encoder's own, and log metres are 0.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, _UNITS)
        self.maps = nn.Conv2d(_UNITS, 4 * (len(MAPS) - 1), 3, padding=1)

    def forward(self, tokens: Tensor) -> Tensor:
        kept = functional.dropout(torch.ones(tokens.shape[3]), _DROPPED_CHANNELS, self.training)
        hidden = functional.linear(tokens, self.hidden.weight * kept, self.hidden.bias).relu()
        maps = functional.pixel_shuffle(self.maps(hidden.permute(0, 3, 1, 2)), 2)
        before, after = maps[:, :LOG_METRES], maps[:, LOG_METRES:]
        return torch.cat([before, torch.zeros_like(maps[:, :1]), after], 1)

    @torch.no_grad()
    def read(self, seen: Encoded) -> Array:
        """One view's whole probe, with 0 for log metres."""
        maps: Array = self(torch.from_numpy(seen.tokens).float()[None])[0].numpy()
        maps[FLOOR_LOGIT] += seen.floor_logit
        return maps


def train_probe(
    train: Sequence[Encoded], epochs: int, seed: int
) -> tuple[AddedUnits, dict[str, Array]]:
    """The units, and the weights of `turn_logits`. The maps learn their truths and serve those."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    net, judge = AddedUnits(train[0].tokens.shape[2]), TurnJudge()
    rows = [_row(seen, rng) for seen in train]
    steps = [batch for _ in range(epochs) for batch in _epoch(train, rng)]
    parameters = [*net.parameters(), *judge.parameters()]
    optimiser = torch.optim.AdamW(parameters, _RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, len(steps), pct_start=0.1)
    for batch in steps:
        tokens, logit, surfaces, camera, terms, answers = (
            torch.from_numpy(np.stack(column)).float()
            for column in zip(*(rows[index] for index in batch), strict=True)
        )
        floor, labelled, facing, measured = surfaces.unbind(1)
        maps = net(tokens)
        correction, of_camera = maps[:, FLOOR_LOGIT], maps[:, _OF_THE_CAMERA]
        probes = maps.clone()
        probes[:, FLOOR_LOGIT] = logit + _CORRECTION_KEPT * correction.detach()
        losses = (
            3 * functional.binary_cross_entropy_with_logits(correction + logit, floor, labelled),
            2 * (measured * (maps[:, FACING] - facing) ** 2).mean(),
            0.5 * ((of_camera - camera[..., None, None]) ** 2).mean(),
            functional.mse_loss(of_camera.mean((2, 3)), camera),
            0.6 * judge.loss(probes, terms, answers),
        )
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        for parameter in net.maps.parameters():
            parameter[:4] *= _CORRECTION_KEPT
    net.eval()
    moments = [turn_moments(net.read(seen), row[-2]) for seen, row in zip(train, rows, strict=True)]
    return net, judge.weights() | train_linear(np.array(moments), np.array([x[-1] for x in rows]))


def _epoch(train: Sequence[Encoded], rng: Generator) -> list[list[int]]:
    """Shuffled batches of indices, each of one grid."""

    def grid(index: int) -> tuple[int, ...]:
        return train[index].tokens.shape

    order = sorted(rng.permutation(len(train)).tolist(), key=grid)
    alike = [batch for _, group in groupby(order, grid) for batch in batches(group, _BATCH)]
    return [alike[index] for index in rng.permutation(len(alike))]


def _row(seen: Encoded, rng: Generator) -> tuple[Array, ...]:
    """A view's inputs and truths, as the encoder saw it."""
    x, y, z = up = turn_vector(seen.view.up, seen.turns)
    surface = seen.view.surface(worn_depth(seen.view, rng), seen.turns)
    terms = pixel_terms(surface, seen.floor_logit.shape)
    camera = np.array([x, y, x * x - y * y, -z])
    return seen.tokens, seen.floor_logit, _surfaces(seen), camera, terms, right_turns(up)


def _surfaces(seen: Encoded) -> Array:
    """The floor and the facing, each with its weight, at the probe's size."""
    view = seen.view
    size, normals = view.depth.shape[::-1], view.surface(view.depth, 0).normals
    planes = view.parts == FLOOR, view.parts != UNLABELLED, normals.T @ view.up, normals.any(0)
    stacked = np.dstack([planes[0], planes[1], planes[2].T, planes[3]]).astype(np.float32)
    means: Array = cv2.resize(stacked, (size[0] // 4, size[1] // 4), interpolation=cv2.INTER_AREA)
    means[..., ::2] /= np.maximum(means[..., 1::2], 1e-6)
    return turn_image(means, seen.turns).transpose(2, 0, 1)
