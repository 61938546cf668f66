"""Training a first layer as if its input were white.

Neighbouring pixels are much alike, so gradient descent is slow to find what sets them apart, such
as the slope of the height map. The filters are therefore trained as a fixed matrix times free
weights, and multiplied out afterwards: the network that results is the same kind as before.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

_NOISE = 0.02  # added to each variance; it bounds how much a direction is amplified


class _Whitened(nn.Module):
    matrix: Tensor

    def __init__(self, pictures: Tensor, side: int) -> None:
        super().__init__()
        patches = functional.unfold(pictures, side, padding=side // 2, stride=side)
        rows = patches.transpose(1, 2).flatten(0, 1).double()
        variances, axes = torch.linalg.eigh((rows.T @ rows / len(rows)).cpu())
        gains = (variances + _NOISE).rsqrt()
        gains /= (variances * gains**2).mean().clamp(min=_NOISE).sqrt()
        self.register_buffer("matrix", ((axes * gains) @ axes.T).float())

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            return (weight.flatten(1) @ self.matrix).view_as(weight)


@contextmanager
def whitened(layers: Sequence[nn.Conv2d], inputs: Sequence[Tensor]) -> Iterator[None]:
    """Within the block, each layer's parameters act on whitened patches of (N, C, H, W) inputs."""
    for layer, pictures in zip(layers, inputs, strict=True):
        parametrize.register_parametrization(
            layer, "weight", _Whitened(pictures, layer.kernel_size[0])
        )
    yield
    for layer in layers:
        parametrize.remove_parametrizations(layer, "weight")
