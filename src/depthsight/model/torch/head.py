"""The head: joins the backbone's tokens with colour and geometry, and sharpens them fourfold."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.model.inputs import COLOUR_CUES, CUES, DEPTH_CUES
from depthsight.model.preprocessing import HeadShape
from depthsight.model.torch.edges import FollowEdges


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, stride, 1)
    nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layer, nn.ReLU())


class _Apart(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.colour = _conv(COLOUR_CUES, outputs // 2, 2)
        self.depth = _conv(inputs - COLOUR_CUES, outputs // 2, 2)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.colour(x[:, :COLOUR_CUES]), self.depth(x[:, COLOUR_CUES:])], 1)


class _Mixer(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(
            nn.Conv2d(width, width, 5, padding=2, groups=width),
            nn.Conv2d(width, 2 * width, 1),
            nn.ReLU(),
            nn.Conv2d(2 * width, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return x + super().forward(x)


class _Sharpen(nn.Module):
    """Doubles the resolution, and corrects the result from finer cues."""

    def __init__(self, inputs: int, cues: int, outputs: int) -> None:
        super().__init__()
        self.narrow, self.cues = nn.Conv2d(inputs, outputs, 1), nn.Conv2d(cues, outputs, 1)
        self.correct = nn.Conv2d(outputs, outputs, 3, padding=1)

    def forward(self, x: Tensor, cues: Tensor) -> Tensor:
        x = functional.interpolate(self.narrow(x), scale_factor=2.0, mode="bilinear")
        return x + self.correct(functional.relu(self.cues(cues) + x))


class Head(nn.Module):
    """(N, rows, columns, width) tokens and cues to (N, 4 * rows, 4 * columns, classes) scores."""

    def __init__(self, token_width: int, classes: int, shape: HeadShape) -> None:
        super().__init__()
        coarse, middle, fine = shape.widths
        self.used = {"all": len(CUES), "no height": DEPTH_CUES, "colour": COLOUR_CUES}[shape.cues]
        self.cues4 = _conv(self.used, 32, 2) if shape.joint else _Apart(self.used, 32)
        self.cues2, self.cues1 = _conv(32, 48, 2), _conv(48, 64, 2)
        self.project, self.join = nn.Conv2d(token_width, coarse, 1), nn.Conv2d(64, coarse, 1)
        self.mix = nn.Sequential(_Mixer(coarse), _Mixer(coarse))
        self.sharpen2, self.sharpen4 = _Sharpen(coarse, 48, middle), _Sharpen(middle, 32, fine)
        self.classify = nn.Conv2d(fine, classes, 1)
        self.follow = FollowEdges(shape.edge_passes)

    def forward(self, tokens: Tensor, cues: Tensor) -> Tensor:
        cues4 = self.cues4(cues if self.used == len(CUES) else cues[:, : self.used])
        cues2 = self.cues2(cues4)
        x = self.mix(self.project(tokens.permute(0, 3, 1, 2)) + self.join(self.cues1(cues2)))
        scores = self.classify(self.sharpen4(self.sharpen2(x, cues2), cues4)).permute(0, 2, 3, 1)
        return self.follow(scores, cues) if self.follow.passes and not self.training else scores
