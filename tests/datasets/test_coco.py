import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import write_folder
from skimage.measure import points_in_poly

from depthsight.datasets.check import survey
from depthsight.datasets.open import open_dataset
from depthsight.datasets.shapes import decode_runs, fill_polygons
from depthsight.errors import InputError

SQUARE = [[10, 5, 20, 5, 20, 15, 10, 15]]
LEFT_HALF = {"size": [48, 64], "counts": [0, 48 * 32, 48 * 32]}


def export(root, path, file_name, shapes, first_id=1, names=("pallet", "Floor")):
    """A folder of two frames, of which the first has `shapes`: (index of the class, fields)."""
    write_folder(root, 2)
    shutil.rmtree(root / "labels")
    (root / "classes.txt").unlink()
    content = {
        "categories": [{"id": first_id + i, "name": name} for i, name in enumerate(names)],
        "images": [
            {"id": first_id + i, "file_name": file_name.format(i + 1), "width": 64, "height": 48}
            for i in range(2)
        ],
        "annotations": [
            {"id": i, "image_id": first_id, "category_id": first_id + index} | fields
            for i, (index, fields) in enumerate(shapes)
        ],
    }
    (root / path).parent.mkdir(exist_ok=True)
    (root / path).write_text(json.dumps(content))


def expected(rest=0):
    labels = np.full((48, 64), rest)
    labels[:, :32] = 2
    labels[5:15, 10:20] = 1
    return labels


SHAPES = [(0, {"segmentation": SQUARE}), (1, {"segmentation": LEFT_HALF, "iscrowd": 1})]


def test_an_export_of_cvat(tmp_path):
    export(tmp_path, "annotations/instances_default.json", "{:04}.png", SHAPES)
    (tmp_path / "images").mkdir()
    (tmp_path / "rgb").rename(tmp_path / "images/default")
    data = open_dataset(tmp_path)
    assert data.classes.names == ("void", "pallet", "Floor")
    first, second = map(data.read, data.train)
    assert np.array_equal(first.labels, expected())
    assert first.frame.depth is not None
    assert not second.labels.any()


@pytest.mark.parametrize(
    "file_name",
    [
        "images/9f8e7d6c-{:04}.png",
        "images\\0a1b2c3d__9f8e7d6c-{:04}.png",
        "../../label-studio/media/upload/3/9f8e7d6c-{:04}.png",
        "/data/local-files/?d=run%2Frgb%2F{:04}.png",
    ],
)
def test_an_export_of_label_studio(tmp_path, file_name):
    box = (0, {"segmentation": [], "bbox": [40, 5, 10, 10]})
    export(tmp_path, "result.json", file_name, [*SHAPES, box], first_id=0)
    data = open_dataset(tmp_path)
    assert data.train == ("0001", "0002")
    assert np.array_equal(data.read("0001").labels, expected())
    assert "no outline" in data.notes[0]


def test_renamed_pictures_find_their_depth(tmp_path):
    export(tmp_path, "result.json", "images/9f8e7d6c-{:04}.png", SHAPES, first_id=0)
    for path in list((tmp_path / "rgb").rename(tmp_path / "images").iterdir()):
        path.rename(path.with_name(f"9f8e7d6c-{path.name}"))
    data = open_dataset(tmp_path)
    assert data.read(data.train[0]).frame.depth.all()


def test_background_takes_what_no_shape_covers(tmp_path):
    export(tmp_path, "result.json", "{:04}.png", SHAPES)
    (tmp_path / "classes.txt").write_text("background")
    data = open_dataset(tmp_path)
    assert data.classes.names == ("void", "pallet", "Floor", "background")
    assert np.array_equal(data.read("0001").labels, expected(rest=3))
    assert not data.read("0002").labels.any()


def test_the_smaller_shape_wins_in_any_order(tmp_path):
    cvat = [(index, fields | {"attributes": {"occluded": False}}) for index, fields in SHAPES]
    for name, shapes in ("a", cvat), ("b", cvat[::-1]):
        export(tmp_path / name, "result.json", "{:04}.png", shapes)
        assert np.array_equal(open_dataset(tmp_path / name).read("0001").labels, expected())


