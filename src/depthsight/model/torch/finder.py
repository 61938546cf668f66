"""The finder's network: a small U-Net on the cues, with the encoder's tokens at its coarsest level.

Each pixel gets an embedding. A seed, at half that resolution, gets a weight for each of the
embedding's numbers and a bias, and its mask is the bias less the weighted squared distance from its
own embedding. Written out, that is linear in the embedding and its square. So all masks are one
matrix product, and the mean of several seeds' coefficients gives the mean of their masks.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.model.inputs import CUE_SCALE, CUES, DEPTH_CUES

WIDTHS = (16, 32, 64, 128)
EMBEDDING = 16
KINDS = 3

_LOG_DEPTH = CUES.index("log depth")
_PLACE_UNIT = 2 * CUE_SCALE  # pixels that move the first two numbers of the embedding by 1
_HEADS = 4
_STEPS = 4  # the maps that `_steps` gives
_SLOPE_GAIN, _BEND_GAIN = 25.0, 80.0  # a step of some millimetres at 1 m has to show


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, stride, 1)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu" if stride > 1 else "linear")
    return layer


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")


def _places(like: Tensor, unit: float) -> Tensor:
    """(N, 2, h, w): x and y from the middle of the picture."""
    ones = torch.ones_like(like[:, :1])
    places = torch.cat([ones.cumsum(3), ones.cumsum(2)], 1)
    return (places - places.mean((2, 3), keepdim=True)) / unit


class _Refine(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = _conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(functional.relu(x))


def _steps(log_depth: Tensor) -> list[Tensor]:
    """First and second differences, across and down."""
    padded = functional.pad(log_depth, (1, 1, 1, 1))
    sides = (
        (padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]),
        (padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]),
    )
    slopes = [_SLOPE_GAIN * (after - before) for before, after in sides]
    bends = [_BEND_GAIN * (after + before - 2 * log_depth) for before, after in sides]
    return [values.tanh() for values in slopes + bends]


class _ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Attend(nn.Module):
    """A transformer block; it joins the parts of a thing that is hidden.

    Its linear layers are 1x1 convolutions, which are what the runtime quantises.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = _ChannelNorm(width), _ChannelNorm(width)
        self.qkv, self.proj = nn.Conv2d(width, 3 * width, 1), nn.Conv2d(width, width, 1)
        self.mlp = nn.Sequential(
            nn.Conv2d(width, 2 * width, 1), nn.ReLU(), nn.Conv2d(2 * width, width, 1)
        )
        self.head_width = width // _HEADS

    def forward(self, x: Tensor) -> Tensor:
        count, width, rows, columns = x.shape
        places = self.qkv(self.norm1(x)).permute(0, 2, 3, 1).flatten(1, 2)
        q, k, v = (
            part.reshape(count, -1, _HEADS, self.head_width).transpose(1, 2)
            for part in places.split(_HEADS * self.head_width, 2)
        )
        y = ((q @ k.transpose(2, 3)) * self.head_width**-0.5).softmax(3) @ v
        x = x + self.proj(
            y.transpose(1, 2).reshape(count, rows, columns, width).permute(0, 3, 1, 2)
        )
        return x + self.mlp(self.norm2(x))


class FinderNet(nn.Module):
    """From the first `DEPTH_CUES` cues, and a context at an eighth of their size."""

    def __init__(self) -> None:
        super().__init__()
        full, half, quarter, eighth = WIDTHS
        self.stem = _conv(DEPTH_CUES + _STEPS, full)
        self.down2 = nn.Sequential(_conv(full, half, 2), _Refine(half))
        self.down4 = nn.Sequential(nn.ReLU(), _conv(half, quarter, 2), _Refine(quarter))
        self.down8 = nn.Sequential(nn.ReLU(), _conv(quarter, eighth, 2))
        self.place = nn.Conv2d(2, eighth, 1)
        self.near = nn.Conv2d(eighth, eighth, 3, padding=1, groups=eighth)
        self.attend = nn.Sequential(_Attend(eighth), _Attend(eighth), _ChannelNorm(eighth))
        self.up4 = nn.Sequential(nn.Conv2d(eighth, 4 * quarter, 1), nn.PixelShuffle(2))
        self.refine4 = nn.Sequential(_Refine(quarter), _Refine(quarter))
        self.up2, self.refine2 = nn.Conv2d(quarter, half, 1), _Refine(half)
        self.up1, self.sharpen = nn.Conv2d(half, full, 1), _conv(full, EMBEDDING)
        self.seed = nn.Sequential(
            nn.Conv2d(half, half, 1), nn.ReLU(), nn.Conv2d(half, EMBEDDING + 2 + KINDS, 1)
        )
        with torch.no_grad():
            self.up1.weight *= 0.3
            self.sharpen.weight *= 0.1

    def forward(self, cues: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The embedding, (N, EMBEDDING, h, w), and what `seed_terms` reads, at half that size."""
        steps = _steps(cues[:, _LOG_DEPTH : _LOG_DEPTH + 1])
        x = torch.cat([cues, *steps], 1).contiguous(memory_format=torch.channels_last)
        x1 = functional.relu(self.stem(x))
        x2 = self.down2(x1)
        x4 = self.down4(x2)
        x = self.down8(x4) + context + self.place(_places(context, 4))
        x = self.attend(x + self.near(x))
        x = self.refine4(x4 + self.up4(x))
        x = self.refine2(x2 + _doubled(self.up2(x)))
        coarse = _doubled(self.up1(x))
        embedding = coarse + self.sharpen(functional.relu(coarse + x1))
        places = functional.pad(_places(cues[:1], _PLACE_UNIT), (0, 0, 0, 0, 0, EMBEDDING - 2))
        return embedding + places, self.seed(x)


def seed_terms(centre: Tensor, seeds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Coefficients of `mask_terms`, and the logits of the masks' IoU and of their kinds.

    `centre` is the seeds' own embedding. Channels are the second axis of everything.
    """
    weight, bias, quality, kinds = seeds.split([EMBEDDING, 1, 1, KINDS], 1)
    weight = functional.softplus(weight)
    constant = 4 + 2 * bias - (weight * centre * centre).sum(1, keepdim=True)
    return torch.cat([2 * weight * centre, -weight, constant], 1), quality, kinds


def mask_terms(embedding: Tensor) -> Tensor:
    """The embedding, its square and 1."""
    return torch.cat([embedding, embedding * embedding, torch.ones_like(embedding[:, :1])], 1)


class FinderGraph(nn.Module):
    """The network as `objects.finder` runs it, on tokens of any width and grid."""

    def __init__(self, net: FinderNet) -> None:
        super().__init__()
        self.net = net

    def forward(
        self, tokens: Tensor, cues: Tensor, weight: Tensor, bias: Tensor
    ) -> tuple[Tensor, ...]:
        """The fields of `objects.masks.Proposals`, each with its channels last.

        `weight` and `bias` are the 1x1 convolution that makes a context of the tokens.
        """
        grid = [side // CUE_SCALE for side in cues.shape[2:]]
        context = functional.conv2d(tokens.permute(0, 3, 1, 2), weight, bias)
        embedding, seeds = self.net(cues, functional.interpolate(context, grid, mode="bilinear"))
        centres = functional.avg_pool2d(embedding, 2)
        coefficients, quality, kinds = seed_terms(centres, seeds)
        outputs = mask_terms(embedding), coefficients, quality.sigmoid(), kinds.softmax(1)
        return tuple(x.permute(0, 2, 3, 1) for x in outputs)
