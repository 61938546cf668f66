"""The network of Santana, Dockendorf and Principe: joint colour and depth features at 32x32."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.frame import Array
from depthsight.model.folder import read_tensors
from depthsight.objects.classifier import SIDE

MAPS = 64
HIDDEN = 2056
_LEVELS_A_UNIT = 64.0  # a constant that the first filters absorb; it lets one learning rate serve


class CrossChannelNorm(nn.Module):
    """Divides by (1 + alpha * sum of squares) ** beta over `reach` channels on either side."""

    neighbours: Tensor

    def __init__(self, reach: int = 3, alpha: float = 0.001, beta: float = 0.75) -> None:
        super().__init__()
        band = torch.full((MAPS, MAPS), alpha).triu(-reach).tril(reach)
        self.register_buffer("neighbours", band[:, :, None, None], persistent=False)
        self.beta = beta

    def forward(self, maps: Tensor) -> Tensor:
        return maps * (1 + functional.conv2d(maps * maps, self.neighbours).float()) ** -self.beta


class ObjectNet(nn.Module):
    """From (N, 3 or 4, 32, 32) views in 0..255 to (N, classes) logits."""

    mean: Tensor

    def __init__(self, classes: int, channels: int = 4, hidden: int = HIDDEN) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.conv1 = nn.Conv2d(channels, MAPS, 5, padding=2)
        nn.init.normal_(self.conv1.weight, std=0.005)  # so that the filters show what is learned
        self.conv2 = nn.Conv2d(MAPS, MAPS, 5, padding=2)
        self.pool = nn.MaxPool2d(3, 2, padding=1)  # after a ReLU, the same as padding with zeros
        self.norm = CrossChannelNorm()
        self.dense1 = nn.Linear(MAPS * (SIDE // 4) ** 2, hidden)
        self.dense2 = nn.Linear(hidden, hidden)
        self.dropout = nn.Dropout(0.5)
        self.output = nn.Linear(hidden, classes)

    def forward(self, views: Tensor) -> Tensor:
        x = (views - self.mean) / _LEVELS_A_UNIT
        x = self.norm(self.pool(self.conv1(x).relu()))  # (N, 64, 16, 16)
        x = self.norm(self.pool(self.conv2(x).relu()))  # (N, 64, 8, 8)
        x = self.dropout(self.dense1(x.flatten(1)).relu())
        x = self.dropout(self.dense2(x).relu())
        return self.output(x)

    @classmethod
    def read(cls, folder: Path) -> "ObjectNet":
        """The network of a model folder."""
        tensors = read_tensors(folder)
        classes, hidden = tensors["output.weight"].shape
        net = cls(classes, len(tensors["mean"]), hidden)
        net.load_state_dict({name: torch.from_numpy(tensors[name]) for name in net.state_dict()})
        return net.eval()


def preferred_inputs(net: ObjectNet, outputs: list[int], steps: int = 60) -> Array:
    """(N, C, 32, 32) uint8: the inputs that raise each output most, from the mean picture.

    Ascent along the blurred gradient. A decay towards the mean fades what the output ignores.
    """
    change = torch.zeros(len(outputs), len(net.mean), SIDE, SIDE)
    for _ in range(steps):
        views = (net.mean + change).requires_grad_()
        logits = net(views)
        lead = logits[range(len(outputs)), outputs] - logits.mean(1)
        (slope,) = torch.autograd.grad(lead.sum(), views)
        slope = functional.avg_pool2d(slope, 3, 1, 1)
        size = slope.square().mean((1, 2, 3), keepdim=True).sqrt().clamp_min(1e-12)
        change = (net.mean + 0.9 * change + 5 * slope / size).clamp(0, 255) - net.mean
    return (net.mean + change).round().byte().numpy()
