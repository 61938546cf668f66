"""Exports a model as self-contained float32 ONNX, for runtimes other than depthsight's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnxscript import ir, optimizer

from depthsight.errors import InputError, ModelError
from depthsight.files import PARTIAL, write_together
from depthsight.frame import MAX_PIXELS, Array, Size
from depthsight.model import finder, inputs
from depthsight.model.backbone import PATCH
from depthsight.model.card import CARD
from depthsight.model.folder import TENSORS, open_model, read_tensors
from depthsight.model.int8 import check_precision, quantise_layer
from depthsight.model.weights import ENCODER_GRAPH, HEAD_GRAPH, ModelWeights, for_grid

FORMAT_VERSION = 1
NETWORK_GRAPH = "network.onnx"
_GRAPHS = (ENCODER_GRAPH, HEAD_GRAPH, NETWORK_GRAPH, finder.FINDER_GRAPH)

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class _Graph:
    """A stored graph, its weights, and the shapes to fix on its inputs."""

    path: Path
    weights: Mapping[str, Array]
    shapes: Mapping[str, Shape] = field(default_factory=dict)


def export_model(
    model: str | Path,
    out: str | Path,
    *,
    size: Size = (640, 480),
    precision: str | None = None,
    backbone: str | Path | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a model's graphs, with their weights inside, and its card. Returns the files.

    Args:
        size: width and height of the frames; their proportions fix a token model's shapes.
        precision: as in `load`. The numbers are float32 either way, but by default the weights are
            rounded as the int8 model's are, so that the labels are its labels.
        backbone: a folder that holds the backbone's `model.safetensors`, in place of the hub.
        overwrite: write into a folder that is not empty.
    """
    (folder, card), out = open_model(model), Path(out)
    _check_target(out, overwrite)
    check_precision(precision)
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise InputError(f"The size is {size[0]}x{size[1]}; give the frames', such as 640x480.")
    if card.kind == "tokens":
        weights = ModelWeights(folder, card, backbone)
        graphs, notes = _token_graphs(weights, size, precision is None)
        encoder, tokens = (
            weights.encoder_identity(),
            np.zeros(graphs[HEAD_GRAPH].shapes["tokens"][1:]),
        )
    else:
        (graphs, notes), encoder, tokens = _single_graph(folder), finder.NO_ENCODER, None
    if card.kind != "objects":
        graphs[finder.FINDER_GRAPH] = _finder_graph(encoder, tokens, size)
        notes["judge"] = {name: value.tolist() for name, value in finder.judge_weights().items()}
    filled = {name: _filled(graph) for name, graph in graphs.items()}
    described = {name: _interface(graph) for name, graph in filled.items()}
    export = {"format_version": FORMAT_VERSION, "graphs": described}
    text = json.dumps(card.as_json() | {"export": export | notes}, indent=1, ensure_ascii=False)
    contents = {out / name: graph.SerializeToString() for name, graph in filled.items()}
    contents[out / CARD] = f"{text}\n".encode()
    for path in filter(Path.is_file, out.glob(f"{PARTIAL}*")):  # of an export that was killed
        path.unlink()
    write_together(contents, [out / name for name in _GRAPHS if name not in filled])
    return list(contents)


