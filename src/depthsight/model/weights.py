"""A token model's weights: the hub's backbone with the model's own tensors laid over it."""

from functools import cached_property
from pathlib import Path

import numpy as np

from depthsight.errors import ModelError
from depthsight.frame import Array, Size
from depthsight.model.backbone import Backbone, positions, prefix_tokens
from depthsight.model.cache import digest
from depthsight.model.card import Card
from depthsight.model.folder import TENSORS, read_tensors
from depthsight.model.preprocessing import NetShape
from depthsight.model.probe import added_units_file, with_added_units

ENCODER_GRAPH = "encoder.onnx"
HEAD_GRAPH = "head.onnx"


def further_ranges_file(identity: str) -> Path:
    """Where a shipped encoder or head has the ranges of int8 layers beyond its folder's own."""
    return Path(__file__).with_name("ranges") / f"{identity}.safetensors"


def vit_weights(backbone: Backbone, folder: str | Path | None = None) -> dict[str, Array]:
    """The hub's tensors under the names of `Vit`, with the position table beside them."""
    hub = backbone.read(folder)
    hub["prefix"] = prefix_tokens(hub)
    return {f"vit.{name}": value for name, value in hub.items()}


def for_grid(weights: dict[str, Array], grid: Size) -> dict[str, Array]:
    """`weights` with the `position` input of a graph that takes `grid` patches."""
    return weights | {"position": positions(weights["vit.pos_embed"], grid)}


class ModelWeights:
    """Reads a model folder's weights when they are asked for, and keeps none."""

    def __init__(self, folder: Path, card: Card, backbone_folder: str | Path | None = None) -> None:
        self.shape = card.needs(NetShape, "name fast, best or a model that was trained from them")
        for name in (TENSORS, ENCODER_GRAPH, HEAD_GRAPH):
            if not (folder / name).is_file():
                raise ModelError(f"{folder / name}: missing; copy the whole model folder again.")
        self.folder, self.card, self.backbone_folder = folder, card, backbone_folder
        if card.backbone is None:
            raise ModelError(f"{folder}: its card names no backbone; copy the model again.")
        self.backbone = card.backbone

    def identity(self) -> str:
        """A name that changes whenever the weights do."""
        source = None
        if self.backbone.named_folder(self.backbone_folder):
            stat = self.backbone.locate(self.backbone_folder).stat()
            source = stat.st_size, stat.st_mtime_ns
        return digest(self.folder / TENSORS, self.backbone, source)

    def encoder_identity(self) -> str:
        """A name for the tokens. Models that were taught other classes keep their start's."""
        return digest(read_tensors(self.folder, "encoder.probe.0.")["weight"].tobytes())[:12]

    def head_identity(self) -> str:
        """A name for the head, which any training changes."""
        return digest(read_tensors(self.folder, "head.project.")["weight"].tobytes())[:12]

    @cached_property
    def further_ranges(self) -> dict[str, Path]:
        """By graph, the file of `training.tokens.further_ranges`, if there is one."""
        names = {ENCODER_GRAPH: self.encoder_identity(), HEAD_GRAPH: self.head_identity()}
        paths = {graph: further_ranges_file(name) for graph, name in names.items()}
        return {graph: path for graph, path in paths.items() if path.is_file()}

    @cached_property
    def added_units(self) -> Path | None:
        """The file of the units that `encoder` adds to the probe, if this encoder has one."""
        path = added_units_file(self.encoder_identity())
        return path if path.is_file() else None

    def head(self) -> dict[str, Array]:
        """The inputs of the head's graph."""
        return read_tensors(self.folder, "head.")

    def encoder(self, *, int8: bool = False) -> dict[str, Array]:
        """The encoder's weights with the adapters merged; pass them through `for_grid` for a graph.

        With `int8` they include the input ranges that make the runtime quantise a layer.
        """
        weights = vit_weights(self.backbone, self.backbone_folder)
        weights |= read_tensors(self.folder, "encoder.")
        for name in [name for name in weights if name.endswith(".up")]:
            layer = name.removesuffix(".up")
            # In float32 the last bit would depend on BLAS's threads, and int8 magnifies that.
            up, down = (
                weights.pop(f"{layer}.{part}").astype(np.float64) for part in ("up", "down")
            )
            change = (up @ down).astype(np.float32)
            weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + change[..., None, None]
        if self.added_units is not None:
            weights = with_added_units(weights, self.added_units)
        return {k: v for k, v in weights.items() if int8 or not k.endswith(".ranges")}
