"""Losses on (N, h, w, classes) scores against (N, H, W) labels in which 0 is void."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depthsight.frame import Array


def class_weights(pixels: Array, power: float) -> Tensor:
    """Weights that favour rare classes and average 1 a pixel; `pixels` counts ids from 1."""
    share = pixels / max(pixels.sum(), 1)
    weights = np.maximum(share, 1e-3) ** -power
    return torch.from_numpy(weights / max(weights @ share, 1e-9)).float()


def log_probabilities(scores: Tensor, like: Tensor) -> Tensor:
    """(N, classes, H, W) at the size of the labels `like`."""
    planes = scores.permute(0, 3, 1, 2).float().contiguous()
    return functional.interpolate(planes, like.shape[-2:], mode="bilinear").log_softmax(1)


def cross_entropy(logs: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The mean over all pixels, void ones as 0, so that it is also a mean over samples."""
    ids = labels.long() - 1
    return functional.nll_loss(logs, ids, weights, ignore_index=-1, reduction="none").mean()


def soft_iou(logs: Tensor, labels: Tensor) -> Tensor:
    """One less the mean IoU of the probabilities, over the classes that the batch holds."""
    ids = torch.arange(1, logs.shape[1] + 1, device=labels.device, dtype=labels.dtype)
    truth = labels[:, None] == ids[:, None, None]
    guess = logs.exp() * (labels > 0)[:, None]
    both, pixels = (guess * truth).sum((0, 2, 3)), truth.sum((0, 2, 3))
    present = (pixels / 500).clamp(max=1)  # a few stray pixels do not make a class count in full
    iou = both / (guess.sum((0, 2, 3)) + pixels - both + 1)
    return ((1 - iou) * present).sum() / present.sum().clamp(min=1)


def divergence(scores: Tensor, teacher: Tensor, temperature: float = 2.0) -> Tensor:
    """How far scores are from a teacher's of the same shape, void pixels included."""
    own, target = ((x.float() / temperature).log_softmax(3) for x in (scores, teacher))
    return temperature**2 * (target.exp() * (target - own)).sum(3).mean()