def _check_target(out: Path, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; give a folder for the export.")
    if (out / TENSORS).exists():
        raise InputError(f"{out}: holds a trained model, which would be lost; give another folder.")
    if not overwrite and not all(path.name.startswith(PARTIAL) for path in out.glob("*")):
        raise InputError(f"{out}: is not empty; give another folder, or --overwrite.")


def _token_graphs(
    weights: ModelWeights, size: Size, int8: bool
) -> tuple[dict[str, _Graph], dict[str, Any]]:
    columns, rows = grid = inputs.choose_grid(size, weights.shape.tokens)
    picture = {"picture": (1, rows * PATCH, columns * PATCH, 3)}
    token_width = weights.backbone.width * len(weights.shape.taps)
    joined = {
        "tokens": (1, rows, columns, token_width),
        "cues": (1, len(inputs.CUES), *inputs.cue_size(grid)[::-1]),
    }
    encoder = for_grid(_rounded(weights.encoder(int8=int8)), grid)
    graphs = {
        ENCODER_GRAPH: _Graph(weights.folder / ENCODER_GRAPH, encoder, picture),
        HEAD_GRAPH: _Graph(weights.folder / HEAD_GRAPH, weights.head(), joined),
    }
    return graphs, {"frame_size": size, "cues": inputs.CUES, "int8_weights": int8}


def _finder_graph(encoder: str, tokens: Array | None, size: Size) -> _Graph:
    shapes = {
        "tokens": finder.finder_tokens(tokens, encoder).shape,
        "cues": (1, inputs.DEPTH_CUES, *inputs.cue_size(finder.finder_grid(size))[::-1]),
    }
    return _Graph(finder.FOLDER / finder.FINDER_GRAPH, finder.finder_weights(encoder), shapes)


def _rounded(weights: dict[str, Array]) -> dict[str, Array]:
    """Replace each layer that has ranges by its int8 layer, without the rounding of its inputs."""
    for name in [name for name in weights if name.endswith(".ranges")]:
        weight, bias = (name.removesuffix("ranges") + part for part in ("weight", "bias"))
        low, step, _ = weights[name]
        layer = quantise_layer(weights[weight], weights[bias], weights[name])
        matrix = layer.weight[:, :, 0, 0] * layer.scale[:, None] / step
        weights[weight], weights[bias] = matrix[:, :, None, None], layer.bias - matrix @ low
    return weights


def _single_graph(folder: Path) -> tuple[dict[str, _Graph], dict[str, Any]]:
    """The one network, and as notes the small float tensors that are applied after it."""
    paths, tensors = list(folder.glob("*.onnx")), read_tensors(folder)
    if len(paths) != 1:
        raise ModelError(f"{folder}: holds {len(paths)} graphs, not one; copy the model again.")
    inside = {value.name for value in _read(paths[0]).graph.input}
    rest = {k: v.tolist() for k, v in tensors.items() if k not in inside and v.dtype.kind == "f"}
    return {NETWORK_GRAPH: _Graph(paths[0], tensors)}, {"constants": rest}


def _read(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path)
    except DecodeError as error:
        raise ModelError(f"{path}: damaged ({error}); copy the model again.") from error


def _filled(source: _Graph) -> onnx.ModelProto:
    """The graph with its weights as initialisers, and its shape arithmetic done.

    TensorRT wants constants for weights, axes and shapes. Folding comes before the
    weights, so that those of a large backbone are not copied for it.
    """
    model = _read(source.path)
    for value in model.graph.input:
        if value.name in source.weights:
            _set_shape(value, source.weights[value.name].shape)
        elif value.name in source.shapes:
            _set_shape(value, source.shapes[value.name])
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
    folded = ir.from_proto(model)
    optimizer.optimize_ir(folded, should_fold=lambda n: n.op_type == "ConstantOfShape" or None)
    model = onnx.shape_inference.infer_shapes(ir.to_proto(folded))
    free = [value for value in model.graph.input if value.name not in source.weights]
    if len(free) != max(1, len(source.shapes)):
        raise ModelError(f"{source.path}: its tensors are incomplete; copy the model again.")
    used = {name for node in model.graph.node for name in node.input}
    for value in model.graph.input:
        if value.name in source.weights and value.name in used:
            model.graph.initializer.append(
                numpy_helper.from_array(source.weights[value.name], value.name)
            )
    del model.graph.input[:]
    model.graph.input.extend(free)
    return model


def _set_shape(value: onnx.ValueInfoProto, shape: Shape) -> None:
    value.type.CopyFrom(helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shape))


def _interface(model: onnx.ModelProto) -> dict[str, Any]:
    """The type and shape of each input and output; null is a length that may vary."""

    def describe(value: onnx.ValueInfoProto) -> dict[str, Any]:
        tensor = value.type.tensor_type
        return {
            "type": helper.tensor_dtype_to_np_dtype(tensor.elem_type).name,
            "shape": [dim.dim_value or None for dim in tensor.shape.dim],
        }

    return {
        "inputs": {value.name: describe(value) for value in model.graph.input},
        "outputs": {value.name: describe(value) for value in model.graph.output},
    }
