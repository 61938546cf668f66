"""What the finder is trained to do: each seed's mask, how good that mask is, and its kind."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.model.torch.finder import KINDS, WIDTHS, FinderNet, mask_terms, seed_terms
from depthsight.training.loop import Batch

_CROSS_ENTROPY, _QUALITY, _KIND = 1.0, 0.5, 0.15  # beside Dice's 1
_SMOOTH = 4.0  # pixels


class Learner(nn.Module):
    """The network with the layer that makes a context of one encoder's tokens."""

    def __init__(self, token_width: int) -> None:
        super().__init__()
        self.net, self.project = FinderNet(), nn.Conv2d(token_width, WIDTHS[-1], 1)

    def forward(self, cues: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.net(cues, self.project(tokens.permute(0, 3, 1, 2)))


def finder_loss(net: nn.Module, batch: Batch) -> Tensor:
    """Every seed weighs the same, whatever the size of its segment."""
    embedding, seeds = net(batch["cues"], batch["tokens"] * batch["kept"][:, None, None])
    seeds = seeds.flatten(2)
    centres = functional.avg_pool2d(embedding, 2).flatten(2)
    chosen = (x.take_along_dim(batch["seeds"][:, None], 2) for x in (centres, seeds))
    coefficients, quality, _ = seed_terms(*chosen)
    logits = coefficients.transpose(1, 2) @ mask_terms(
        embedding.flatten(2).take_along_dim(batch["pixels"][:, None], 2)
    )
    # Far logits are held above the denormal numbers, on which x86 is slow.
    logits = torch.where(batch["counts"], logits, -20).clamp(min=-20)
    truth, chances = (batch["inside"] * batch["counts"]) / 4, logits.sigmoid()
    shared, areas = (chances * truth).sum(2), chances.sum(2) + truth.sum(2)
    dice = 1 - (2 * shared + _SMOOTH) / (areas + _SMOOTH)
    errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(2)
    cross_entropy = errors / (areas.detach() + 5 * _SMOOTH)
    iou = (shared / (areas - shared + 1e-3)).detach()
    misjudged = functional.binary_cross_entropy_with_logits(quality[:, 0], iou)
    kinds = seeds[:, -KINDS:]
    wrong_kind = functional.cross_entropy(kinds, batch["kinds"], ignore_index=-1)
    masks = (dice + _CROSS_ENTROPY * cross_entropy.log1p()).mean()  # a hopeless seed counts less
    return masks + _QUALITY * misjudged + _KIND * wrong_kind
