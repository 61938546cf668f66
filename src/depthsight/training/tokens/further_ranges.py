"""Chooses the ranges that put a shipped model's attention and head in int8.

python -m depthsight.training.tokens.further_ranges NYUV2 MODEL
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import torch
from safetensors.torch import save
from torch import Tensor, nn

from depthsight.datasets.open import open_dataset
from depthsight.model.folder import open_model
from depthsight.model.torch.token_net import TokenNet
from depthsight.model.torch.vit import Attention
from depthsight.model.weights import ModelWeights, further_ranges_file
from depthsight.training.finder.calibrate import extremes, input_ranges
from depthsight.training.loop import Batch
from depthsight.training.tokens.recipes import RECIPES
from depthsight.training.tokens.trainer import token_batches

_BATCHES, _PICTURES = 12, 8
# The others read the cues or a sum, or write the scores, and cost little.
_HEAD_LAYERS = (
    *("project", "cues2.0", "cues1.0", "sharpen2.correct", "sharpen4.correct"),
    *("mix.0.1", "mix.0.3", "mix.1.1", "mix.1.3"),
)


@torch.no_grad()
def further_ranges(net: TokenNet, batches: Iterable[Batch]) -> dict[str, dict[str, Tensor]]:
    """For "encoder" and "head", the tensors that `ModelWeights` lays beside their own."""
    maps: dict[str, list[Tensor]] = defaultdict(list)
    attentions: dict[str, list[Tensor]] = defaultdict(list)

    def note_maps(name: str, _: nn.Module, arguments: tuple[Tensor]) -> None:
        maps[name].append(extremes(arguments[0]))

    def note_attention(name: str, _: nn.Module, __: object, qkv: Tensor) -> None:
        attentions[name].append(extremes(qkv.transpose(1, 2)[..., None]))

    hooks = [
        net.get_submodule(name).register_forward_pre_hook(partial(note_maps, name))
        for name in (f"head.{layer}" for layer in _HEAD_LAYERS)
    ] + [
        layer.qkv.register_forward_hook(partial(note_attention, name))
        for name, layer in net.named_modules()
        if isinstance(layer, Attention)
    ]
    for batch in batches:
        net(batch["picture"], batch["cues"])
    for hook in hooks:
        hook.remove()
    tensors = {f"{name}.ranges": input_ranges(seen, reached=1) for name, seen in maps.items()}
    tensors |= {f"{name}.reaches": reaches(seen) for name, seen in attentions.items()}
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, values in tensors.items():
        part, _, rest = name.partition(".")
        parts[part][rest] = values
    return parts


def reaches(seen: list[Tensor]) -> Tensor:
    """The rows of `Reaches`, from the `extremes` of a `qkv` layer's outputs."""
    lows, highs, _ = torch.cat(seen).unflatten(2, (3, -1)).unbind(1)
    (low_query, low_key, _), (high_query, high_key, _) = lows.amin(0), highs.amax(0)
    query, key = torch.maximum(-low_query, high_query), (high_key - low_key) / 2
    return torch.stack([query, key, low_key + key])


def main(nyuv2: str, model: str) -> None:
    """Write the files of a shipped model, from views of the training frames."""
    dataset, weights = open_dataset(nyuv2), ModelWeights(*open_model(model))
    views, _ = token_batches(dataset, dataset.read, dataset.train[::4], RECIPES[model], None)
    batches = (views(step, slice(_PICTURES)) for step in range(_BATCHES))
    parts = further_ranges(TokenNet.load(weights), batches)
    for part, name in ("encoder", weights.encoder_identity()), ("head", weights.head_identity()):
        further_ranges_file(name).write_bytes(save(parts[part]))


if __name__ == "__main__":
    main(*sys.argv[1:])
