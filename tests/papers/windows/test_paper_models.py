import json
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from functools import cache

import cv2
import numpy as np
import pytest
import rooms

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.errors import ModelError
from depthsight.evaluation.degrade import sensor_holes
from depthsight.evaluation.segmentation import evaluate
from depthsight.geometry.floor import Mount
from depthsight.geometry.points import resize_nearest
from depthsight.model.card import Card
from depthsight.model.folder import find_model, read_tensors, write_tensors
from depthsight.papers.windows.engine import WindowEngine
from depthsight.papers.windows.network import torch_network
from depthsight.papers.windows.training.recipes import WINDOW_RECIPES
from depthsight.viz.palette import palette
from depthsight.viz.paper_figure import paper_figure

SHIPPED = [name for name in WINDOW_RECIPES if name != "paper-published"]


@cache
def model(name):
    return ds.load(name, threads=1)


@pytest.fixture(scope="module")
def nyuv2(unpacked):
    return open_dataset(unpacked / "nyuv2", 4)


@pytest.fixture(scope="module")
def frame(nyuv2):
    return nyuv2.read(nyuv2.test[3]).frame


@pytest.fixture(scope="module")
def room():
    return rooms.render([rooms.Box((0, 2), (1, 0.6, 0.7))], pitch=30, walls=(2, 3))


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_was_trained_by_its_recipe(name):
    card, recipe = Card.read(find_model(name)), json.loads(json.dumps(asdict(WINDOW_RECIPES[name])))
    settings = json.loads(json.dumps(asdict(card.preprocessing)))
    assert settings == recipe.pop("settings") | {k: settings[k] for k in ("mean", "deviation")}
    assert card.recipe == recipe


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_labels_real_frames(name, nyuv2):
    result = evaluate(model(name), nyuv2, nyuv2.test[::14])
    assert result.sets[0].confusion.class_accuracy > 55


def test_a_frame_always_gets_the_same_labels(frame, room):
    first = model("paper-crf").segment(frame)
    model("paper-crf").segment(room.frame)
    np.testing.assert_array_equal(model("paper-crf").segment(frame).labels, first.labels)


@pytest.mark.parametrize("name", ["paper", "paper-multiscale"])
def test_pytorch_and_openvino_agree(name, room):
    folder = find_model(name)
    by_torch = WindowEngine(folder, Card.read(folder), network=torch_network(folder, "cpu"))
    found, expected = (s.predict([room.frame], Mount())[0] for s in (by_torch, model(name).engine))
    np.testing.assert_allclose(found.scores, expected.scores, atol=2e-3)


@pytest.mark.parametrize(("camera_height", "pitch"), [(1.4, 30), (0.8, 10), (0.4, 0)])
def test_a_noise_free_floor_under_a_level_camera_is_floor(camera_height, pitch):
    room = rooms.render([rooms.Box((0, 2), (1, 0.6, 0.7))], camera_height, pitch, size=(320, 240))
    scene = model("paper").segment(room.frame)
    assert np.mean(scene.labels[room.ids == rooms.FLOOR] == scene.class_names.index("floor")) > 0.85


def test_the_floor_and_the_windows_are_reported_in_the_frames_units(room):
    scene = model("paper").segment(room.frame)
    assert scene.floor.camera_height == pytest.approx(room.camera_height, abs=0.01)
    x, y, side = scene.windows.T
    depth = room.frame.depth[np.int32(y).clip(0, 479), np.int32(x).clip(0, 639)]
    assert np.median(side * depth) == pytest.approx(300 * 525 / 519, rel=0.01)


def larger(frame):
    size = 1280, 960
    camera = frame.camera.resized(frame.size, size)
    return ds.Frame(cv2.resize(frame.rgb, size), resize_nearest(frame.depth, size), camera)


def holed(frame):
    return replace(frame, depth=sensor_holes(frame.depth, np.random.default_rng(0), 0.25, np.inf))


@pytest.mark.parametrize("change", [larger, holed, lambda frame: replace(frame, camera=None)])
def test_labels_survive_another_size_holes_and_no_camera(frame, change):
    expected = model("paper").segment(frame).labels
    found = resize_nearest(model("paper").segment(change(frame)).labels, frame.size)
    assert np.mean(found == expected) > 0.85


def test_depth_that_is_all_holes_is_no_depth(frame):
    none, empty = (
        model("paper-crf").segment(replace(frame, depth=depth)) for depth in (None, 0 * frame.depth)
    )
    np.testing.assert_array_equal(none.labels, empty.labels)
    assert not empty.floor.seen and empty.height is None and len(np.unique(empty.labels)) > 1


@pytest.mark.parametrize("name", ["paper-crf", "paper-multiscale"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (200, 3)])
def test_any_shape_of_frame_is_labelled(name, shape):
    rng = np.random.default_rng(0)
    depth = rng.choice([0, 1e-6, 0.9, 1.0], shape)
    scene = model(name).segment(ds.Frame(rng.integers(256, size=(*shape, 3), dtype="u1"), depth))
    assert scene.labels.shape == shape and scene.labels.min() >= 1
    assert scene.confidence.min() >= 0.25 and scene.confidence.max() <= 1
    assert paper_figure(scene).shape[2] == 3


def test_smoothing_needs_no_pytorch():
    code = (
        "import sys; sys.modules.update(torch=None, sklearn=None); import depthsight as ds, numpy\n"
        "frame = ds.Frame(numpy.zeros((6, 8, 3), 'u1'), numpy.ones((6, 8)))\n"
        "print([ds.load(n).segment(frame).labels.shape for n in ('paper-sp', 'paper-crf')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[(6, 8), (6, 8)]\n"


def test_a_folder_without_its_crf_is_refused(tmp_path):
    folder = shutil.copytree(find_model("paper-crf"), tmp_path / "model")
    write_tensors(folder, read_tensors(find_model("paper")))
    with pytest.raises(ModelError, match="do not match"):
        ds.load(folder)


def test_the_figure_has_a_panel_for_truth_only_where_there_is_one(room):
    scene = model("paper").segment(room.frame)
    without, figure = paper_figure(scene), paper_figure(scene, np.full((480, 640), 4, np.uint8))
    assert figure.shape[1] / without.shape[1] == pytest.approx(5 / 4, abs=0.01)
    panels = [panel[50:350, 30:-30] for panel in np.array_split(figure, 5, axis=1)]
    assert (panels[3] == palette(scene.class_names)[4]).all()
    assert (panels[1].min(2) > 200).mean() > 0.01  # the circles are white


def test_without_a_floor_the_figure_shows_the_guessed_height_and_without_depth_none(room):
    for depth, shown in (room.frame.depth, True), (None, False):
        scene = model("paper").segment(ds.Frame(room.frame.rgb, depth))
        panel = np.array_split(paper_figure(scene), 4, axis=1)[2][50:350, 30:-30]
        assert scene.height is None and panel.any() == shown
