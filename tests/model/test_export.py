import json
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.evaluation.degrade import sensor_holes
from depthsight.geometry.floor import Mount
from depthsight.model.export import _rounded, export_model
from depthsight.model.finder import OUTPUTS
from depthsight.model.folder import find_model, read_tensors, write_tensors
from depthsight.model.int8 import quantise_layer
from depthsight.objects.finder import network_inputs, on_seeds
from depthsight.objects.masks import Proposals
from depthsight.objects.roles import roles_of
from depthsight.objects.things import find_things
from depthsight.papers.windows.engine import WindowEngine
from depthsight.scene import id_map

EXAMPLE = Path(__file__).parents[2] / "examples" / "onnx_runtime.py"
ExportedModel = runpy.run_path(str(EXAMPLE))["ExportedModel"]
IN_TENSORRT = {  # look a new operator up in onnx-tensorrt's docs/operators.md before adding it
    *("Add", "Cast", "Concat", "Conv", "DepthToSpace", "Div", "Expand", "Gelu", "MatMul", "Mul"),
    *("LayerNormalization", "Relu", "Reshape", "Resize", "Slice", "Softmax", "Split", "Squeeze"),
    *("Sub", "Transpose", "Unsqueeze", "Abs", "Clip", "CumSum", "Log", "Neg", "ReduceSum"),
    *("AveragePool", "Pad", "ReduceMean", "Sigmoid", "Softplus", "Tanh"),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    export_model("fast", folder)
    return folder


@pytest.fixture(scope="module")
def frames(unpacked):
    dataset = open_dataset(unpacked / "nyuv2")
    return [dataset.read(name).frame for name in dataset.train[::10]]


def agreement(example, model, frame):
    labels = example.segment(frame.rgb, frame.depth, frame.camera)
    return np.mean(labels == model.segment(frame).labels)


def test_the_example_gets_the_default_models_labels(exported, fast, frames):
    example = ExportedModel(exported)
    # The int8 model also rounds each layer's inputs. That costs about 1%, more in some frames.
    assert np.mean([agreement(example, fast, frame) for frame in frames]) > 0.975


def test_rounded_weights_are_the_int8_layer_on_its_own_levels():
    rng = np.random.default_rng(0)
    weight, bias = rng.normal(size=(5, 8, 1, 1)), rng.normal(size=5)
    ranges, levels = rng.uniform(0.01, 0.1, (3, 8)), rng.integers(0, 256, 8)
    int8 = quantise_layer(weight, bias, ranges)
    rounded = _rounded({"a.weight": weight, "a.bias": bias, "a.ranges": ranges})
    y = rounded["a.weight"][:, :, 0, 0] @ (ranges[0] + levels * ranges[1]) + rounded["a.bias"]
    assert y == pytest.approx(int8.weight[:, :, 0, 0] @ levels * int8.scale + int8.bias)


def test_unrounded_it_gets_the_float32_models_labels_for_any_input(tmp_path, frames):
    rgb, depth = (x[60:420].repeat(2, 0).repeat(2, 1) for x in (frames[0].rgb, frames[0].depth))
    camera = replace(frames[0].camera, cy=frames[0].camera.cy - 60).resized((640, 360), (1280, 720))
    holes = sensor_holes(depth, np.random.default_rng(0), 0.3)
    export_model("fast", tmp_path, size=(1280, 720), precision="float32")
    example, exact = ExportedModel(tmp_path), ds.load("fast", precision="float32")
    for measured in (depth, holes, depth * 0, None):
        assert agreement(example, exact, ds.Frame(rgb, measured, camera)) > 0.998


def test_the_example_imports_no_model(exported, fast, unpacked, frames, tmp_path):
    blocked = ["depthsight.model.loading", "depthsight.models", "openvino", "torch"]
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({blocked})); "
        f"runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')"
    )
    root, name = unpacked / "nyuv2", f"{frames[0].name}.png"
    files = root / "rgb" / name, root / "depth" / name, root / "intrinsics.txt", tmp_path / name
    subprocess.run([sys.executable, "-c", code, exported, *files], check=True)
    labels = cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED)
    assert np.mean(labels == fast.segment(frames[0]).labels) > 0.95


