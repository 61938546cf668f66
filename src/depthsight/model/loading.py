"""From a model's name or folder to a `Model`, on the engine that suits its kind and device."""

from dataclasses import replace
from pathlib import Path

from depthsight.errors import InputError, needs_extra
from depthsight.model.card import Card
from depthsight.model.engine import Engine
from depthsight.model.finder import NO_ENCODER
from depthsight.model.folder import open_model
from depthsight.model.int8 import check_precision
from depthsight.model.model import Model
from depthsight.model.preprocessing import NetShape, WindowSettings
from depthsight.model.weights import ModelWeights
from depthsight.objects.finder import Finder


def load(
    model: str | Path = "fast",
    *,
    classes: int | None = None,
    device: str = "cpu",
    threads: int | None = None,
    precision: str | None = None,
    backbone: str | Path | None = None,
    tokens: int | None = None,
) -> Model:
    """Load a model.

    Args:
        model: a shipped model's name, or a model folder.
        classes: how many classes to tell apart (4, 13 or 40); by default, all that it has.
        device: "cpu" (OpenVINO) or "cuda" (PyTorch).
        threads: of the CPU; by default, one a core.
        precision: "float32" turns off int8 on the CPU and float16 on CUDA.
        backbone: a folder that holds the backbone's `model.safetensors`, in place of the hub.
        tokens: how many patches to cut a frame into, to trade accuracy against time.
    """
    if device != "cpu" and not device.startswith("cuda"):
        raise InputError(f'The device is {device!r}; give "cpu" or "cuda".')
    check_precision(precision)
    if threads is not None and threads < 1:
        raise InputError(f"Asked for {threads} threads; give 1 or more.")
    folder, card = open_model(model)
    class_set = card.class_set(classes)
    if tokens is not None:
        if not isinstance(card.preprocessing, NetShape) or not 16 <= tokens <= 4096:
            raise InputError(f"Asked for {tokens} tokens; give 16 to 4096, to fast or best.")
        card = replace(card, preprocessing=replace(card.preprocessing, tokens=tokens))
    if isinstance(card.preprocessing, WindowSettings):
        engine, encoder = _window_engine(folder, card, device, threads), NO_ENCODER
    else:
        weights = ModelWeights(folder, card, backbone)
        engine = _token_engine(weights, device, threads, precision)
        encoder = weights.encoder_identity()
    return Model(card, engine, class_set, Finder(encoder, threads, int8=precision is None), threads)


def _token_engine(
    weights: ModelWeights, device: str, threads: int | None, precision: str | None
) -> Engine:
    from depthsight.model.openvino.engine import OpenVinoEngine

    if device == "cpu":
        return OpenVinoEngine(weights, threads, int8=precision is None)
    with needs_extra("train", "CUDA"):
        from depthsight.model.torch.engine import load_engine
    return load_engine(weights, device, half=precision is None)


def _window_engine(folder: Path, card: Card, device: str, threads: int | None) -> Engine:
    from depthsight.papers.windows.engine import WindowEngine

    if device == "cpu":
        return WindowEngine(folder, card, threads=threads)
    with needs_extra("train", "CUDA"):
        from depthsight.papers.windows.network import torch_network
    return WindowEngine(folder, card, network=torch_network(folder, device))
