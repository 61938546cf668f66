"""Saves a module as a graph without weights, which `model.openvino.runtime` runs."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from depthsight.files import whole_file


def save_graph(
    net: nn.Module,
    example: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    dynamic: Mapping[str, Sequence[int]] | None = None,
) -> None:
    """Trace `net` on the named `example` inputs; `dynamic` lists each input's free axes.

    Every parameter and buffer becomes an input that is named as in the state dict.
    """
    axes = {name: {i: f"{name}_{i}" for i in free} for name, free in (dynamic or {}).items()}
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net.eval(),
            tuple(example.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes=axes,
            export_params=False,
            do_constant_folding=False,
            opset_version=20,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for node in model.graph.node:
        node.ClearField("doc_string")
    with whole_file(path) as partial:
        onnx.save(model, partial)
