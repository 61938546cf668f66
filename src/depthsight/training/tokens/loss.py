"""What a token model is trained to do: labels, the probe, and agreement with a teacher."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.model.backbone import PATCH
from depthsight.model.inputs import CUE_SCALE
from depthsight.model.torch.token_net import TokenNet
from depthsight.training import losses
from depthsight.training.loop import Batch
from depthsight.training.tokens.recipes import TokenRecipe


class Student(nn.Module):
    """A network in training, with a layer that maps its tokens to a teacher's and is not kept."""

    def __init__(self, net: TokenNet, teacher_width: int) -> None:
        super().__init__()
        self.net = net
        self.imitate = nn.Linear(net.token_width, teacher_width) if teacher_width else nn.Identity()

    def forward(self, picture: Tensor, cues: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores, probe, tokens = self.net(picture, cues)
        return scores, probe, self.imitate(tokens)


class TokenLoss:
    """The loss of a `Student` on a batch of `TokenBatches`."""

    def __init__(self, recipe: TokenRecipe, weights: Tensor, teacher: TokenNet | None) -> None:
        self.recipe, self.weights, self.teacher = recipe, weights, teacher

    def __call__(self, student: nn.Module, batch: Batch) -> Tensor:
        if self.teacher is not None:
            batch = batch | self._lesson(self.teacher, batch)
        if self.recipe.paste:
            batch = _paste(batch, self.recipe.paste)
        scores, probe, imitation = student(batch["picture"], batch["cues"])
        labels, distance = batch["labels"], batch["distance"]
        logs = losses.log_probabilities(scores, labels)
        self.weights = self.weights.to(logs.device)
        loss = losses.cross_entropy(logs, labels, self.weights) + losses.soft_iou(logs, labels)
        floor, log_distance = probe.float().unbind(1)
        loss += 2 * functional.binary_cross_entropy_with_logits(floor, batch["floor"])
        loss += (
            0.5 * ((log_distance - distance.clamp(min=0.05).log()).abs() * (distance > 0)).mean()
        )
        if self.teacher is not None:
            loss += self.recipe.follow_scores * losses.divergence(scores, batch["their scores"])
            alike = functional.cosine_similarity(imitation.float(), batch["their tokens"], dim=3)
            loss += self.recipe.follow_tokens * (1 - alike.mean())
        return loss

    @torch.no_grad()
    def _lesson(self, teacher: TokenNet, batch: Batch) -> Batch:
        """The teacher's scores and last tokens, on the student's grid."""
        picture = batch["teacher picture"]
        size = [n // PATCH * CUE_SCALE for n in picture.shape[1:3]]
        cues = functional.interpolate(batch["cues"], size, mode="bilinear")
        scores, _, tokens = teacher(picture, cues)
        tokens = tokens[..., -teacher.backbone.width :].float()
        tokens = (tokens - tokens.mean((0, 1, 2))) / (tokens.std((0, 1, 2)) + 0.1)
        rows, columns = (n // 2 for n in batch["floor"].shape[1:])
        return {
            "their scores": _resized(scores.float(), 4 * rows, 4 * columns),
            "their tokens": _resized(tokens, rows, columns),
        }


def _resized(maps: Tensor, rows: int, columns: int) -> Tensor:
    planes = functional.interpolate(maps.permute(0, 3, 1, 2), (rows, columns), mode="bilinear")
    return planes.permute(0, 2, 3, 1)


def _paste(batch: Batch, chance: float) -> Batch:
    """Give some samples a box of whole patches from their neighbour, inputs and targets alike."""
    count, rows, columns = len(batch["floor"]), *(n // 2 for n in batch["floor"].shape[1:])
    device = batch["floor"].device

    def span(length: int) -> Tensor:
        size, start = torch.rand(2, count, 1, device=device)
        size = 0.3 + 0.5 * size
        place = (torch.arange(length, device=device) + 0.5) / length - start * (1 - size)
        return (place > 0) & (place < size)

    chosen = torch.rand(count, 1, 1, device=device) < chance
    box = span(rows)[:, :, None] & span(columns)[:, None] & chosen
    pasted = {}
    for name, maps in batch.items():
        if not name.startswith("teacher"):
            factor = maps.shape[2 if name == "cues" else 1] // rows
            mask = box.repeat_interleave(factor, 1).repeat_interleave(factor, 2)
            mask = mask[:, None] if name == "cues" else mask[..., None] if maps.ndim == 4 else mask
            pasted[name] = torch.where(mask, maps.roll(1, 0), maps)
    return pasted
