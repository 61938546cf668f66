"""A token model in PyTorch: the encoder with its probe, and the head."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.frame import Array, Size
from depthsight.model.backbone import PATCH, Backbone, positions
from depthsight.model.inputs import CUE_SCALE, CUES
from depthsight.model.preprocessing import HeadShape, NetShape
from depthsight.model.torch.graph import save_graph
from depthsight.model.torch.head import Head
from depthsight.model.torch.vit import Vit
from depthsight.model.weights import ENCODER_GRAPH, HEAD_GRAPH, ModelWeights


def _probe(token_width: int, units: int, channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(token_width, units, 1),
        nn.ReLU(),
        nn.Conv2d(units, channels, 3, padding=1),
        nn.PixelShuffle(2),
    )


class Encoder(nn.Module):
    """The backbone, and a probe that estimates floor and distance from colour alone."""

    def __init__(self, vit: Vit, width: int) -> None:
        super().__init__()
        self.vit, self.width = vit, width
        self.probe = _probe(width * len(vit.taps), 48, 8)

    def forward(self, picture: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
        tapped = [functional.layer_norm(x, [self.width]) for x in self.vit(picture, position)]
        patches = torch.cat(tapped, 2)[:, self.vit.prefix_count :]
        tokens = patches.reshape(-1, *position.shape[2:], self.width * len(tapped))
        return tokens, self.probe(tokens.permute(0, 3, 1, 2))


class TokenNet(nn.Module):
    """`adapters` are the `rank`, `first_adapted` and `skip` of `Vit`, for training."""

    def __init__(self, backbone: Backbone, shape: NetShape, classes: int, **adapters: Any) -> None:
        super().__init__()
        self.backbone, self.shape, self.classes = backbone, shape, classes
        self.token_width = backbone.width * len(shape.taps)
        self.encoder = Encoder(Vit(backbone, shape.taps, **adapters), backbone.width)
        self.head = Head(self.token_width, classes, shape.head)
        self._positions: dict[tuple[Size, torch.device, torch.dtype], Tensor] = {}

    @classmethod
    def load(cls, weights: ModelWeights) -> "TokenNet":
        """The network of a model folder, with its adapters merged."""
        net = cls(weights.backbone, weights.shape, len(weights.card.class_names) - 1)
        encoder = weights.encoder()
        channels, units = encoder["probe.2.weight"].shape[:2]
        net.encoder.probe = _probe(net.token_width, units, channels)
        net.fill_encoder(encoder)
        fill(net.head, weights.head())
        return net.eval()

    def fill_encoder(self, weights: Mapping[str, Array]) -> None:
        """Take the encoder's tensors that `weights` has, and its table of positions."""
        fill(self.encoder, weights)
        self._position_table = weights["vit.pos_embed"]

    def encode(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens and probe, as `TokenEngine.encode` describes them."""
        grid, like = (picture.shape[2] // PATCH, picture.shape[1] // PATCH), self.encoder.vit.prefix
        key = grid, like.device, like.dtype
        if key not in self._positions:
            self._positions[key] = torch.from_numpy(positions(self._position_table, grid)).to(like)
        return self.encoder(picture, self._positions[key])

    def forward(self, picture: Tensor, cues: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, probe and tokens."""
        tokens, probe = self.encode(picture)
        return self.head(tokens, cues), probe, tokens


def fill(net: nn.Module, weights: Mapping[str, Array]) -> None:
    """Copy in each of the network's tensors that `weights` has."""
    own = {k: torch.from_numpy(weights[k]) for k in net.state_dict() if k in weights}
    net.load_state_dict(own, strict=False)


def _traceable(net: nn.Module) -> nn.Module:
    """Distinct values in every tensor, since the exporter merges those that are equal."""
    for parameter in net.parameters():
        nn.init.normal_(parameter, std=0.02)
    return net


def save_encoder_graph(net: nn.Module, width: int, outputs: list[str], path: Path) -> None:
    """Save a network that takes a picture and its positions, for any grid. Its weights are lost."""
    example = {
        "picture": torch.zeros(2, 3 * PATCH, 4 * PATCH, 3, dtype=torch.uint8),
        "position": torch.zeros(1, width, 3, 4),
    }
    save_graph(_traceable(net), example, outputs, path, {"picture": (0, 1, 2), "position": (2, 3)})


def save_head_graph(token_width: int, classes: int, shape: HeadShape, folder: Path) -> None:
    """Save a head's graph, for any grid."""
    example = {
        "tokens": torch.zeros(2, 3, 4, token_width),
        "cues": torch.zeros(2, len(CUES), 3 * CUE_SCALE, 4 * CUE_SCALE),
    }
    head, free = Head(token_width, classes, shape), {"tokens": (0, 1, 2), "cues": (0, 2, 3)}
    save_graph(_traceable(head), example, ["scores"], folder / HEAD_GRAPH, free)


def save_graphs(backbone: Backbone, shape: NetShape, classes: int, folder: Path) -> None:
    """Save both graphs of a model folder."""
    net = TokenNet(backbone, shape, classes)
    save_encoder_graph(net.encoder, backbone.width, ["tokens", "probe"], folder / ENCODER_GRAPH)
    save_head_graph(net.token_width, classes, shape.head, folder)
