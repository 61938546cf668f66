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


class _Attend(nn.Module):
    """A transformer block on (N, places, width); it joins the parts of a thing that is hidden."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.head_width = width // _HEADS

    def forward(self, x: Tensor) -> Tensor:
        parts = self.qkv(self.norm1(x)).split(_HEADS * self.head_width, 2)
        q, k, v = (
            p.reshape(x.shape[0], -1, _HEADS, self.head_width).transpose(1, 2) for p in parts
        )
        y = ((q * self.head_width**-0.5) @ k.transpose(2, 3)).softmax(3) @ v
        x = x + self.proj(y.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class FinderNet(nn.Module):
    """From the first `DEPTH_CUES` cues, and a context at an eighth of their size."""

    differences: Tensor

    def __init__(self) -> None:
        super().__init__()
        full, half, quarter, eighth = WIDTHS
        differences = torch.zeros(4, 1, 3, 3)
        differences[0, 0, 1] = differences[1, 0, :, 1] = _SLOPE_GAIN * torch.tensor([-1, 0, 1])
        differences[2, 0, 1] = differences[3, 0, :, 1] = _BEND_GAIN * torch.tensor([1, -2, 1])
        self.register_buffer("differences", differences, False)
        self.stem = _conv(DEPTH_CUES + len(differences), full)
        self.down2 = nn.Sequential(_conv(full, half, 2), _Refine(half))
        self.down4 = nn.Sequential(nn.ReLU(), _conv(half, quarter, 2), _Refine(quarter))
        self.down8 = nn.Sequential(nn.ReLU(), _conv(quarter, eighth, 2))
        self.place = nn.Conv2d(2, eighth, 1)
        self.near = nn.Conv2d(eighth, eighth, 3, padding=1, groups=eighth)
        self.attend = nn.Sequential(_Attend(eighth), _Attend(eighth), nn.LayerNorm(eighth))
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
        log_depth = cues[:, _LOG_DEPTH : _LOG_DEPTH + 1]
        steps = functional.conv2d(log_depth, self.differences, padding=1).tanh()
        x = torch.cat([cues, steps], 1).contiguous(memory_format=torch.channels_last)
        x1 = functional.relu(self.stem(x))
        x2 = self.down2(x1)
        x4 = self.down4(x2)
        x = self.down8(x4) + context + self.place(_places(context, 4))
        x = x + self.near(x)
        shape = x.shape[0], x.shape[2], x.shape[3], WIDTHS[3]
        x = self.attend(x.permute(0, 2, 3, 1).flatten(1, 2)).reshape(shape).permute(0, 3, 1, 2)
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
        self, tokens: Tensor, cues: Tensor, projection: Tensor, offset: Tensor
    ) -> tuple[Tensor, ...]:
        """The fields of `objects.masks.Proposals`, each with its channels last."""
        grid = [side // CUE_SCALE for side in cues.shape[2:]]
        context = (tokens @ projection + offset).permute(0, 3, 1, 2)
        embedding, seeds = self.net(cues, functional.interpolate(context, grid, mode="bilinear"))
        centres = functional.avg_pool2d(embedding, 2)
        coefficients, quality, kinds = seed_terms(centres, seeds)
        outputs = mask_terms(embedding), coefficients, quality.sigmoid(), kinds.softmax(1)
        return tuple(x.permute(0, 2, 3, 1) for x in outputs)