def test_the_graphs_are_whole_static_and_within_tensorrts_limits(exported):
    graphs = json.loads((exported / "card.json").read_bytes())["export"]["graphs"]
    assert {path.name for path in exported.iterdir()} == {"card.json", *graphs}
    assert [list(g["inputs"]) for g in graphs.values()] == [["picture"], *[["tokens", "cues"]] * 2]
    for name, interface in graphs.items():
        assert all(all(v["shape"]) for side in interface.values() for v in side.values())
        onnx.checker.check_model(exported / name, full_check=True)
        model = onnx.load(exported / name)
        assert [(o.domain, o.version <= 20) for o in model.opset_import] == [("", True)]
        constants = {tensor.name for tensor in model.graph.initializer}
        assert {node.op_type for node in model.graph.node} <= IN_TENSORRT
        for node in model.graph.node:
            if node.op_type in ("Conv", "CumSum", "Reshape", "Resize", "Squeeze", "Unsqueeze"):
                assert set(node.input[1:]) - {""} <= constants


@pytest.mark.parametrize("name", ["paper-crf", "paper-multiscale"])
def test_a_paper_network_gives_the_same_labels(tmp_path, frames, name):
    graph, _, card = export_model(name, tmp_path)
    session, model = onnxruntime.InferenceSession(graph), ds.load(name)
    engine = WindowEngine(
        find_model(name), model.card, network=lambda x: session.run(None, {"windows": x})[0]
    )
    labels = model.scene(frames[0], engine.predict(frames[:1], Mount())[0]).labels
    assert np.mean(labels == model.segment(frames[0]).labels) > 0.999
    constants = json.loads(card.read_bytes())["export"]["constants"]
    assert constants["class_bias"] == pytest.approx(engine.bias)


@pytest.mark.parametrize("name", ["fast", "paper"])
def test_the_exported_finder_finds_the_same_objects(name, exported, tmp_path, frames):
    folder = exported if name == "fast" else export_model(name, tmp_path)[0].parent
    model = ds.load(name)
    scene = replace(model.segment(frames[0]), finder=replace(model.finder, int8=False))
    tokens, cues = network_inputs(scene, scene.finder.encoder)
    session = onnxruntime.InferenceSession(folder / "finder.onnx")
    maps = session.run(list(OUTPUTS), {"tokens": tokens, "cues": cues})
    proposals = Proposals.of(maps, cues)
    judge = json.loads((folder / "card.json").read_bytes())["export"]["judge"]
    judge = {key: np.array(value) for key, value in judge.items()}
    chances, roles = on_seeds(scene, proposals), roles_of(scene.class_names)
    things = find_things(proposals, chances, roles, judge, scene.frame.rgb)
    assert len(things) == len(scene.objects) > 1
    assert np.mean(id_map(things, scene.labels.shape) == scene.instances) > 0.999


def test_nothing_is_overwritten_unasked(tmp_path):
    for name in ("notes.txt", "head.onnx"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(ds.InputError, match="not empty"):
        export_model("paper", tmp_path)
    assert (tmp_path / "head.onnx").read_text() == "mine"
    export_model("paper", tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {
        "notes.txt",
        "network.onnx",
        "finder.onnx",
        "card.json",
    }


def test_an_export_that_is_cut_short_loses_nothing_and_blocks_nothing(tmp_path, full_disk):
    (tmp_path / ".partial-0.onnx").write_text("of a killed export")
    before = {path: path.read_bytes() for path in export_model("paper", tmp_path)}
    with pytest.raises(OSError, match=r"network\.onnx"), full_disk(100_000):
        export_model("paper-cw", tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_model_folder_is_never_a_target_and_a_damaged_one_is_named(tmp_path):
    model = shutil.copytree(find_model("paper"), tmp_path / "model")
    with pytest.raises(ds.InputError, match="trained model"):
        export_model(model, model, overwrite=True)
    write_tensors(model, {k: v for k, v in read_tensors(model).items() if "weight" not in k})
    with pytest.raises(ds.ModelError, match="incomplete"):
        export_model(model, tmp_path / "out")
    (model / "network.onnx").write_bytes(b"not a graph")
    with pytest.raises(ds.ModelError, match="damaged"):
        export_model(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_export_needs_no_pytorch(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from depthsight.cli.main import main; main()"
    command = [sys.executable, "-c", code, "export", "--model", "paper", "--out", tmp_path]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == str(
        tmp_path / "card.json"
    )
