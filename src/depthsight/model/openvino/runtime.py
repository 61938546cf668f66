"""Runs a model's graph on OpenVINO.

A stored graph holds no weights: they are inputs, named as the tensors are. Loading turns them into
constants, and makes an int8 layer of each convolution `X` for which there is a tensor `X.ranges`.
"""

import contextlib
import io
import platform
import sys
import threading
from collections.abc import Callable, Mapping
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.errors import ModelError
from depthsight.frame import Array
from depthsight.model.backbone import positions
from depthsight.model.cache import cache_folder, digest, keep, recall
from depthsight.model.int8 import INPUT_LEVELS, quantise_layer
from depthsight.model.weights import for_grid

Weights = Mapping[str, Array]

COMPILED_BY = (Path(__file__), *(Path(getfile(f)) for f in (quantise_layer, for_grid, positions)))
"""The source that decides a compiled graph's numbers; a change in it makes the cache stale."""

INT8_IS_NATIVE = platform.machine().lower() in ("x86_64", "amd64")
"""On Arm, OpenVINO mostly imitates int8 in floating point, which is slower than plain float."""


@cache
def openvino() -> Any:
    """The `openvino` module, imported so that it cannot send usage statistics.

    Its model converter, which depthsight does not use, reports the import itself. OpenVINO carries
    on without the converter if that cannot be imported.
    """
    blocked = [
        name for name in ("openvino_telemetry", "openvino.tools.ovc") if name not in sys.modules
    ]
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        for name in blocked:
            del sys.modules[name]
    return openvino


@cache
def _core() -> Any:
    return openvino().Core()


class Network:
    """A compiled graph. Call it with its inputs in order, from any thread."""

    def __init__(self, compiled: Any) -> None:
        self.compiled = compiled
        self._request = compiled.create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, *inputs: Array) -> tuple[Array, ...]:
        with self._lock:
            return self._request.infer(inputs, share_inputs=True).to_tuple()


def settings(threads: int | None) -> dict[str, Any]:
    """Low latency, and float32 between the layers so that every CPU gives the same scores."""
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads or 0,
        "ENABLE_CPU_PINNING": False,
    }


def compile_graph(
    graph: Path,
    weights: Callable[[], Weights],
    shapes: Mapping[str, tuple[int, ...]],
    *,
    threads: int | None = None,
    cache_key: str | None = None,
) -> Network:
    """Compile an ONNX graph for inputs of `shapes` (-1 is any length).

    With a `cache_key`, which must change whenever the weights do, the compiled graph is kept on
    disk and `weights` is not called again.
    """
    core, config = _core(), settings(threads)
    blob = None
    if cache_key is not None:
        cpu = [
            core.get_property("CPU", p) for p in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        name = digest(cache_key, graph, dict(shapes), openvino().__version__, cpu, *COMPILED_BY)
        blob = cache_folder() / "compiled" / f"{name}.blob"
        if kept := recall(blob):
            with contextlib.suppress(RuntimeError):
                return Network(core.import_model(io.BytesIO(kept), "CPU", config))
    try:
        model = core.read_model(graph)
        _bind(model, weights(), set(shapes))
        model.reshape({name: list(shape) for name, shape in shapes.items()})
        compiled = core.compile_model(model, "CPU", config)
    except (RuntimeError, KeyError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise ModelError(f"{graph}: cannot be run ({cause}); copy the model again.") from error
    if blob is not None:
        keep(blob, compiled.export_model().getbuffer())
    return Network(compiled)


def _bind(model: Any, weights: Weights, inputs: set[str]) -> None:
    op = openvino().opset13
    parameters = {p.output(0).get_any_name(): p for p in model.get_parameters()}
    values: dict[str, Any] = {}
    for name, parameter in parameters.items():
        layer = name.removesuffix(".weight")
        if name.endswith(".weight") and f"{layer}.ranges" in weights:
            values |= _make_int8(layer, parameter, weights)
    for name, parameter in parameters.items():
        if name not in inputs:
            value = values[name] if name in values else op.constant(weights[name])
            for user in parameter.output(0).get_target_inputs():
                user.replace_source_output(value.output(0))
            model.remove_parameter(parameter)
    model.validate_nodes_and_infer_types()


def _make_int8(layer: str, parameter: Any, weights: Weights) -> dict[str, Any]:
    """Quantise the input of the convolution that uses `parameter`; return its weight and bias."""
    op = openvino().opset13
    ranges = weights[f"{layer}.ranges"]
    int8 = quantise_layer(weights[f"{layer}.weight"], weights[f"{layer}.bias"], ranges)
    top = np.float32(INPUT_LEVELS - 1)
    for user in parameter.output(0).get_target_inputs():
        node = user.get_node()
        if node.get_type_name() == "Convolution":
            low, step = ranges[:2, None, :, None, None]
            if (source := node.input_value(0).get_node()).get_type_name() == "Transpose":
                # Rounding before the channels move lets OpenVINO leave them where they are.
                node, (low, step) = source, ranges[:2]
            bounds = [op.constant(bound) for bound in (low, low + top * step, np.float32(0), top)]
            levels = op.fake_quantize(node.input_value(0), *bounds, INPUT_LEVELS)
            node.input(0).replace_source_output(levels.output(0))
    scale = op.constant(int8.scale[:, None, None, None])
    return {
        f"{layer}.weight": op.multiply(op.convert(op.constant(int8.weight), np.float32), scale),
        f"{layer}.bias": op.constant(int8.bias),
    }
