"""The DINOv2 vision transformer, with the hub's tensor names and optional low-rank adapters."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.model.backbone import HEAD_WIDTH, PATCH, Backbone


@cache
def _statistics(device: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """ImageNet's mean and deviation of red, green and blue."""
    mean, deviation = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
    return torch.tensor(mean).to(device, dtype), torch.tensor(deviation).to(device, dtype)


class Dense(nn.Module):
    """A linear layer on (N, tokens, width).

    In a graph it is a 1x1 convolution: without VNNI, OpenVINO's int8 convolution is twice as fast
    as its int8 matrix product.
    """

    def __init__(self, inputs: int, outputs: int, rank: int = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs, 1, 1), requires_grad=False)
        self.bias = nn.Parameter(torch.empty(outputs))
        self.rank = rank
        if rank:
            self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
            self.up = nn.Parameter(torch.zeros(outputs, rank))

    def matrix(self) -> Tensor:
        """The (outputs, inputs) weight with its adapter."""
        weight = self.weight.flatten(1)
        return weight + self.up @ self.down if self.rank else weight

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_tracing():
            return functional.linear(x, self.matrix(), self.bias)
        return _as_tokens(self.convolve(_as_planes(x)))

    def convolve(self, planes: Tensor) -> Tensor:
        """The layer on (N, width, 1, tokens), as a graph holds it."""
        return functional.conv2d(planes, self.weight, self.bias)


def _as_planes(tokens: Tensor) -> Tensor:
    return tokens.unsqueeze(1).permute(0, 3, 1, 2)


def _as_tokens(planes: Tensor) -> Tensor:
    return planes.permute(0, 2, 3, 1).flatten(1, 2)


class Attention(nn.Module):
    """Self-attention among (N, tokens, width), in heads of 64 channels."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.qkv, self.proj = Dense(width, 3 * width, rank), Dense(width, width, rank)

    def forward(self, x: Tensor) -> Tensor:
        shape = x.shape[0], -1, self.heads, HEAD_WIDTH
        parts = self.qkv(x).split(self.heads * HEAD_WIDTH, 2)
        q, k, v = (part.reshape(shape).transpose(1, 2) for part in parts)
        if torch.jit.is_tracing():
            y = ((q @ k.transpose(2, 3)) * HEAD_WIDTH**-0.5).softmax(3) @ v
        else:
            y = functional.scaled_dot_product_attention(q, k, v)
        return self.proj(y.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    """Two layers with a GELU between them, which is exact or approximated by "tanh"."""

    def __init__(self, width: int, rank: int, approximate: str = "none") -> None:
        super().__init__()
        self.gelu = nn.GELU(approximate)
        self.fc1, self.fc2 = Dense(width, 4 * width, rank), Dense(4 * width, width, rank)

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_tracing():
            return self.fc2(self.gelu(self.fc1(x)))
        return _as_tokens(self.fc2.convolve(self.gelu(self.fc1.convolve(_as_planes(x)))))


class _Residual(nn.Module):
    """Adds a branch scaled by channel; training leaves it out of a share of the samples."""

    def __init__(self, width: int, skip: float) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.empty(width), requires_grad=False)
        self.skip = skip

    def forward(self, x: Tensor, branch: Tensor) -> Tensor:
        if self.training and self.skip:
            scale = functional.dropout(x.new_ones(len(x), 1, 1), self.skip) * self.gamma
            return torch.addcmul(x, branch, scale)
        return x + branch * self.gamma


class _Block(nn.Module):
    def __init__(self, width: int, rank: int, skip: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.attn, self.mlp = Attention(width, rank), Mlp(width, rank)
        self.ls1, self.ls2 = _Residual(width, skip), _Residual(width, skip)
        if not rank:
            self.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        x = self.ls1(x, self.attn(self.norm1(x)))
        return self.ls2(x, self.mlp(self.norm2(x)))


class Vit(nn.Module):
    """Blocks 1 to the last of `taps`; those from `first_adapted` on can learn."""

    def __init__(
        self,
        backbone: Backbone,
        taps: Sequence[int],
        rank: int = 0,
        first_adapted: int = 1,
        skip: float = 0.0,
    ) -> None:
        super().__init__()
        width, self.taps, self.prefix_count = backbone.width, tuple(taps), 1 + backbone.registers
        self.prefix = nn.Parameter(torch.empty(1, self.prefix_count, width), requires_grad=False)
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, PATCH, PATCH)})
        self.patch_embed.requires_grad_(False)
        self.blocks = nn.ModuleList(
            _Block(width, rank, skip * n / backbone.blocks)
            if n >= first_adapted
            else _Block(width, 0, 0)
            for n in range(1, max(taps) + 1)
        )

    def forward(self, picture: Tensor, position: Tensor) -> list[Tensor]:
        """(N, h, w, 3) uint8 to each tapped block's (N, prefix + patches, width) tokens."""
        statistics = _statistics.__wrapped__ if torch.jit.is_tracing() else _statistics
        mean, deviation = statistics(position.device, position.dtype)
        x = (picture.to(position.dtype) - mean) / deviation
        x = (self.patch_embed["proj"](x.permute(0, 3, 1, 2)) + position).flatten(2).transpose(1, 2)
        x = torch.cat([self.prefix.expand(x.shape[0], -1, -1), x], 1)
        tapped = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in self.taps:
                tapped.append(x)
        return tapped


class CropEmbedder(nn.Module):
    """The network of `naming.embedder`."""

    def __init__(self, backbone: Backbone, blocks: Sequence[int]) -> None:
        super().__init__()
        self.vit = Vit(backbone, blocks)
        self.vit.norm = nn.LayerNorm(backbone.width, 1e-6)

    def forward(self, picture: Tensor, position: Tensor) -> Tensor:
        early, late = self.vit(picture, position)
        tokens = torch.cat([late[:, :1], early[:, self.vit.prefix_count :]], 1)
        return self.vit.get_submodule("norm")(tokens)