def test_an_export_of_labelme(tmp_path):
    shapes = [(index + 1, fields) for index, fields in SHAPES]
    names = "_background_", "pallet", "Floor"
    export(tmp_path, "annotations.json", "JPEGImages\\{:04}.jpg", shapes, 0, names)
    shutil.copytree((tmp_path / "rgb").rename(tmp_path / "JPEGImages"), tmp_path / "Visualization")
    sample = open_dataset(tmp_path).read("0001")
    assert np.array_equal(sample.labels, expected(rest=3)) and sample.frame.depth.all()


def test_an_export_of_roboflow(tmp_path):
    shapes = [(index + 1, fields) for index, fields in SHAPES]
    file_name = "{:04}_png.rf.0adff2cdd3e01a5d9b561ae772866bd5.jpg"
    export(tmp_path, "all.json", file_name, shapes, 0, ("goods", "pallet", "Floor"))
    content = json.loads((tmp_path / "all.json").read_text())
    for category in content["categories"]:
        category["supercategory"] = "goods" if category["id"] else "none"
    for split, image in zip(("train", "valid"), content["images"], strict=True):
        (tmp_path / split).mkdir()
        (tmp_path / f"rgb/{image['file_name'][:4]}.png").rename(
            tmp_path / split / image["file_name"]
        )
        own = {"images": [image], "annotations": content["annotations"] * (split == "train")}
        (tmp_path / split / "_annotations.coco.json").write_text(json.dumps(content | own))
    (tmp_path / "all.json").unlink()
    (tmp_path / "rgb").rmdir()
    data = open_dataset(tmp_path)
    assert data.classes.names == ("void", "pallet", "Floor")
    (trained,), (held,) = data.split("train"), data.split("validation")
    assert np.array_equal(data.read(trained).labels, expected())
    assert held.startswith("valid/0002") and data.read(held).frame.depth.all()


def test_a_z_order_attribute_beats_size(tmp_path):
    above = (1, {"segmentation": LEFT_HALF, "attributes": {"z_order": 1}})
    export(tmp_path, "result.json", "{:04}.png", [above, SHAPES[0]])
    assert (open_dataset(tmp_path).read("0001").labels[:, :32] == 2).all()


@pytest.mark.parametrize(
    "outline",
    [
        [[1, 2, 3]],
        [["a", "b"]],
        [[1, float("nan")]],
        LEFT_HALF | {"counts": [5]},
        {"counts": "~"},
        5,
        "x",
        [[1e300] * 6],
    ]
    + [LEFT_HALF | {"counts": text} for text in ("", "5", "U?X1", "oooooo", "0oooo?", "0O", "é")],
)
def test_the_check_names_a_broken_outline_and_a_missing_picture(tmp_path, outline):
    export(tmp_path, "result.json", "{:04}.png", [(0, {"segmentation": outline})])
    (tmp_path / "rgb/0002.png").unlink()
    data = open_dataset(tmp_path)
    with pytest.raises(InputError, match=r"(?s)annotation 0 of 0001\.png.*0002\.png: missing"):
        survey(data, data.train)


def test_a_cut_off_file_is_named(tmp_path):
    export(tmp_path, "result.json", "{:04}.png", SHAPES)
    (tmp_path / "result.json").write_text((tmp_path / "result.json").read_text()[:-30])
    with pytest.raises(InputError, match=r"result\.json: not COCO JSON"):
        open_dataset(tmp_path)


def test_compressed_runs():
    """The text is what pycocotools encodes for this mask."""
    mask = np.zeros((48, 64), bool)
    mask[5:45, 10:13] = mask[20:22, 13] = mask[:, 60] = True
    assert np.array_equal(
        decode_runs({"size": [48, 64], "counts": "U?X18000?jNSU2^1fnM"}, (64, 48)), mask
    )


@given(st.integers(0, 2**32), st.integers(3, 12))
def test_a_polygon_holds_the_pixel_centres_inside_it(seed, corners):
    polygon = np.random.default_rng(seed).uniform(-10, 40, (corners, 2))
    centres = np.indices((24, 32))[::-1].reshape(2, -1).T + 0.5
    inside = points_in_poly(centres, polygon).reshape(24, 32)
    assert np.array_equal(fill_polygons([polygon.ravel().tolist()], (32, 24)), inside)
