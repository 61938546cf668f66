"""The network of Schulz, Höft and Behnke (2015), and one that reads several scales at once."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.frame import Array
from depthsight.model.card import Card
from depthsight.model.folder import read_tensors
from depthsight.model.preprocessing import MAPS, WindowSettings
from depthsight.model.torch.device import torch_device
from depthsight.papers.windows.covering import WindowNetwork
from depthsight.papers.windows.settings import OUTPUT_SIDE

_WIDTH = 32
_ROUND_BATCH = 32  # cuDNN plans anew for every batch size that it meets


def _three_layers(outputs: int) -> nn.Sequential:
    # Pooling before the ReLU gives the same values from a quarter of the work.
    return nn.Sequential(
        nn.Conv2d(MAPS, _WIDTH, 7, padding=3),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(_WIDTH, _WIDTH, 7, padding=3),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(_WIDTH, outputs, 7, padding=3),
    )


class WindowNet(nn.Module):
    """From (N, scales, 64, 64, 8) windows to (N, classes, 16, 16) logits.

    With one scale this is the published network. With more, each scale has such a network with 32
    outputs. The part of each that shows the smallest window is enlarged, and two 1x1 layers join
    them.
    """

    def __init__(self, classes: int = 4, scales: Sequence[int] = (1,)) -> None:
        super().__init__()
        self.scales = tuple(scales)
        single = len(scales) == 1
        self.branches = nn.ModuleList(_three_layers(classes if single else _WIDTH) for _ in scales)
        self.join: nn.Module = nn.Identity()
        if not single:
            self.join = nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(_WIDTH * len(scales), 2 * _WIDTH, 1),
                nn.ReLU(),
                nn.Conv2d(2 * _WIDTH, classes, 1),
            )

    def first_layers(self) -> list[nn.Conv2d]:
        """The layer that reads each scale."""
        return [m for m in self.modules() if isinstance(m, nn.Conv2d) and m.in_channels == MAPS]

    def forward(self, windows: Tensor) -> Tensor:
        features = [
            _centre(branch(windows[:, index].permute(0, 3, 1, 2)), scale)
            for index, (branch, scale) in enumerate(zip(self.branches, self.scales, strict=True))
        ]
        return self.join(torch.cat(features, 1) if len(features) > 1 else features[0])


def _centre(features: Tensor, scale: int) -> Tensor:
    """The middle 1 / `scale` of 16x16 features, enlarged to 16x16."""
    if scale == 1:
        return features
    margin = (OUTPUT_SIDE - OUTPUT_SIDE // scale) // 2 - 1  # one cell more, to interpolate from
    middle = features[..., margin:-margin, margin:-margin]
    enlarged = functional.interpolate(middle, scale_factor=scale, mode="bilinear")
    return enlarged[..., scale:-scale, scale:-scale]


class Probabilities(nn.Module):
    """A `WindowNet` as it is stored and run: it gives (N, 16, 16, classes) probabilities."""

    def __init__(self, net: WindowNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, windows: Tensor) -> Tensor:
        return self.net(windows).softmax(1).permute(0, 2, 3, 1)

    @torch.inference_mode()
    def run(self, windows: Array) -> Array:
        """`forward` for NumPy arrays, on the network's device."""
        batch = torch.from_numpy(windows).to(next(self.parameters()).device)
        if batch.is_cuda:
            batch = functional.pad(batch, (0, 0) * 4 + (0, -len(batch) % _ROUND_BATCH))
        return self(batch)[: len(windows)].contiguous().cpu().numpy()


def torch_network(folder: Path, device: str) -> WindowNetwork:
    """The network of a model folder, run by PyTorch."""
    card, tensors = Card.read(folder), read_tensors(folder)
    scales = card.needs(WindowSettings).scales
    module = Probabilities(WindowNet(len(card.class_names) - 1, scales))
    module.load_state_dict({name: torch.tensor(tensors[name]) for name in module.state_dict()})
    return module.to(torch_device(device)).eval().run
