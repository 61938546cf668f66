import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rooms import Box, render

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.evaluation.metrics import Confusion
from depthsight.geometry.points import resize_nearest
from depthsight.model.backbone import SMALL
from depthsight.model.card import Card
from depthsight.model.folder import SHIPPED, find_model
from depthsight.model.torch.engine import load_engine
from depthsight.pipeline.settings import Settings


@pytest.fixture(scope="module")
def samples(unpacked):
    dataset = open_dataset(unpacked / "nyuv2")
    return [dataset.read(name) for name in dataset.test]


@pytest.fixture(scope="module")
def frame(samples):
    return samples[3].frame


def python(code, **environment):
    environment = {k: v for k, v in (os.environ | environment).items() if k != "CI"}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("name", "every", "least"), [("fast", 1, 74), ("best", 8, 78)])
def test_shipped_models_label_real_frames(samples, name, every, least):
    model, confusion = ds.load(name), Confusion(40)
    for sample in samples[::every]:
        confusion.add(sample.labels, model.segment(sample.frame).labels)
    assert confusion.pixel_accuracy > least


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda folder: folder.name)
def test_shipped_folders_are_small_and_of_format_1(folder):
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 8_000_000
    card = Card.read(folder)
    assert (card.name, card.format_version) == (folder.name, 1)
    assert "NYU" in card.licence


def test_the_same_frame_gets_the_same_labels_in_any_thread(fast, frame, samples):
    expected = fast.segment(frame).labels
    with ThreadPoolExecutor(3) as pool:
        scenes = list(pool.map(fast.segment, [frame, samples[0].frame] * 3))
    scenes.append(ds.load("fast", threads=1).segment(frame))
    assert all((scene.labels == expected).all() for scene in scenes[::2])


def test_results_do_not_depend_on_how_the_frames_were_shared_out(fast, samples):
    frames = [sample.frame for sample in samples[:8]]
    for frame, scene in zip(frames, fast.segment_many(frames), strict=True):
        alone = fast.segment(frame)
        assert np.array_equal(scene.labels, alone.labels)
        assert np.array_equal(scene.instances, alone.instances)
        assert scene.floor.camera_height == alone.floor.camera_height


def test_objects_are_found_ahead_only_for_a_caller_that_reads_them(fast, frame):
    assert not any("objects" in vars(scene) for scene in fast.segment_many([frame] * 4))
    ahead = [("objects" in vars(x), len(x.objects)) for x in fast.segment_many([frame] * 12)]
    assert [ahead[0][0], ahead[-1][0]] == [False, True]


def test_two_threads_may_make_a_process_s_first_call_together():
    script = (
        "import numpy as np, depthsight as ds;"
        "print(len([*ds.load().segment_many([ds.Frame(np.zeros((48, 64, 3), 'u1'))] * 4)]))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120).split() == [b"4"]


def test_balanced_is_best_with_fewer_tokens(tmp_path, monkeypatch):
    balanced, best = ds.load("balanced"), ds.load("best", tokens=192)
    assert (balanced.card.name, balanced.card.preprocessing) == (
        "balanced",
        best.card.preprocessing,
    )
    assert balanced.engine.weights.identity() == best.engine.weights.identity()
    assert Settings("balanced").identity() != Settings("best").identity()
    monkeypatch.chdir(tmp_path)
    shutil.copytree(fast_folder := find_model("fast"), "balanced")
    assert ds.load("./balanced").card == Card.read(fast_folder)


def test_a_scene_has_its_own_frame_unless_the_caller_gives_it_away(fast, frame):
    copied, given = fast.segment(frame), fast.segment(frame, copy=False)
    assert not np.shares_memory(copied.frame.depth, frame.depth)
    assert given.frame is frame and np.array_equal(given.labels, copied.labels)


def test_int8_float32_and_pytorch_agree(fast, samples):
    frames = [sample.frame for sample in samples[:5]]
    engine = load_engine(fast.engine.weights, "cpu", half=False)
    engine.batch = 2
    in_torch = ds.Model(fast.card, engine, fast.classes)
    int8, float32, torch = (
        np.array([scene.labels for scene in model.segment_many(frames)])
        for model in (fast, ds.load("fast", precision="float32"), in_torch)
    )
    assert np.mean(torch == float32) > 0.9995
    assert np.mean(int8 == float32) > 0.97


def test_half_precision_as_on_cuda_keeps_the_labels(fast, frame):
    labels = []
    for half in (True, False):
        engine = load_engine(fast.engine.weights, "cpu", half)
        model = ds.Model(fast.card, engine, fast.classes)
        labels.append(model.segment(frame).labels)
    assert np.mean(labels[0] == labels[1]) > 0.995


@pytest.mark.parametrize("size", [(1, 1), (37, 901), (320, 240), (1280, 720)])
def test_results_have_the_frames_size(fast, frame, size):
    rgb, depth = cv2.resize(frame.rgb, size), resize_nearest(frame.depth, size)
    scene = fast.segment(ds.Frame(rgb, depth, frame.camera.resized(frame.size, size)))
    assert scene.labels.shape == scene.confidence.shape == size[::-1]
    assert scene.labels.min() >= 1
    assert 0 < scene.confidence.min() <= scene.confidence.max() <= 1.0001


@pytest.mark.parametrize("count", [4, 13])
def test_coarser_classes_follow_the_fine_ones(fast, frame, count):
    scene = ds.load("fast", classes=count).segment(frame)
    table = np.array(fast.card.class_set(count).from_model)
    assert len(scene.class_names) == count + 1
    assert np.mean(scene.labels == table[fast.segment(frame).labels]) > 0.93


@pytest.mark.parametrize("missing", ["camera", "depth"])
def test_without_camera_or_depth_labels_come_and_measurements_do_not(fast, frame, missing):
    scene = fast.segment(replace(frame, **{missing: None}))
    assert (scene.floor.seen, scene.floor.camera_height, scene.height) == (False, None, None)
    assert np.mean(scene.labels == fast.segment(frame).labels) > 0.7


@pytest.mark.parametrize(("camera_height", "pitch"), [(0.4, 10), (1.5, 25)])
def test_heights_in_a_synthetic_room(fast, camera_height, pitch):
    room = render([Box((0.3, 2.5), (0.8, 0.6, 0.7))], camera_height, pitch, roll=4)
    scene = fast.segment(room.frame)
    assert scene.floor.seen
    assert np.abs(scene.height - room.height).max() < 0.03


def test_a_mount_gives_heights_over_a_table(fast):
    room = render([Box((0, 0), (2, 2, 0.75))], 1.5, 90)
    assert fast.segment(room.frame).height is None
    scene = fast.segment(room.frame, camera_height=1.5, up=(0, 0, -1))
    assert not scene.floor.seen
    assert np.abs(scene.height - 0.75).max() < 1e-4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "quick"}, "one of: balanced, best, fast"),
        ({"classes": 5}, "40 or 13 or 4"),
        ({"device": "tpu"}, "cuda"),
        ({"device": "cuda:99"}, "finds no device"),
        ({"threads": 0}, "1 or more"),
        ({"tokens": 1}, "16 to 4096"),
        ({"backbone": "nowhere"}, "holds no model.safetensors"),
    ],
)
def test_wrong_options_name_the_remedy(options, cause):
    with pytest.raises(ds.DepthsightError, match=cause):
        ds.load(**options)


