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
from queue import SimpleQueue
from typing import Any

import numpy as np

from depthsight.errors import ModelError
from depthsight.frame import Array
from depthsight.model.backbone import positions
from depthsight.model.cache import cache_folder, digest, drop_unused, keep, recall
from depthsight.model.int8 import INPUT_LEVELS, Int8Layer, quantise_layer
from depthsight.model.openvino.attention import Reaches, int8_attention
from depthsight.model.weights import for_grid
from depthsight.threads import at_once

Weights = Mapping[str, Array]

COMPILED_BY = (
    Path(__file__),
    *(Path(getfile(f)) for f in (quantise_layer, int8_attention, for_grid, positions)),
)
"""The source that decides a compiled graph's numbers; a change in it makes the cache stale."""

INT8_IS_NATIVE = platform.machine().lower() in ("x86_64", "amd64")
"""On Arm, OpenVINO mostly imitates int8 in floating point, which is slower than plain float."""

_first_run, _has_run = threading.Lock(), threading.Event()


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


def _alone_at_first() -> contextlib.AbstractContextManager[Any]:
    """OpenVINO's bindings fill their tables on first use, and deadlock if two threads do so."""
    return contextlib.nullcontext() if _has_run.is_set() else _first_run


class Network:
    """A compiled graph. Call it with its inputs in order, from any thread.

    Args:
        compile_for: gives OpenVINO's model that runs so many inputs at once. The threads of
            `core_each` share one, and all other threads take turns on one that uses every core.
    """

    def __init__(self, compile_for: Callable[[int], Any]) -> None:
        self._compile_for, self._lock = compile_for, threading.Lock()
        self._idle: dict[int, SimpleQueue[Any]] = {}
        with _alone_at_first():
            self._idle_requests()

    def __call__(self, *inputs: Array) -> tuple[Array, ...]:
        with _alone_at_first():
            idle = self._idle_requests()
            request = idle.get()
            try:
                outputs = request.infer(inputs, share_inputs=True).to_tuple()
            finally:
                idle.put(request)
            _has_run.set()
        return outputs

    def _idle_requests(self) -> SimpleQueue[Any]:
        count = at_once()
        with self._lock:
            if count not in self._idle:
                compiled = self._compile_for(count)
                self._idle[count] = SimpleQueue()
                for _ in range(count):
                    self._idle[count].put(compiled.create_infer_request())
            return self._idle[count]


def settings(threads: int | None, streams: int = 1) -> dict[str, Any]:
    """Float32 between the layers, also where a CPU would take bfloat16, which costs accuracy."""
    return {
        "PERFORMANCE_HINT": "LATENCY" if streams == 1 else "THROUGHPUT",
        "NUM_STREAMS": streams,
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
    return Network(
        lambda streams: _compile(graph, weights, shapes, settings(threads, streams), cache_key)
    )


def _compile(
    graph: Path,
    weights: Callable[[], Weights],
    shapes: Mapping[str, tuple[int, ...]],
    config: dict[str, Any],
    cache_key: str | None,
) -> Any:
    core = _core()
    blob = None
    if cache_key is not None:
        cpu = [
            core.get_property("CPU", p) for p in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        name = digest(cache_key, graph, dict(shapes), openvino().__version__, cpu, *COMPILED_BY)
        blob = cache_folder() / "compiled" / f"{name}.blob"
        if kept := recall(blob):
            with contextlib.suppress(RuntimeError):
                return core.import_model(io.BytesIO(kept), "CPU", config)
    try:
        model = core.read_model(graph)
        _bind(model, weights(), set(shapes))
        model.reshape({name: list(shape) for name, shape in shapes.items()})
        compiled = core.compile_model(model, "CPU", config)
    except (RuntimeError, KeyError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise ModelError(f"{graph}: cannot be run ({cause}); copy the model again.") from error
    if blob is not None:
        drop_unused(blob.parent.glob("*.blob"))
        keep(blob, compiled.export_model().getbuffer())
    return compiled


def _bind(model: Any, weights: Weights, inputs: set[str]) -> None:
    op = openvino().opset13
    parameters = {p.output(0).get_any_name(): p for p in model.get_parameters()}
    values: dict[str, Any] = {}
    for name, parameter in parameters.items():
        layer = name.removesuffix(".weight")
        if name.endswith(".weight") and f"{layer}.ranges" in weights:
            values |= _make_int8(layer, parameter, weights)
    for block in (name.removesuffix(".reaches") for name in weights if name.endswith(".reaches")):
        _make_attention_int8(block, parameters, weights)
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
    ranges, int8 = weights[f"{layer}.ranges"], _quantised(layer, weights)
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


def _make_attention_int8(block: str, parameters: Mapping[str, Any], weights: Weights) -> None:
    """Replace what lies between two layers that are int8 already."""
    op = openvino().opset13
    qkv, proj = (
        next(iter(parameters[f"{block}.{layer}.weight"].output(0).get_target_inputs())).get_node()
        for layer in ("qkv", "proj")
    )
    reaches = Reaches(*weights[f"{block}.reaches"])
    result = int8_attention(op, qkv.input_value(0), _quantised(f"{block}.qkv", weights), reaches)
    rounding = proj.input_value(0).get_node().input_value(0).get_node()
    rounding.input(0).replace_source_output(result.output(0))


def _quantised(layer: str, weights: Weights) -> Int8Layer:
    return quantise_layer(*(weights[f"{layer}.{part}"] for part in ("weight", "bias", "ranges")))
