"""SigLIP 2's two towers, for tracing and calibration. `model.siglip` gives their tensors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthsight.model.backbone import SIGLIP
from depthsight.model.siglip import GRID, HEADS, SIDE, TEXT_TOKENS
from depthsight.model.torch.vit import Attention, Mlp

_WIDTH, _EPSILON = SIGLIP.width, 1e-6


# A few inputs of these blocks' last layers dwarf the rest, and int8 would err by 8 to 20% there.
_FLOAT_PICTURE_BLOCKS, _FLOAT_TEXT_BLOCKS = (5, 9), (0,)


class _SiglipBlock(nn.Module):
    def __init__(self, ends_in_float: bool) -> None:
        super().__init__()
        self.ends_in_float = ends_in_float
        self.layer_norm1, self.layer_norm2 = (nn.LayerNorm(_WIDTH, _EPSILON) for _ in range(2))
        self.self_attn, self.mlp = Attention(_WIDTH, 0), Mlp(_WIDTH, 0, "tanh")

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.self_attn(self.layer_norm1(x))
        if not self.ends_in_float:
            return x + self.mlp(self.layer_norm2(x))
        # Not being a convolution, this layer is not calibrated, and is quicker in float32.
        hidden, last = self.mlp.gelu(self.mlp.fc1(self.layer_norm2(x))), self.mlp.fc2
        return x + functional.linear(hidden, last.matrix(), last.bias)


def _blocks(in_float: tuple[int, ...]) -> nn.Sequential:
    return nn.Sequential(*(_SiglipBlock(n in in_float) for n in range(SIGLIP.blocks)))


class _AttentionPool(nn.Module):
    """One fixed query attends to the patches.

    So the keys' layer folds into the query, and the values' layer runs once a head, not a patch.
    """

    def __init__(self) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.empty(HEADS, _WIDTH))
        self.values = nn.Parameter(torch.empty(HEADS, _WIDTH, _WIDTH // HEADS))
        self.proj, self.layernorm = nn.Linear(_WIDTH, _WIDTH), nn.LayerNorm(_WIDTH, _EPSILON)
        self.fc1, self.fc2 = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)

    def forward(self, tokens: Tensor, focus: Tensor) -> Tensor:
        attention = (self.queries @ tokens.transpose(1, 2) + focus[:, None]).softmax(2)
        x = self.proj(
            ((attention @ tokens).transpose(0, 1) @ self.values).transpose(0, 1).flatten(1)
        )
        return x + self.fc2(functional.gelu(self.fc1(self.layernorm(x)), approximate="tanh"))


class PictureTower(nn.Module):
    """(1, 224, 224, 3) uint8 to one embedding for each row of `focus`.

    `focus` is (K, 196), and is added to each patch's logit in the pooling; zeros change nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.patch_embedding = nn.Conv2d(3, _WIDTH, SIDE // GRID, SIDE // GRID)
        self.position_embedding = nn.Parameter(torch.empty(GRID * GRID, _WIDTH))
        self.layers, self.post_layernorm = (
            _blocks(_FLOAT_PICTURE_BLOCKS),
            nn.LayerNorm(_WIDTH, _EPSILON),
        )
        self.head = _AttentionPool()

    def tokens(self, picture: Tensor) -> Tensor:
        """(N, 196, width), before the pooling."""
        x = self.patch_embedding((picture.float() / 127.5 - 1).permute(0, 3, 1, 2))
        x = x.flatten(2).transpose(1, 2) + self.position_embedding
        return self.post_layernorm(self.layers(x))

    def forward(self, picture: Tensor, focus: Tensor) -> Tensor:
        return self.head(self.tokens(picture), focus)


class TextTower(nn.Module):
    """(N, 64, width) rows of the token table to (N, width)."""

    def __init__(self) -> None:
        super().__init__()
        self.position_embedding = nn.Parameter(torch.empty(TEXT_TOKENS, _WIDTH))
        self.layers, self.final_layer_norm = (
            _blocks(_FLOAT_TEXT_BLOCKS),
            nn.LayerNorm(_WIDTH, _EPSILON),
        )
        self.head = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.final_layer_norm(self.layers(rows + self.position_embedding)[:, -1]))
