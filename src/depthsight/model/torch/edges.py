"""Spreads class probabilities along surfaces, but not across edges in colour, depth or normals.

It is the domain transform of Gastal and Oliveira (SIGGRAPH 2011): along each row and column, the
distance between two pixels is the change that lies between them. The scales were fitted on held-out
training frames, as scored by models that had not learned them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.model.inputs import CUES

_GUIDES = (
    {"red": 1.03, "green": 1.03, "blue": 1.03},
    {"red": 1.6, "green": -1.6},
    {"green": 1.6, "blue": -1.6},
    {"log depth": 8.0},
    {"normal x": 0.7},
    {"normal y": 0.7},
    {"normal z": 0.7},
)
_A_PIXEL = 0.04  # the distance between neighbours that look the same
_SURENESS = 0.63  # the head is surer of new frames than it should be


class FollowEdges(nn.Module):
    """(N, h, w, classes) scores and cues of twice that size, to log-probabilities."""

    guides: Tensor

    def __init__(self, passes: int) -> None:
        super().__init__()
        self.passes = passes
        mixing = torch.tensor([[guide.get(cue, 0.0) for cue in CUES] for guide in _GUIDES])
        self.register_buffer("guides", mixing[..., None, None].repeat(1, 1, 2, 2) / 4, False)

    def forward(self, scores: Tensor, cues: Tensor) -> Tensor:
        guide = functional.conv2d(cues, self.guides, stride=2).float()
        along_rows, along_columns = _nearness(guide), _nearness(guide.transpose(2, 3))
        chances = (_SURENESS * scores.float()).softmax(3)
        for _ in range(self.passes):
            chances = (along_columns @ (along_rows @ chances).transpose(1, 2)).transpose(1, 2)
        return (chances + 1e-9).log()


def _nearness(guide: Tensor) -> Tensor:
    """(N, channels, h, w) to (N, h, w, w): how much each pixel takes from the others of its row."""
    before = torch.cat([guide[..., :1], guide[..., :-1]], 3)
    place = ((guide - before).abs().sum(1) + _A_PIXEL).cumsum(2)
    # Far weights are held above the denormal numbers, on which x86 is slow.
    return (-(place[..., None] - place[:, :, None]).abs()).clamp(min=-25).softmax(3)
