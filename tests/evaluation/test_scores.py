import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import write_folder
from rooms import Box, render
from sklearn import metrics

from depthsight.datasets.dataset import Sample
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.evaluation import report
from depthsight.evaluation.conditions import apply_condition
from depthsight.evaluation.degrade import sensor_holes, sensor_noise
from depthsight.evaluation.metrics import Confusion
from depthsight.evaluation.segmentation import evaluate
from depthsight.geometry.floor import Floor, find_floor
from depthsight.geometry.points import Surface
from depthsight.model.card import Card
from depthsight.model.engine import Prediction
from depthsight.model.model import Model
from depthsight.model.preprocessing import NetShape


@given(st.integers(0, 2**32))
def test_pooled_scores_are_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, guess = rng.integers(0, 4, (3, 9, 9), np.uint8), rng.integers(1, 6, (3, 9, 9), np.uint8)
    confusion = Confusion(5)
    for pair in zip(truth, guess, strict=True):
        confusion.add(*pair)
    known, present = (truth[truth > 0], guess[truth > 0]), {"labels": [1, 2, 3], "average": "macro"}
    assert confusion.miou == pytest.approx(100 * metrics.jaccard_score(*known, **present))
    assert confusion.class_accuracy == pytest.approx(100 * metrics.recall_score(*known, **present))
    assert confusion.pixel_accuracy == pytest.approx(100 * metrics.accuracy_score(*known))
    assert np.isnan(confusion.iou[3:]).all() and np.isnan(confusion.accuracy[3:]).all()


@pytest.mark.parametrize(("truth", "guess"), [([1], [0]), ([3], [1]), ([1, 1], [1])])
def test_labels_that_cannot_be_counted_are_refused(truth, guess):
    with pytest.raises(InputError):
        Confusion(2).add(truth, guess)


@pytest.fixture(scope="module")
def room():
    return render([Box((0, 2.5), (1, 1, 0.8))], walls=(3, 5.2))


@pytest.mark.parametrize("step", [1, 3, 8])
@pytest.mark.parametrize("share", [0.4, 0.6])
def test_holes_add_up_to_their_share_at_any_resolution(room, step, share):
    depth = room.frame.depth[::step, ::step]
    worn = sensor_holes(depth, np.random.default_rng(0), share)
    assert (worn == 0).mean() == pytest.approx(share, abs=0.015)
    assert depth.max() > 5 >= worn.max()
    assert np.array_equal(worn[worn > 0], depth[worn > 0])


def test_holes_favour_depth_edges(room):
    depth = room.frame.depth
    edges = np.abs(np.diff(depth, axis=1, append=depth[:, -1:])) > 0.5
    assert (sensor_holes(depth, np.random.default_rng(0), 0.1, np.inf)[edges] == 0).mean() > 0.8


def test_noise_grows_with_the_square_of_depth():
    noisy = sensor_noise(np.float32([[0, 1, 4]] * 20000), np.random.default_rng(0))
    assert noisy.std(0, dtype=float) == pytest.approx([0, 0.003, 0.048], rel=0.03)


@pytest.mark.parametrize(("name", "roll"), [("roll", 12), ("wide", 0), ("holes", 0)])
def test_a_condition_keeps_the_geometry_true_and_is_seeded(room, name, roll):
    sample = Sample(room.frame, (room.ids + 1).astype(np.uint8))
    changed, clean = apply_condition(name, sample)
    frame = changed.frame
    surface = Surface.from_depth(frame.depth, frame.camera, (160, 120))
    floor, _ = find_floor(surface)
    assert floor.camera_height == pytest.approx(room.camera_height, abs=0.03)
    assert abs(np.degrees(np.arctan2(floor.up[0], -floor.up[1]))) == pytest.approx(roll, abs=1)
    assert frame.size == ((1280, 720) if name == "wide" else (640, 480))
    shares = [np.bincount(s.labels.ravel())[1:] / (s.labels > 0).sum() for s in (changed, clean)]
    assert shares[0] == pytest.approx(shares[1], abs=0.003)
    assert np.array_equal(apply_condition(name, sample)[0].frame.depth, frame.depth)


class Scripted:
    """Right on floor and crate, calls the wall a ceiling, and has a floor of its own a frame."""

    batch, names = 1, ("void", "Crate", "ceiling", "floor", "wall")

    def __init__(self, rooms):
        self.rooms = rooms

    def predict(self, frames, mount):
        (frame,) = frames
        room = self.rooms[frame.name]
        error = {"0001": 0.04, "0002": -0.06}.get(frame.name)
        floor = Floor() if error is None else Floor(True, room.camera_height + error, room.up)
        return [Prediction(np.eye(4, dtype=np.float32)[np.take([2, 1, 0], room.ids)], floor)]


def scripted_model(rooms, names=Scripted.names):
    card = Card("scripted", names, NetShape(1, ()))
    return Model(card, Scripted(rooms), card.class_set())


def test_classes_match_by_name_and_an_unseen_floor_is_a_miss(tmp_path):
    rooms = write_folder(tmp_path)
    result = evaluate(scripted_model(rooms), open_dataset(tmp_path), list(rooms))
    record = json.loads(json.dumps(report.as_record(result), allow_nan=False))
    ious = {name: row["iou"] for name, row in record["per_class"].items()}
    assert ious == {"Crate": 100, "ceiling": None, "floor": 100, "wall": 0}
    wall = np.mean([room.ids == 1 for room in rooms.values()])
    assert record["pixel_accuracy"] == pytest.approx(100 - 100 * wall, abs=1e-3)
    assert record["miou"] == 66.667
    floor = {"frames": 3, "within_5cm": 33.333, "not_seen": 1, "missed": ["0002", "0003"]}
    assert record["floor"] == floor
    assert "ceiling  undefined  undefined" in report.as_text(result)


def test_a_model_of_other_classes_is_refused(tmp_path):
    rooms = write_folder(tmp_path)
    model = scripted_model(rooms, ("void", "box", "ceiling", "floor", "wall"))
    with pytest.raises(InputError, match=r"does not know \(crate\)"):
        evaluate(model, open_dataset(tmp_path), list(rooms))


def test_the_command_scores_every_class_set_in_one_pass(cli, unpacked, tmp_path):
    command = "evaluate", unpacked / "nyuv2", "--every", 6, "--json", "--out", tmp_path
    record = json.loads(cli(*command).stdout)
    assert (record["split"], record["frames"], record["classes"]) == ("test", 6, 40)
    assert record["class_sets"]["4"]["pixel_accuracy"] > 80
    assert record["files"] == [str(tmp_path / f"confusion-{n}.png") for n in (40, 13, 4)]
    alone = json.loads(cli(*command, "--classes", 13, "--degrade", "no-depth").stdout)
    assert alone["clean"]["class_sets"] == {"13": record["class_sets"]["13"]}
    assert alone["miou"] != alone["clean"]["miou"]


def test_a_wrong_depth_unit_is_refused_for_the_whole_set(fast, unpacked):
    data = open_dataset(unpacked / "nyuv2", depth_unit=200)
    data.unit_assumed = True
    with pytest.raises(InputError, match="--depth-unit"):
        evaluate(fast, data, data.train[:5])
