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
from depthsight.models.card import find_model, read_tensors, write_tensors
from depthsight.models.export import export_model
from depthsight.windows.segmenter import WindowSegmenter

EXAMPLE = Path(__file__).parents[2] / "examples" / "onnx_runtime.py"
ExportedModel = runpy.run_path(str(EXAMPLE))["ExportedModel"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    export_model("fast", folder)
    return folder


@pytest.fixture(scope="module")
def exact():
    return ds.load("fast", precision="float32")


@pytest.fixture(scope="module")
def frames(unpacked):
    dataset = open_dataset(unpacked / "nyuv2")
    return [dataset.read(name).frame for name in dataset.train[::10]]


def agreement(example, model, frame):
    labels = example.segment(frame.rgb, frame.depth, frame.camera)
    return np.mean(labels == model.segment(frame).labels)


def test_the_example_gets_the_same_labels(exported, exact, frames):
    holes = replace(frames[0], depth=sensor_holes(frames[0].depth, np.random.default_rng(0), 0.3))
    example = ExportedModel(exported)
    for frame in (*frames, holes, ds.Frame(frames[1].rgb)):
        assert agreement(example, exact, frame) > 0.99


def test_an_export_for_wide_frames(tmp_path, exact, frames, cli):
    frame = frames[0]
    rgb, depth = (x[60:420].repeat(2, 0).repeat(2, 1) for x in (frame.rgb, frame.depth))
    camera = replace(frame.camera, cy=frame.camera.cy - 60).resized((640, 360), (1280, 720))
    assert cli("export", "--out", tmp_path, "--size", "1280x720").returncode == 0
    assert agreement(ExportedModel(tmp_path), exact, ds.Frame(rgb, depth, camera)) > 0.99


def test_the_example_imports_no_model(exported, exact, unpacked, frames, tmp_path):
    blocked = ["depthsight.model", "depthsight.models", "openvino", "torch"]
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({blocked})); "
        f"runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')"
    )
    root, name = unpacked / "nyuv2", f"{frames[0].name}.png"
    files = root / "rgb" / name, root / "depth" / name, root / "intrinsics.txt", tmp_path / name
    subprocess.run([sys.executable, "-c", code, exported, *files], check=True)
    labels = cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED)
    assert np.mean(labels == exact.segment(frames[0]).labels) > 0.99


def test_the_graphs_are_whole_static_and_within_tensorrts_limits(exported):
    graphs = json.loads((exported / "card.json").read_bytes())["export"]["graphs"]
    assert {path.name for path in exported.iterdir()} == {"card.json", *graphs}
    assert [list(g["inputs"]) for g in graphs.values()] == [["picture"], ["tokens", "cues"]]
    for name, interface in graphs.items():
        assert all(all(v["shape"]) for side in interface.values() for v in side.values())
        onnx.checker.check_model(exported / name, full_check=True)
        model = onnx.shape_inference.infer_shapes(onnx.load(exported / name))
        assert [(o.domain, o.version <= 20) for o in model.opset_import] == [("", True)]
        constants = {tensor.name for tensor in model.graph.initializer}
        types = {v.name: v.type.tensor_type.elem_type for v in model.graph.value_info}
        for node in model.graph.node:
            assert node.op_type not in ("Shape", "If", "Loop", "NonZero")
            if node.op_type in ("Conv", "TopK", "CumSum", "Reshape") or "Reduce" in node.op_type:
                assert set(node.input[1:]) <= constants
            assert all(a.i == 1 for a in node.attribute if a.name == "sorted")
            assert node.op_type != "CumSum" or types[node.output[0]] == onnx.TensorProto.FLOAT


@pytest.mark.parametrize("name", ["paper-crf", "paper-multiscale"])
def test_a_paper_network_gives_the_same_labels(tmp_path, frames, name):
    graph, card = export_model(name, tmp_path)
    session, model = onnxruntime.InferenceSession(graph), ds.load(name)
    segmenter = WindowSegmenter(
        find_model(name), model.card, network=lambda x: session.run(None, {"windows": x})[0]
    )
    labels = model.scene(frames[0], segmenter.predict(frames[0], Mount())).labels
    assert np.mean(labels == model.segment(frames[0]).labels) > 0.999
    constants = json.loads(card.read_bytes())["export"]["constants"]
    assert constants["class_bias"] == pytest.approx(segmenter.bias)


def test_nothing_is_overwritten_unasked(tmp_path):
    for name in ("notes.txt", "head.onnx"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(ds.InputError, match="not empty"):
        export_model("paper", tmp_path)
    assert (tmp_path / "head.onnx").read_text() == "mine"
    export_model("paper", tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "network.onnx", "card.json"}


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
