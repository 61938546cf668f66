"""Traces SigLIP 2's towers, and chooses the input ranges of their int8 layers."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from depthsight.frame import Array
from depthsight.model.backbone import SIGLIP
from depthsight.model.int8 import INPUT_LEVELS
from depthsight.model.siglip import (
    GRID,
    SIDE,
    TEXT_TOKENS,
    picture_weights,
    text_weights,
    token_rows,
)
from depthsight.model.torch.graph import save_graph
from depthsight.model.torch.siglip import PictureTower, TextTower
from depthsight.naming.crops import Crop
from depthsight.naming.siglip import picture_inputs, tokenise
from depthsight.training.tokens.calibrate import LayerInputs, best_ranges, layer_inputs

_Tower = TypeVar("_Tower", bound=nn.Module)

_ROWS_AN_INPUT = 16
_USUAL_CHANNEL, _HEADROOM = 0.9, 1.5  # a quantile of the channels' reach, and a factor on it
_LEAST_GELU = -0.171


def save_picture_tower(crops: Iterable[Crop], folder: Path) -> None:
    """Write `picture.onnx`, and `picture_ranges.safetensors` from the crops."""
    net = _loaded(PictureTower(), picture_weights())
    example = {
        "picture": torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8),
        "focus": torch.zeros(1, GRID * GRID),
    }
    save_graph(net, example, ["embedding"], folder / "picture.onnx")
    pictures = (picture_inputs(crop)[0] for crop in crops)
    ranges = _ranges(net, net.tokens, pictures)
    save_file(ranges, folder / "picture_ranges.safetensors")


def save_text_tower(texts: Sequence[str], folder: Path) -> None:
    """Write `text.onnx`, and `text_ranges.safetensors` from the texts."""
    net = _loaded(TextTower(), text_weights())
    example = {"rows": torch.zeros(1, TEXT_TOKENS, SIGLIP.width)}
    save_graph(net, example, ["embedding"], folder / "text.onnx")
    rows = (token_rows(ids)[None] for prompts in tokenise(texts) for ids in prompts)
    save_file(_ranges(net, net, rows), folder / "text_ranges.safetensors")


def _loaded(net: _Tower, weights: dict[str, Array]) -> _Tower:
    net.load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()}, assign=True)
    return net


def _ranges(
    net: nn.Module,
    run: Callable[[Tensor], Tensor],
    inputs: Iterable[Array],
) -> dict[str, Array]:
    seen = layer_inputs(net, run, map(torch.from_numpy, inputs), _ROWS_AN_INPUT)
    return {
        f"{name}.ranges": best_ranges(own)
        if name.endswith(("qkv", "fc1"))
        else _wide_ranges(own, follows_gelu=name.endswith("fc2"))
        for name, own in seen.items()
        if own.rows
    }


def _wide_ranges(seen: LayerInputs, follows_gelu: bool) -> Array:
    """Ranges for a layer that no normalisation precedes.

    Its channels stand for things, and stay silent until their thing is shown. Ranges that fit the
    sample would cut off what users name, so each channel gets the room of the livelier ones.
    """
    mean = torch.cat(seen.rows).mean(0)
    down, up = (
        _HEADROOM * reach.clamp(min=reach.quantile(_USUAL_CHANNEL))
        for reach in (mean - torch.cat(seen.lows).amin(0), torch.cat(seen.highs).amax(0) - mean)
    )
    low = torch.full_like(mean, _LEAST_GELU) if follows_gelu else mean - down
    step = (mean + up - low) / (INPUT_LEVELS - 2)
    # Zero becomes a level, so that a silent channel adds nothing.
    return torch.stack([(low / step).floor() * step, step, mean]).numpy()
