from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import depthsight as ds
from depthsight.evaluation.objects import OverlapScores, goods
from depthsight.geometry.turns import turn_frame, turn_vector
from depthsight.scene import id_map

# Model-labelled from the pictures: a box around each object, and its height in metres.
FRAMES = {
    "pcl": (
        ["milk_cartoon_all_small_clorox.pcd"],
        [((94, 136, 197, 296), 0.21), ((232, 60, 328, 234), 0.25), ((402, 72, 495, 260), 0.26)],
    ),
    "tabletop": (
        ["000004-color.png", "000004-depth.png", "camera_params.json"],
        [
            ((180, 16, 300, 220), 0.22),
            ((379, 126, 474, 220), 0.08),
            ((211, 231, 285, 364), 0.05),
            ((421, 221, 518, 340), 0.09),
        ],
    ),
}


def read(sensors, name):
    return ds.read_frame(*(sensors / name / file for file in FRAMES[name][0]))


def mostly_in(thing, box):
    x0, y0, x1, y1 = box
    return thing.mask[y0:y1, x0:x1].sum() > 0.5 * thing.mask.sum()


@pytest.mark.parametrize("classes", [4, 13, 40])
@pytest.mark.parametrize("name", FRAMES)
def test_each_object_is_found_once_and_whole(fast, sensors, name, classes):
    model = ds.Model(fast.card, fast.engine, fast.card.class_set(classes), fast.finder)
    objects = model.segment(read(sensors, name)).objects
    bases = []
    for box, height in FRAMES[name][1]:
        (thing,) = (thing for thing in objects if mostly_in(thing, box))
        assert thing.box == pytest.approx(box, abs=16)
        assert thing.size[2] == pytest.approx(height, abs=0.02)
        bases.append(thing.elevation)
    assert np.ptp(bases) < 0.02
    # Nothing else stands among them. The table itself, furniture behind, and a lid that the
    # picture's lower edge cuts off are objects too.
    small_and_near = [o for o in objects if o.size and o.size[0] < 0.5 and 100 < o.box[3] < 480]
    assert sum(abs(o.elevation - bases[0]) < 0.03 for o in small_and_near) == len(bases)


def test_things_enrolled_by_their_boxes_are_named_in_a_smaller_darker_frame(
    fast, sensors, tmp_path
):
    frame, shelf = read(sensors, "tabletop"), ds.Gallery(tmp_path)
    boxes = dict(
        zip(["wipes", "nuts", "brick"], (box for box, _ in FRAMES["tabletop"][1]), strict=False)
    )
    for name, box in boxes.items():
        shelf.enrol(name, frame, box=box)
    camera = frame.camera.resized(frame.size, (320, 240))
    later = ds.Frame((frame.rgb[::2, ::2] * 0.75).astype(np.uint8), frame.depth[::2, ::2], camera)
    named = [thing for thing in shelf.name_objects(fast.segment(later)) if thing.name]
    assert sorted(thing.name for thing in named) == sorted(boxes)
    assert all(mostly_in(thing, np.array(boxes[thing.name]) // 2) for thing in named)


def test_two_chairs_side_by_side_are_two(fast, sensors):
    scene = fast.segment(next(iter(ds.read_frames(sensors / "rtabmap"))))
    left, right = (scene.objects[scene.instances[225, x] - 1] for x in (385, 475))  # their backs
    assert left is not right
    assert {scene.class_names[thing.label] for thing in (left, right)} == {"chair"}
    assert max(left.size[0], right.size[0]) < 1


@pytest.mark.parametrize(
    ("name", "part", "every", "least"),
    [
        ("fast", "table", 4, 87),
        ("fast", "shelf", 1, 58),
        ("paper", "table", 8, 75),
        ("best", "table", 20, 85),
    ],
)
def test_every_model_finds_the_goods_in_clutter(data, name, part, every, least):
    model, folder, scores = ds.load(name), data / "clutter" / part, OverlapScores()
    for path in sorted((folder / "rgb").iterdir())[::every]:
        depth, truth = (folder / kind / f"{path.stem}.png" for kind in ("depth", "instances"))
        scene = model.segment(ds.read_frame(path, depth, folder / "camera.json"))
        scores.add(np.asarray(Image.open(truth)), id_map(goods(scene.objects), scene.labels.shape))
    assert scores.f > least


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_camera_finds_the_same_objects(fast, sensors, turns):
    frame = read(sensors, "tabletop")
    upright = fast.segment(frame)
    turned = fast.segment(turn_frame(frame, turns), up=turn_vector(upright.floor.up, turns))
    scores = OverlapScores()
    scores.add(np.rot90(upright.instances, turns), turned.instances)
    assert scores.f > 95


def test_int8_finds_what_float32_does_whatever_the_threads(fast, sensors):
    scene = fast.segment(read(sensors, "tabletop"))
    one, two, exact = (
        replace(scene, finder=replace(fast.finder, **change))
        for change in ({"threads": 1}, {"threads": 2}, {"int8": False})
    )
    assert (one.instances == two.instances).all()
    assert [thing.size for thing in one.objects] == [thing.size for thing in two.objects]
    scores = OverlapScores()
    scores.add(
        id_map(goods(exact.objects), scene.labels.shape),
        id_map(goods(one.objects), scene.labels.shape),
    )
    assert scores.f > 97
    assert not ds.load(precision="float32").finder.int8
