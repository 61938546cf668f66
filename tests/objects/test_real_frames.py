import numpy as np
import pytest

import depthsight as ds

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
    model = ds.Model(fast.card, fast.engine, fast.card.class_set(classes))
    objects = model.segment(read(sensors, name)).objects
    bases = []
    for box, height in FRAMES[name][1]:
        (thing,) = (thing for thing in objects if mostly_in(thing, box))
        assert thing.box == pytest.approx(box, abs=16)
        assert thing.size[2] == pytest.approx(height, abs=0.02)
        bases.append(thing.elevation)
    assert np.ptp(bases) < 0.02
    # Nothing else stands among them. The table itself, and furniture behind, are objects too.
    small_and_near = [o for o in objects if o.size and o.size[0] < 0.5 and o.box[3] > 100]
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
