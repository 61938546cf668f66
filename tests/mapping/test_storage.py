import json
import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from walks import NAMES, box, circling, exact_scene, mapped, shell

import depthsight as ds
from depthsight.geometry.grid import FREE, OCCUPIED
from depthsight.mapping import storage

ROOM = [
    *shell(),
    box((-0.4, -0.25, 0), (0.4, 0.25, 0.6)),
    box((1, 0.8, 0), (1.4, 1.2, 0.8), "chair"),
]
POSES = list(circling(10))
OUTPUTS = ("objects.json", "cloud.ply", "plan.png", "map.pgm", "map.yaml")


@pytest.fixture
def saved(tmp_path):
    mapped(ROOM, POSES[:5]).save(tmp_path / "room")
    return tmp_path / "room"


def contents(folder):
    return [(folder / name).read_bytes() for name in OUTPUTS]


def test_a_map_that_was_saved_on_the_way_ends_as_one_that_was_not(tmp_path):
    mapped(ROOM, POSES).save(tmp_path / "whole")
    mapped(ROOM, POSES[:4]).checkpoint(tmp_path / "halves")
    assert (
        mapped(ROOM, POSES[4:], ds.Map.open(tmp_path / "halves")).save(tmp_path / "halves") is None
    )
    assert contents(tmp_path / "halves") == contents(tmp_path / "whole")
    views = [ds.Map.open(tmp_path / name).objects[0].views for name in ("halves", "whole")]
    assert len(views[0]) == 3 and [v.jpeg for v in views[0]] == [v.jpeg for v in views[1]]
    assert views[0][0].crop().mask.mean() > 0.1


def test_the_files_say_what_the_map_says(saved):
    room, listing = ds.Map.open(saved), json.loads((saved / "objects.json").read_text())
    assert [(t["id"], t["class"]) for t in listing["objects"]] == [(1, "box"), (2, "chair")]
    assert listing["objects"][0]["size"] == pytest.approx(room.objects[0].size, abs=1e-4)
    described = yaml.safe_load((saved / "map.yaml").read_text())
    shades = cv2.imread(str(saved / described["image"]), cv2.IMREAD_UNCHANGED)[::-1]
    for place, shade in (((0, 0), 0), ((1.2, 1), 0), ((-1, -0.3), 254)):
        column, row = (
            np.subtract(place, described["origin"][:2]) / described["resolution"]
        ).astype(int)
        assert shades[row, column] == shade
    header, body = (saved / "cloud.ply").read_bytes().split(b"end_header\n")
    cloud = np.frombuffer(body, room.cloud().dtype)
    assert f"element vertex {len(cloud)}".encode() in header and b"uint instance" in header
    assert (room.labels_at(cloud["xyz"]) == cloud["label"]).all()
    assert (room.object_ids_at(cloud["xyz"]) == cloud["instance"]).all()


def test_names_stay_text(tmp_path):
    name, room = 'Tee "grün"\n</b>, end_header \udcff', ds.Map()
    scene = replace(exact_scene(ROOM, POSES[0]), class_names=(*NAMES[:8], name, "person"))
    room.add(scene.with_objects([replace(thing, name=name) for thing in scene.objects]))
    room.save(tmp_path)
    assert ds.Map.open(tmp_path).objects[0].name == ds.Map.open(tmp_path).class_names[8] == name
    assert json.loads((tmp_path / "objects.json").read_text())["objects"][0]["name"] == name


@pytest.mark.parametrize("moment", range(4))
def test_a_save_that_is_cut_short_leaves_a_whole_map(saved, monkeypatch, moment):
    room, calls, rename = mapped(ROOM, POSES[5:], ds.Map.open(saved)), [], os.replace

    def failing(*paths):
        if len(calls) == moment:
            raise KeyboardInterrupt
        calls.append(rename(*paths))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", failing)
        room.save(saved)
    again = ds.Map.open(saved)
    assert again.frames == (10 if moment else 5) and len(again.objects) == 2
    assert again.save(saved) is None and all(contents(saved))


def test_edited_files_and_other_maps_are_kept(saved):
    (saved / "map.pgm").write_bytes(b"a wall drawn by hand")
    assert ds.Map.open(saved).checkpoint(saved) is None
    kept = ds.Map.open(saved).save(saved)
    assert (kept / "map.pgm").read_bytes() == b"a wall drawn by hand" and (
        kept / "map.yaml"
    ).exists()
    assert ds.Map.open(mapped(ROOM, POSES[:1]).save(saved)).frames == 5
    assert mapped(ROOM, POSES[:2]).save(saved, overwrite=True) is None
    assert ds.Map.open(saved).frames == 2 and len(list(saved.glob("kept-*"))) == 2


def test_a_grid_past_its_limit_does_not_cost_the_map(tmp_path):
    with pytest.raises(ds.InputError, match="give a resolution of"):
        mapped(ROOM, POSES[:2]).save(tmp_path, resolution=1e-4)
    assert ds.Map.open(tmp_path).frames == 2


def test_a_damaged_missing_or_newer_map_is_refused(saved, monkeypatch):
    room, whole = ds.Map.open(saved), (saved / "map.npz").read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (b"", b"text", whole[:middle], flipped):
        (saved / "map.npz").write_bytes(content)
        with pytest.raises(ds.InputError, match="is damaged"):
            ds.Map.open(saved)
    with pytest.raises(ds.InputError, match=r"has no map\.npz"):
        ds.Map.open(saved / "elsewhere")
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", 2)
        room.save(saved)
    with pytest.raises(ds.InputError, match="has format 2"):
        ds.Map.open(saved)


def test_a_map_of_format_1_opens_whole_and_grows():
    """It was made of `ROOM` and `POSES[:5]` with voxels of 0.12 m, and then compressed."""
    room = ds.Map.open(Path(__file__).parent / "format-1")
    assert (room.frames, room.voxel, room.class_names) == (5, 0.12, NAMES)
    assert [(t.id, NAMES[t.label], len(t.views)) for t in room.objects] == [
        (1, "box", 3),
        (2, "chair", 3),
    ]
    assert room.objects[0].position == pytest.approx((0, 0, 0.3), abs=0.06)
    assert [room.grid().at(*place) for place in ((0, 0), (-1, -0.3))] == [OCCUPIED, FREE]
    assert [thing.id for thing in mapped(ROOM, POSES[5:], room).objects] == [1, 2]
