import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from depthsight.datasets.open import open_dataset
from depthsight.geometry import judge
from depthsight.geometry.points import height_map
from depthsight.model import turn_judge
from depthsight.model.openvino.engine import OpenVinoEngine
from depthsight.model.probe import LOG_METRES, MAPS
from depthsight.model.weights import ModelWeights
from depthsight.training.floor import recipe
from depthsight.training.floor.__main__ import train
from depthsight.training.floor.encoded import Encoded
from depthsight.training.floor.judge import Judge
from depthsight.training.floor.moved import KINDS, Room
from depthsight.training.floor.probe import AddedUnits
from depthsight.training.floor.turn_judge import batch_moments
from depthsight.training.floor.views import FLOOR


@pytest.fixture(scope="module")
def dataset(unpacked):
    return open_dataset(unpacked / "nyuv2")


@pytest.fixture(scope="module")
def room(dataset):
    rooms = [
        Room.surveyed(dataset.read(name), dataset.classes.names) for name in dataset.train[:12]
    ]
    return max((x for x in rooms if x.is_plausible), key=lambda x: np.mean(x.parts == FLOOR))


@pytest.mark.parametrize("kind", KINDS)
def test_a_moved_camera_has_the_floor_where_its_truth_says(room, kind):
    rng = np.random.default_rng(0)
    views = [room.view(kind, (18, 13), rng) for _ in range(4)]
    heights = [height_map(v.depth, v.camera, v.up, v.camera_height) for v in views]
    on_floor = np.concatenate([h[v.parts == FLOOR] for h, v in zip(heights, views, strict=True)])
    assert np.nanmin(heights) > room.points[2].min() - 0.1
    assert kind in ("upward", "ceiling") or np.median(np.abs(on_floor)) < 0.02


def test_the_shipped_judge_is_the_network_that_trains():
    weights = load_file(judge.WEIGHTS)
    members, _, traits = weights["traits.weight"].shape
    net, logits = Judge(traits), []
    described = torch.randn(1, 5, net.traits.in_features, generator=torch.manual_seed(0))
    for member in range(members):
        net.load_state_dict({name: torch.from_numpy(x[member]) for name, x in weights.items()})
        logits.append(net(described, torch.tensor([[1.0, 1, 1, 0, 0]]))[0, :3].detach().numpy())
    trained = np.mean(logits, 0)
    assert judge.floor_logits(described[0, :3].numpy(), weights) == pytest.approx(trained, rel=1e-3)


def test_turns_are_judged_on_the_moments_that_train():
    rng = np.random.default_rng(0)
    probe, terms = rng.normal(size=(len(MAPS), 4, 6)), turn_judge.pixel_terms(None, (4, 6))
    (trained,) = batch_moments(*(torch.from_numpy(x).float()[None] for x in (probe, terms)))
    assert turn_judge.turn_moments(probe, terms) == pytest.approx(trained.numpy(), abs=1e-5)


def test_the_wider_probe_is_the_units_that_train_and_keeps_the_distance(fast, dataset):
    weights = fast.engine.weights
    plain = ModelWeights(weights.folder, weights.card)
    plain.added_units = None
    picture = fast.engine.picture(dataset.read(dataset.train[0]).frame)[None]
    (tokens,), (own,) = OpenVinoEngine(plain, None, int8=True).encode(picture)
    units = AddedUnits(tokens.shape[2]).eval()
    units.load_state_dict(
        {k: torch.from_numpy(v) for k, v in load_file(weights.added_units).items()}
    )
    expected = units.read(Encoded(None, 0, tokens, own[0]))
    expected[LOG_METRES] = own[LOG_METRES]
    assert fast.engine.encode(picture)[1][0] == pytest.approx(expected, abs=2e-3)


def test_the_recipe_writes_files_like_the_shipped_ones(fast, unpacked, tmp_path, monkeypatch):
    small = recipe.FloorRecipe(every=8, places=20, bare_places=5, tokens=16, judge_epochs=1)
    monkeypatch.setattr(recipe, "_TEXTURES", 4)
    monkeypatch.setattr("depthsight.training.floor.views._SHAPES", ((1, 1),))  # one graph
    train(unpacked / "nyuv2", tmp_path / "work", tmp_path / "out", None, small)
    for shipped in (judge.WEIGHTS, turn_judge.WEIGHTS, fast.engine.weights.added_units):
        made, expected = load_file(next((tmp_path / "out").rglob(shipped.name))), load_file(shipped)
        assert {k: v.shape for k, v in made.items()} == {k: v.shape for k, v in expected.items()}
        assert all(np.isfinite(value).all() for value in made.values())