@pytest.mark.parametrize("name", ["card.json", "tensors.safetensors", "encoder.onnx", "head.onnx"])
def test_a_cut_off_model_file_is_named(tmp_path, frame, name):
    folder = shutil.copytree(SHIPPED / "fast", tmp_path / "copy")
    (folder / name).write_bytes((folder / name).read_bytes()[:500])
    with pytest.raises(ds.ModelError, match=name):
        ds.load(folder).segment(frame)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    card = json.loads((SHIPPED / "fast" / "card.json").read_text())
    (tmp_path / "card.json").write_text(json.dumps(card | {"format_version": 2}))
    with pytest.raises(ds.ModelError, match="upgrade"):
        ds.load(tmp_path)


SEGMENT = """
import numpy as np, depthsight as ds
ds.load("fast").segment(ds.Frame(np.zeros((48, 64, 3), np.uint8))).objects
"""


@pytest.mark.parametrize("named_folder", [False, True])
def test_running_needs_no_network_no_pytorch_and_writes_only_the_cache(tmp_path, named_folder):
    weights = SMALL.locate()
    source = {"HF_HUB_CACHE": str(weights.parents[3])}
    if named_folder:
        source = {"DEPTHSIGHT_BACKBONE": str(weights.parent), "HF_HUB_CACHE": str(tmp_path / "x")}
    guard = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
"""
    check = "assert not {'torch', 'openvino_telemetry'} & set(sys.modules)"
    cache = str(tmp_path / "cache")
    result = python(guard + SEGMENT + check, HOME=str(tmp_path), DEPTHSIGHT_CACHE=cache, **source)
    assert result.returncode == 0, result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_labels_do_not_depend_on_the_threads_that_built_the_cache(unpacked, tmp_path):
    picture = min((unpacked / "nyuv2" / "rgb").iterdir())
    code = f"""
import zlib, depthsight as ds
print(zlib.crc32(ds.load("fast").segment(ds.read_frame({str(picture)!r})).labels))
"""
    one, two = (
        python(code, OPENBLAS_NUM_THREADS=n, DEPTHSIGHT_CACHE=str(tmp_path / n)) for n in "12"
    )
    assert int(one.stdout) == int(two.stdout)


def test_offline_without_the_backbone_says_what_to_do(tmp_path):
    empty = {"HF_HUB_CACHE": str(tmp_path), "DEPTHSIGHT_CACHE": str(tmp_path)}
    result = python(SEGMENT, HF_HUB_OFFLINE="1", **empty)
    assert "ModelError" in result.stderr
    assert "--backbone" in result.stderr.splitlines()[-1]
