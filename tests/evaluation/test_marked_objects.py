"""`evaluate` on data sets that mark single objects."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from labelled import write_folder
from masks import GivenMasks
from PIL import Image
from rooms import FIRST_BOX

from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.evaluation import report
from depthsight.evaluation.segmentation import evaluate


@pytest.fixture
def rooms(tmp_path):
    """Each room's crate is the class box, and is marked as two objects: its left and its right."""
    rooms = write_folder(tmp_path, 2, (160, 120))
    (tmp_path / "classes.txt").write_text("void\nfloor\nwall\nbox\n")
    (tmp_path / "Instances").mkdir()
    for name, room in rooms.items():
        values = np.array([0, 300, 65535], np.uint16)[halves(room)]
        Image.fromarray(values).save(tmp_path / "Instances" / f"{name}.png")
    return rooms


def halves(room):
    crate = room.ids == FIRST_BOX
    return np.uint8(crate * (1 + (np.arange(160) > np.nonzero(crate)[1].mean())))


class Finding:
    """`model`, but with the objects that `ids(room)` gives, all of one class."""

    def __init__(self, model, rooms, ids, label="box"):
        self.model, self.rooms, self.ids = model, rooms, ids
        self.label = model.classes.names.index(label)

    def __getattr__(self, name):
        return getattr(self.model, name)

    def scene(self, frame, *arguments):
        ids = self.ids(self.rooms[frame.name])
        finder = GivenMasks(ids, (self.label,) * ids.max())
        return replace(self.model.scene(frame, *arguments), finder=finder)


def scores(model, folder, **options):
    data = open_dataset(folder, depth_unit="mm")
    return report.as_record(evaluate(model, data, data.split("all"), **options))


def test_true_masks_score_100_and_a_wrong_class_costs_only_panoptic_quality(fast, rooms, tmp_path):
    right = scores(Finding(fast, rooms, halves), tmp_path)["objects"]
    assert right == {"f": 100, "found": 100, "panoptic_quality": 100, "per_class": {"box": 100}}
    wrong = scores(Finding(fast, rooms, halves, "bag"), tmp_path)["objects"]
    assert (wrong["f"], wrong["panoptic_quality"]) == (100, 0)


def test_unmarked_furniture_is_left_out_and_unmarked_goods_are_not(fast, rooms, tmp_path):
    def with_patch(width):
        def ids(room):
            ids = halves(room)
            ids[-8:, :width] = 3
            return ids

        return scores(Finding(fast, rooms, ids), tmp_path)["objects"]

    areas = np.array([np.count_nonzero(halves(room)) for room in rooms.values()])
    assert with_patch(160)["f"] == 100
    assert with_patch(10)["f"] == pytest.approx(np.mean(200 * areas / (2 * areas + 80)), abs=0.01)
    assert with_patch(10)["panoptic_quality"] == 80


def test_a_condition_moves_the_marks_with_the_frame(fast, rooms, tmp_path):
    record = scores(Finding(fast, rooms, halves), tmp_path, degrade="roll")
    assert record["clean"]["objects"]["f"] == 100
    assert 50 < record["objects"]["f"] < 95  # these masks stay where they were


@pytest.mark.parametrize(("category", "quality"), [("Box", 100), ("oat milk", None)])
def test_each_coco_annotation_is_an_object_but_a_wall(fast, rooms, tmp_path, category, quality):
    def runs(mask):
        edges = np.flatnonzero(np.diff(np.r_[False, mask.T.ravel(), 2]))
        return {"size": [120, 160], "counts": np.diff(np.r_[0, edges]).tolist()}

    annotations = [
        {"image_id": name, "category_id": kind, "segmentation": runs(mask)}
        for name, room in rooms.items()
        for kind, mask in [(1, halves(room) == 1), (1, halves(room) == 2), (2, room.ids == 1)]
    ]
    coco = {
        "images": [{"id": name, "file_name": f"{name}.png"} for name in rooms],
        "categories": [{"id": 1, "name": category}, {"id": 2, "name": "wall"}],
        "annotations": annotations,
    }
    for folder in "labels", "Instances":
        shutil.rmtree(tmp_path / folder)
    (tmp_path / "classes.txt").unlink()
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    objects = scores(Finding(fast, rooms, halves), tmp_path)["objects"]
    assert (objects["f"], objects["found"], objects["panoptic_quality"]) == (100, 100, quality)


def test_a_missing_id_picture_is_named(fast, rooms, tmp_path):
    (tmp_path / "Instances" / "0002.png").unlink()
    with pytest.raises(InputError, match=r"Instances.0002\.png: missing"):
        scores(fast, tmp_path)


def test_a_set_without_classes_is_scored_but_does_not_train(cli, data, tmp_path):
    table = data / "clutter" / "table"
    run = cli("evaluate", table, "--every", 28, "--json", cwd=tmp_path)
    record = json.loads(run.stdout)
    assert (record["frames"], record["miou"], record["files"]) == (2, None, [])
    assert record["objects"]["f"] > 70
    assert record["objects"]["panoptic_quality"] is None
    run = cli("train", table, "--out", "model", cwd=tmp_path)
    assert (run.returncode, "has no classes to learn" in run.stderr) == (2, True)
