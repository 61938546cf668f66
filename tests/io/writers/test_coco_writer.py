import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from rooms import FIRST_BOX, Box, render

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.io.writers.coco import ANNOTATIONS, open_coco
from depthsight.io.writers.record import stored_scene
from depthsight.scene import SceneObject

NAME = 'Tasse "ü", groß'


def scene_of(shift=0.0, size=(160, 120)):
    """Two crates of the class "box", of which the first has a name."""
    boxes = [Box((x + shift, 2.5), (0.7, 0.7, 0.8)) for x in (-0.6, 0.6)]
    room, objects = render(boxes, size=size), []
    for index, name in enumerate([NAME, None]):
        mask = room.ids == FIRST_BOX + index
        (y0, x0), (y1, x1) = np.argwhere(mask).min(0), np.argwhere(mask).max(0) + 1
        box = x0, y0, x1, y1
        objects.append(SceneObject(1, 0.9, box, mask[y0:y1, x0:x1], mask.shape, name=name))
    labels = np.ones(room.ids.shape, np.uint8)
    return stored_scene(room.frame, labels, ("void", "box"), ds.Floor(), objects)


def write(folder, scenes, **options):
    with open_coco(folder, **options) as add:
        for title, scene in scenes.items():
            add(scene, {"frame": title})


def listed(folder):
    return [x["file_name"] for x in json.loads((folder / ANNOTATIONS).read_text())["images"]]


def test_train_reads_the_frames_and_the_names(tmp_path):
    scenes = {"a/1": scene_of(), "b/1": scene_of(0.1, (128, 96))}
    write(tmp_path, scenes, names=["mug"])
    data = open_dataset(tmp_path)
    assert data.classes.names == ("void", NAME, "box", "mug", "background")
    assert data.train == ("a-1", "b-1") and not data.unit_assumed
    for sample, scene in zip(map(data.read, data.train), scenes.values(), strict=True):
        assert np.array_equal(sample.frame.rgb, scene.frame.rgb)
        assert np.abs(sample.frame.depth - scene.frame.depth).max() < 0.00051
        assert sample.frame.camera == scene.frame.camera
        assert (sample.labels == np.array([4, 1, 2])[scene.instances]).mean() > 0.995


def test_it_is_the_coco_that_the_tools_import(tmp_path):
    scene = scene_of()
    write(tmp_path, {"1": scene})
    coco = COCO(tmp_path / ANNOTATIONS)
    assert sorted(coco.cats) == [1, 2, 3] and list(coco.imgs) == [1]
    for shape, thing in zip(coco.anns.values(), scene.objects, strict=True):
        assert shape["iscrowd"] == 0 and all(len(x) >= 6 for x in shape["segmentation"])
        assert (coco.annToMask(shape) != thing.mask).sum() < 0.03 * shape["area"]
        x, y, width, height = shape["bbox"]
        assert (x, y, x + width, y + height) == thing.box


def test_runs_in_parts_give_the_file_of_one_run(tmp_path):
    scenes = {"1": scene_of(), "2": scene_of(0.1), "3": scene_of(0.2)}
    write(tmp_path / "whole", scenes)
    with pytest.raises(KeyboardInterrupt), open_coco(tmp_path / "parts") as add:
        add(scenes["1"], {"frame": "1"})
        add(scenes["2"].with_objects([]), {"frame": "2"})
        raise KeyboardInterrupt
    assert listed(tmp_path / "parts") == ["1.png", "2.png"]
    write(tmp_path / "parts", {"2": scenes["2"], "3": scenes["3"]})
    whole, parts = (tmp_path / x / ANNOTATIONS for x in ("whole", "parts"))
    assert whole.read_bytes() == parts.read_bytes()


def test_every_frame_gets_a_plain_name_of_its_own(tmp_path):
    titles = ["a/b-1", "a-b/1", "A-B-1", "../c?d#{0}", "ü" * 200 + "1", "ü" * 200 + "2"]
    write(tmp_path, dict.fromkeys(titles, scene_of()))
    names = listed(tmp_path)
    assert len({name.casefold() for name in names}) == len(titles)
    assert sorted(names) == sorted(path.name for path in (tmp_path / "images").iterdir())
    data = open_dataset(tmp_path)
    assert all(data.read(name).frame.camera for name in data.train)


def test_an_edited_file_goes_only_when_asked_and_an_export_never(tmp_path):
    write(tmp_path, {"1": scene_of()})
    path = tmp_path / ANNOTATIONS
    path.write_text(path.read_text().replace('"box"', '"crate"'))
    with pytest.raises(InputError, match="has changed"):
        write(tmp_path, {"1": scene_of()})
    assert "crate" in path.read_text()
    write(tmp_path, {"1": scene_of()}, overwrite=True)
    assert "crate" not in path.read_text()
    export = json.dumps(json.loads(path.read_text()) | {"info": {}})
    with pytest.raises(InputError, match="during the run"), open_coco(tmp_path) as add:
        add(scene_of(), {"frame": "1"})
        path.write_text(export)
    with pytest.raises(InputError, match="did not write"):
        write(tmp_path, {"1": scene_of()}, overwrite=True)
    assert path.read_text() == export


def test_another_frame_of_the_same_name_leaves_nothing_of_the_old_one(tmp_path):
    write(tmp_path, {"1": scene_of()})
    other = scene_of(0.3)
    other = replace(other, frame=ds.Frame(other.frame.rgb))
    with pytest.raises(InputError, match=r"1\.png: was edited, or is of other input"):
        write(tmp_path, {"1": other})
    assert np.array_equal(open_dataset(tmp_path).read("1").frame.rgb, scene_of().frame.rgb)
    with open_coco(tmp_path, overwrite=True) as add:
        add(other, {"frame": "1"})
        assert not (tmp_path / ANNOTATIONS).exists()
    assert [x.name for x in sorted(tmp_path.glob("*/*"))] == [ANNOTATIONS.name, "1.png"]


def test_depth_past_the_file_s_range_is_a_hole(tmp_path):
    scene = scene_of()
    depth = np.where(scene.instances == 1, 70.0, 65.0)
    write(tmp_path, {"1": replace(scene, frame=replace(scene.frame, depth=depth))})
    stored = open_dataset(tmp_path).read("1").frame.depth
    assert np.allclose(stored, np.where(scene.instances == 1, 0, 65))
