from dataclasses import replace

import cv2
import numpy as np
import pytest
import rooms
import torch

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.model.card import Card
from depthsight.model.folder import read_tensors
from depthsight.papers.windows.network import WindowNet, _centre
from depthsight.papers.windows.training import network, published
from depthsight.papers.windows.training.network import new_network
from depthsight.papers.windows.training.published import train_paper
from depthsight.papers.windows.training.recipes import WINDOW_RECIPES
from depthsight.papers.windows.training.trainer import WindowTrainer
from depthsight.papers.windows.training.whitening import whitened

CLASSES = ("floor", "structure", "furniture", "prop")


def labelled_rooms(folder, classes=CLASSES):
    """Three small rooms to train on and one to test, near enough to need few windows."""
    for part in "rgb", "depth", "labels":
        (folder / part).mkdir(parents=True)
    for index in range(4):
        table = rooms.Box((0.1 * index, 1.2), (0.6, 0.4, 0.4))
        prop = rooms.Box((0.1 * index, 1.2), (0.2, 0.2, 0.2), 0.4, colour=(30, 60, 220))
        room = rooms.render([table, prop], 1.0, 30, size=(80, 60), walls=(1, 1.6))
        cv2.imwrite(folder / f"rgb/{index}.png", room.frame.rgb[..., ::-1])
        cv2.imwrite(folder / f"depth/{index}.png", np.uint16(1000 * room.frame.depth))
        cv2.imwrite(folder / f"labels/{index}.png", np.uint8(room.ids % len(classes) + 1))
    np.savetxt(folder / "intrinsics.txt", room.frame.camera.matrix)
    (folder / "classes.txt").write_text("\n".join(["void", *classes]))
    (folder / "train.txt").write_text("0\n1\n2\n")
    (folder / "test.txt").write_text("3\n")
    return folder


def shortened(recipe, steps=2, batch_size=2):
    return replace(recipe.lasting(steps), batch_size=batch_size)


@pytest.fixture
def short_recipes(monkeypatch):
    names = "paper", "paper-sp", "paper-crf", "paper-multiscale", "paper-published"
    recipes = {name: shortened(WINDOW_RECIPES[name]) for name in names}
    monkeypatch.setattr(published, "WINDOW_RECIPES", recipes)
    return recipes


def test_the_network_has_the_published_size():
    net = WindowNet()
    assert sum(parameter.numel() for parameter in net.parameters()) == 69_060
    assert net(torch.zeros(3, 1, 64, 64, 8)).shape == (3, 4, 16, 16)


@pytest.mark.parametrize("scale", [2, 4])
def test_the_scales_line_up(scale):
    position = (torch.arange(16) - 7.5).expand(1, 1, 16, 16)
    torch.testing.assert_close(_centre(position * scale, scale), position)


def test_the_published_recipe_is_the_published_one():
    recipe = WINDOW_RECIPES["paper-published"]
    weights = torch.cat([p.detach().ravel() for p in new_network(4, recipe).parameters()])
    assert 0.0099 < weights.abs().max() <= 0.01
    schedule = recipe.schedule
    assert (schedule.optimiser, schedule.learning_rate, schedule.momentum) == ("sgd", 0.001, 0.9)
    assert (schedule.decay, recipe.batch_size) == ("exponential", 128)
    assert recipe.settings.height == "clusters"


def test_whitening_evens_out_patches_and_leaves_a_plain_layer():
    generator = torch.Generator().manual_seed(0)
    pictures = torch.randn(2000, 1, 1, 1, generator=generator) * 3
    pictures = pictures + torch.randn(2000, 1, 9, 9, generator=generator)
    layer = torch.nn.Conv2d(1, 9, 3, bias=False)
    layer.weight.data = torch.eye(9).view(9, 1, 3, 3)
    with torch.no_grad():
        assert layer(pictures)[..., 3, 3].T.corrcoef().min() > 0.85
        with whitened([layer], [pictures]):
            during = layer(pictures)
        assert (during[..., 3, 3].T.corrcoef() - torch.eye(9)).abs().max() < 0.45
        assert list(layer.state_dict()) == ["weight"]
        torch.testing.assert_close(layer(pictures), during)


def test_a_network_learns_a_room_in_a_users_classes(tmp_path):
    dataset = open_dataset(labelled_rooms(tmp_path / "data", ("ground", "wall", "table")))
    WindowTrainer(dataset).train("mine", shortened(WINDOW_RECIPES["paper"], 60, 4), tmp_path / "m")
    sample = dataset.read("3")
    scene = ds.load(tmp_path / "m", threads=1).segment(sample.frame)
    assert scene.class_names == ("void", "ground", "wall", "table")
    assert np.mean(scene.labels == sample.labels) > 0.75


def test_one_command_makes_the_table_and_resumes(tmp_path, short_recipes, monkeypatch):
    data, out = labelled_rooms(tmp_path / "data"), tmp_path / "out"
    steps = []
    loss = network.weighted_loss
    monkeypatch.setattr(network, "weighted_loss", lambda *a: steps.append(1) or loss(*a))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(published, "WINDOW_RECIPES", {"paper": short_recipes["paper"]})
        patch.setattr(published, "score_model", lambda *_: 1 / 0)
        train_paper(data, "paper-table", out)
    returned = train_paper(data, "paper-table", out)

    assert len(steps) == 3 * 2  # paper's network serves paper-sp and paper-crf, and both runs
    assert {path.name for path in out.iterdir()} == {*short_recipes, "table.md"}
    text = (out / "table.md").read_text()
    assert text == returned
    assert "| published | 93.5 | 80.2 | 66.4 | 54.9 | 73.7 | 73.4 |" in text
    sample = open_dataset(data).read("3")
    right = ds.load(out / "paper-crf", threads=1).segment(sample.frame).labels == sample.labels
    scores = Card.read(out / "paper-crf").scores["test"]
    assert scores["pixel_accuracy"] == pytest.approx(100 * right.mean(), abs=1e-3)
    assert read_tensors(out / "paper-crf")["smoother.edge"].shape == (5, 4, 4)
    for recipe, folder in ("paper-table", out), ("paper", out / "paper"):
        with pytest.raises(InputError, match="already holds a model"):
            train_paper(data, recipe, folder)


def test_data_that_cannot_serve_is_refused(tmp_path, short_recipes):
    data = labelled_rooms(tmp_path / "data", ("ground", "wall"))
    with pytest.raises(InputError, match="floor, structure, furniture, prop"):
        train_paper(data, "paper-table", tmp_path / "out")
    for path in (data / "labels").iterdir():
        cv2.imwrite(path, np.zeros((60, 80), np.uint8))
    with pytest.raises(InputError, match="void"):
        train_paper(data, "paper", tmp_path / "out")
