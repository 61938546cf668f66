"""Reads SigLIP 2's tensors from the hub's file, named and shaped as its two graphs take them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.frame import Array
from depthsight.model.backbone import SIGLIP

SIDE, GRID = 224, 14
"""A picture's side in pixels, and in patches."""
TEXT_TOKENS, HEADS = 64, 12

_TABLE = "text_model.embeddings.token_embedding.weight"
_TABLE_SHAPE = [256000, SIGLIP.width]


def picture_weights(folder: str | Path | None = None) -> dict[str, Array]:
    """The inputs of `PictureTower`."""
    weights = _tower(folder, "vision_model.")
    query, key, value = np.split(weights.pop("head.attention.in_proj_weight"), 3)
    query_bias, _, value_bias = np.split(weights.pop("head.attention.in_proj_bias"), 3)
    probe = np.einsum("oi,i", query, weights.pop("head.probe").ravel()) + query_bias
    by_head = HEADS, -1, SIGLIP.width
    queries = np.einsum("hc,hci->hi", probe.reshape(HEADS, -1), key.reshape(by_head))
    weights["head.queries"] = queries * (SIGLIP.width / HEADS) ** -0.5
    weights["head.values"] = np.ascontiguousarray(value.reshape(by_head).transpose(0, 2, 1))
    projection = weights["head.proj.weight"]
    weights["head.proj.bias"] = weights["head.proj.bias"] + np.einsum(
        "oi,i", projection, value_bias
    )
    return weights


def text_weights(folder: str | Path | None = None) -> dict[str, Array]:
    """The inputs of `TextTower`."""
    return _tower(folder, "text_model.")


def token_rows(ids: Sequence[int], folder: str | Path | None = None) -> Array:
    """(len(ids), width) of the token table. It is half of the file, and stays on the disk."""
    with _opened(SIGLIP.locate(folder)) as file:
        table = file.get_slice(_TABLE)
        return np.concatenate([table[token : token + 1] for token in ids])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with SIGLIP.opened(path) as file:
        if _TABLE not in file.keys() or file.get_slice(_TABLE).get_shape() != _TABLE_SHAPE:  # noqa: SIM118
            raise SIGLIP.mistaken(path)
        yield file


def _tower(folder: str | Path | None, prefix: str) -> dict[str, Array]:
    with _opened(SIGLIP.check(folder)) as file:
        names = [name for name in file.keys() if name.startswith(prefix) and name != _TABLE]  # noqa: SIM118
        weights = {_renamed(name.removeprefix(prefix)): file.get_tensor(name) for name in names}
    for block in range(SIGLIP.blocks):
        layer = f"layers.{block}.self_attn"
        for part in ("weight", "bias"):
            separate = [weights.pop(f"{layer}.{role}_proj.{part}") for role in "qkv"]
            weights[f"{layer}.qkv.{part}"] = np.concatenate(separate)
    return {
        name: value[..., None, None] if name.startswith("layers.") and value.ndim == 2 else value
        for name, value in weights.items()
    }


def _renamed(name: str) -> str:
    for hub, ours in (
        ("embeddings.", ""),
        ("encoder.", ""),
        ("position_embedding.weight", "position_embedding"),
        ("attention.out_proj", "proj"),
        ("out_proj", "proj"),
        ("head.mlp", "head"),
    ):
        name = name.replace(hub, ours)
    return name
