import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn import functional
from turntable import OBJECTS, plain_set, uw_set
from typer.testing import CliRunner

import depthsight as ds
from depthsight.cli.main import app
from depthsight.model.export import export_model
from depthsight.model.folder import read_tensors
from depthsight.objects.classifier import ObjectClassifier
from depthsight.papers.object_net.network import CrossChannelNorm, ObjectNet, preferred_inputs
from depthsight.papers.object_net.probes import filter_norms
from depthsight.papers.object_net.protocols import Protocol
from depthsight.papers.object_net.scores import score, unseen_examples
from depthsight.papers.object_net.training import (
    ObjectData,
    ObjectRecipe,
    fit_objects,
    score_network,
    train_objects,
)
from depthsight.papers.object_net.views import list_views
from depthsight.training import loop

SMALL = ObjectRecipe(epochs=20, batch=10, hidden=128, learning_rate=1e-3)


@pytest.fixture(scope="module")
def uw(tmp_path_factory):
    return uw_set(tmp_path_factory.mktemp("uw"))


@pytest.fixture(scope="module")
def trained(uw, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    train_objects(uw, out, SMALL)
    return ObjectClassifier(out, threads=1)


def test_the_network_has_the_published_size():
    assert sum(p.numel() for p in ObjectNet(300).parameters()) == 13_378_652


def test_pooling_and_normalisation_are_the_published_ones():
    maps = 30 * torch.rand(2, 64, 32, 32, generator=torch.Generator().manual_seed(0))
    expected = functional.local_response_norm(maps, 7, alpha=0.001 * 7, beta=0.75, k=1)
    torch.testing.assert_close(CrossChannelNorm()(maps), expected)
    padded = functional.max_pool2d(functional.pad(maps, (1, 1, 1, 1)), 3, 2)
    torch.testing.assert_close(ObjectNet(2, hidden=4).pool(maps), padded)


def test_depth_tells_apart_what_colour_cannot(uw, trained):
    assert trained.card.scores["test"]["top1"] == 100
    data = ObjectData.load(list_views(uw), Protocol("leave-sequence-out"))
    net, _ = fit_objects(data, replace(SMALL, inputs="rgb"))
    scores = score_network(net, data.test, data.names)["classes"]
    assert scores["ball_1"] == scores["ball_2"] == 100
    assert scores["soda_can_1"] + scores["soda_can_2"] < 170


def test_the_best_epoch_is_kept(uw):
    data = ObjectData.load(list_views(uw), Protocol("leave-sequence-out"))
    misnamed = replace(data.validation, labels=data.validation.labels ^ 1)  # ends wholly wrong
    net, history = fit_objects(replace(data, validation=misnamed), SMALL)
    assert len(history) == SMALL.epochs
    best = max(row["score"] for row in history)
    assert score_network(net, misnamed, data.names)["top1"] == best > history[-1]["score"]


def test_openvino_and_the_export_give_what_pytorch_does(uw, trained, tmp_path):
    _, examples = unseen_examples(trained, uw)
    views = examples.pixels.astype(np.float32)
    logits = ObjectNet.read(trained.folder)(torch.from_numpy(views)).detach()
    assert trained.probabilities(examples.pixels) == pytest.approx(
        logits.softmax(1).numpy(), abs=1e-4
    )
    graph, _ = export_model(trained.folder, tmp_path)
    (exported,) = onnxruntime.InferenceSession(graph).run(["logits"], {"views": views})
    assert exported == pytest.approx(logits.numpy(), abs=1e-3)


def test_classify_names_a_crop(uw, trained):
    stem = uw / "soda_can/soda_can_2/soda_can_2_2_6"
    frame = ds.read_frame(f"{stem}_crop.png", f"{stem}_depthcrop.png", depth_unit="mm")
    assert trained.classify(frame)[0][0] == "soda_can_2"
    with pytest.raises(ds.InputError, match="no depth"):
        trained.classify(ds.Frame(frame.rgb))


def test_training_views_are_never_scored(uw, trained, tmp_path):
    for protocol in ("every-fifth", "all"):
        with pytest.raises(ds.InputError, match="was trained on"):
            unseen_examples(trained, uw, protocol)
    assert len(unseen_examples(trained, plain_set(tmp_path, seed=1), "all")[1].labels) == 48


def test_scores_count_the_first_and_the_first_five():
    chances = np.tile(np.arange(7.0, 0, -1), (4, 1))
    scores = score(chances, np.array([0, 0, 4, 5]), "abcdefg")
    assert scores == {"views": 4, "top1": 50, "top5": 75, "classes": {"a": 100, "e": 0, "f": 0}}


def test_a_killed_run_ends_with_the_same_weights(uw, tmp_path, monkeypatch):
    recipe = replace(SMALL, epochs=2)
    train_objects(uw, tmp_path / "whole", recipe)
    with pytest.raises(ds.InputError, match="already holds a model"):
        train_objects(uw, tmp_path / "whole", recipe)
    save = loop.save_checkpoint

    def save_then_die(path, run, groups, notes):
        save(path, run, groups, notes)
        if notes["step"] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(loop, "save_checkpoint", save_then_die)
    with pytest.raises(KeyboardInterrupt):
        train_objects(uw, tmp_path / "resumed", recipe)
    train_objects(uw, tmp_path / "resumed", recipe)
    np.testing.assert_equal(*(read_tensors(tmp_path / name) for name in ("whole", "resumed")))


def test_each_class_prefers_an_input_that_it_wins(trained):
    net = ObjectNet.read(trained.folder)
    preferred = preferred_inputs(net, [0, 1, 2, 3], steps=15)
    assert trained.probabilities(preferred).argmax(1).tolist() == [0, 1, 2, 3]


def test_filter_norms_are_per_channel():
    filters = np.ones((64, 4, 5, 5)) * np.array([1, 0, 0, -2])[:, None, None]
    norms = {name: set(values) for name, values in filter_norms(filters).items()}
    assert norms == {"red": {5}, "green": {0}, "blue": {0}, "depth": {10}}


def test_evaluate_needs_no_pytorch(uw, trained):
    code = "import sys; sys.modules['torch'] = None; from depthsight.cli.main import main; main()"
    command = [sys.executable, "-c", code, "objects", "evaluate", uw, "--model", trained.folder]
    report = json.loads(subprocess.check_output([*command, "--json"]))
    assert (
        report == {"protocol": "leave-sequence-out", "inputs": "rgbd"} | trained.card.scores["test"]
    )
    assert set(report["classes"]) == set(OBJECTS)


def test_the_commands_train_on_categories_and_draw_the_probes(uw, tmp_path):
    def cli(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    trials, model = tmp_path / "ids.txt", tmp_path / "model"
    trials.write_text("****** trial 1 ******\napple_3\nball_2\nsoda_can_1\n")
    options = "--protocol", "category", "--trials", trials, "--inputs", "rgb", "--steps", 2
    done = cli("objects", "train", uw, "--out", model, *options, "--json")
    assert set(json.loads(done.stdout)["classes"]) == {"ball", "soda_can"}, done.stderr
    done = cli("objects", "inspect", uw, "--model", model, "--out", tmp_path, "--count", 2)
    assert done.exit_code == 0, done.stderr
    for name in ("top_five", "filters", "filter_norms", "preferred_inputs"):
        assert cv2.imread(str(tmp_path / f"{name}.png")).std() > 10
