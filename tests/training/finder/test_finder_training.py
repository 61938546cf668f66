from dataclasses import replace

import numpy as np
import pytest
import torch

from depthsight.datasets.open import open_dataset
from depthsight.frame import Camera
from depthsight.model.finder import FINDER_GRAPH, FOLDER
from depthsight.model.folder import read_tensors
from depthsight.objects.roles import Kind
from depthsight.training.finder import batches, examples, trainer
from depthsight.training.finder.arranging import Pile
from depthsight.training.finder.layouts import random_layout
from depthsight.training.muon import Muon
from depthsight.training.rendering.rays import cast
from depthsight.training.rendering.textures import Textures


@pytest.fixture(scope="module")
def textures():
    rng = np.random.default_rng(0)
    return Textures.draw([rng.integers(256, size=(60, 80, 3), dtype=np.uint8)], 4, rng)


@pytest.mark.parametrize("way", ["scatter", "rows", "heap"])
def test_things_stay_on_their_surface_and_under_its_roof(textures, way):
    for seed in range(5):
        pile = Pile((0.4, 0.25), textures, np.random.default_rng(seed), roof=0.4)
        getattr(pile, way)(*{"scatter": (8, 0.2), "rows": (), "heap": (8,)}[way])
        corners = np.vstack([item.corners() for item in pile.items])
        assert corners[:, 2].min() == pytest.approx(0, abs=1e-6)
        assert (np.abs(corners).max(0) < (0.41, 0.26, 0.401)).all()


def test_the_camera_of_a_layout_nearly_always_sees_several_things(textures):
    rng, seen = np.random.default_rng(1), []
    for _ in range(30):
        items, pose = random_layout(textures, rng)
        owners = np.array([i for i, item in enumerate(items) for _ in item.parts])
        solids = [part for item in items for part in item.parts]
        hit = cast(solids, Camera.usual((64, 48)), pose, (64, 48)).solid
        seen.append(sum(items[i].kind != Kind.STRUCTURE for i in np.unique(owners[hit[hit >= 0]])))
    assert np.mean(np.array(seen) >= 2) > 0.85


def test_muon_moves_every_direction_of_a_matrix_alike():
    weight = torch.nn.Parameter(torch.zeros(16, 8, 2, 2))
    gradient = torch.eye(16, 32) * torch.logspace(0, -1.5, 16)[:, None]
    weight.grad = gradient.view(weight.shape)
    Muon([{"params": [weight], "lr": 1.0}], 0.9).step()
    steps = -weight.detach().flatten(1).diagonal()
    assert steps.min() > 0.5 * steps.max() > 0


def test_another_encoders_projection_gives_the_same_context(monkeypatch):
    torch.manual_seed(0)
    tokens, layer = torch.randn(40, 12, 10, 10) + 2, torch.nn.Conv2d(12, 5, 1).requires_grad_(False)
    monkeypatch.setattr(trainer, "_RIDGE", 1e-6)
    monkeypatch.setattr(trainer, "_tokens", lambda _: tokens.clone())
    fitted = torch.conv2d(tokens, *trainer._fit_projection([None], [layer(tokens)]))
    torch.testing.assert_close(fitted, layer(tokens), atol=1e-3, rtol=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_miniature_recipe_learns_and_writes_what_is_shipped(
    data, unpacked, tmp_path, monkeypatch
):
    for module in (examples, batches):
        monkeypatch.setattr(module, "SHARD", 3)
    monkeypatch.setattr("depthsight.objects.masks._LEAST_QUALITY", 0)
    recipe = trainer.FinderRecipe(batch=2, rendered=1, real=1, others=(), judged=(1, 1))
    recipe = replace(recipe, schedule=replace(recipe.schedule, steps=40, warmup=0.2, checks=4))
    nyuv2, regions = open_dataset(unpacked / "nyuv2", 40), data / "nyuv2" / "regions.zip"
    recipe = replace(recipe, calibration=1, class_stride=120)
    history = trainer.train_finder(nyuv2, regions, tmp_path / "work", tmp_path, recipe)
    assert history[-1]["loss"] < 0.9 * history[0]["loss"]
    written, shipped = read_tensors(tmp_path), read_tensors(FOLDER)
    assert {k: v.shape for k, v in written.items()} == {k: shipped[k].shape for k in written}
    assert len(shipped) - len(written) == 3  # the weight, bias and ranges of `best`'s projection
    assert (tmp_path / FINDER_GRAPH).is_file()
