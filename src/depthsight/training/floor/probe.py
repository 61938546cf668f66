"""Trains the units that `model.probe` adds to an encoder's probe, on its frozen tokens."""

from collections.abc import Sequence
from itertools import groupby

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.frame import Array
from depthsight.geometry.points import Surface
from depthsight.geometry.turns import turn_image, turn_vector
from depthsight.model.probe import LOG_METRES
from depthsight.threads import batches
from depthsight.training.floor.encoded import Encoded
from depthsight.training.floor.views import FLOOR, UNLABELLED

_UNITS = 48
_BATCH = 16
# The corrected logit knows more viewpoints, and the first one more real surfaces: a mean is best.
_CORRECTION_KEPT = 0.6
_RATE, _WEIGHT_DECAY = 3e-3, 0.1


class AddedUnits(nn.Module):
    """From (N, rows, columns, width) tokens to (N, 4, 2 * rows, 2 * columns) maps.

    They are a change to the floor's logit, the x and y of up, and how far a surface faces up.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, _UNITS)
        self.maps = nn.Conv2d(_UNITS, 16, 3, padding=1)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = functional.dropout(self.hidden(tokens).relu(), 0.05, self.training)
        return functional.pixel_shuffle(self.maps(hidden.permute(0, 3, 1, 2)), 2)

    @torch.no_grad()
    def read(self, seen: Encoded) -> Array:
        """One view's whole probe, as `model.probe` orders it, with 0 for log metres."""
        maps = self(torch.from_numpy(seen.tokens).float()[None])[0].numpy()
        maps[0] += seen.floor_logit
        return np.insert(maps, LOG_METRES, 0, 0)


def train_probe(train: Sequence[Encoded], epochs: int, seed: int) -> AddedUnits:
    """Least squares for the directions, so that their length says how sure they are."""
    torch.manual_seed(seed)
    rng, net = np.random.default_rng(seed), AddedUnits(train[0].tokens.shape[2])
    rows = [(seen.tokens, seen.floor_logit, _targets(seen)) for seen in train]
    steps = [batch for _ in range(epochs) for batch in _epoch(train, rng)]
    optimiser = torch.optim.AdamW(net.parameters(), _RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, len(steps), pct_start=0.1)
    for batch in steps:
        tokens, logit, targets = (
            torch.from_numpy(np.stack(column)).float()
            for column in zip(*(rows[index] for index in batch), strict=True)
        )
        floor, labelled, facing, measured = targets[:, :4].unbind(1)
        maps, up = net(tokens), targets[:, 4:]
        losses = (
            3 * functional.binary_cross_entropy_with_logits(maps[:, 0] + logit, floor, labelled),
            functional.mse_loss(maps[:, 1:3], up),
            functional.mse_loss(maps[:, 1:3].mean((2, 3)), up.mean((2, 3))),
            2 * (measured * (maps[:, 3] - facing) ** 2).mean(),
        )
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        for parameter in net.maps.parameters():
            parameter[:4] *= _CORRECTION_KEPT
    return net.eval()


def _epoch(train: Sequence[Encoded], rng: np.random.Generator) -> list[list[int]]:
    """Shuffled batches of indices, each of one grid."""

    def grid(index: int) -> tuple[int, ...]:
        return train[index].tokens.shape

    order = sorted(rng.permutation(len(train)).tolist(), key=grid)
    alike = [batch for _, group in groupby(order, grid) for batch in batches(group, _BATCH)]
    return [alike[index] for index in rng.permutation(len(alike))]


def _targets(seen: Encoded) -> Array:
    """The floor and the facing, each with its weight, and up's x and y, at the probe's size."""
    view = seen.view
    size = view.depth.shape[::-1]
    normals = Surface.from_depth(view.depth, view.camera, size).normals
    planes = view.parts == FLOOR, view.parts != UNLABELLED, normals.T @ view.up, normals.any(0)
    stacked = np.dstack([planes[0], planes[1], planes[2].T, planes[3]]).astype(np.float32)
    means: Array = cv2.resize(stacked, (size[0] // 4, size[1] // 4), interpolation=cv2.INTER_AREA)
    means[..., ::2] /= np.maximum(means[..., 1::2], 1e-6)
    maps = turn_image(means, seen.turns).transpose(2, 0, 1)
    up = np.multiply.outer(turn_vector(view.up, seen.turns)[:2], np.ones(maps.shape[1:]))
    return np.concatenate([maps, up], dtype=np.float32)
