import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from products import Table
from rooms import FIRST_BOX, Box, render
from scenes import scene_with

import depthsight as ds
from depthsight.cli.object_view import ViewRequest
from depthsight.naming.database import FILE

RED, BLUE, GREEN = (200, 40, 40), (40, 60, 200), (40, 170, 60)
PACK = np.array([0.12, 0.07, 0.2])


class Thumbnails:
    """A quick stand-in for the backbone, where only the storage is under test."""

    def __init__(self, identity="thumbnails"):
        self.identity, self.calls = identity, 0

    def embed(self, crops):
        self.calls += len(crops)
        small = np.array([cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA) for crop in crops])
        patches = np.tile(small.reshape(len(crops), 64, 3) / np.float32(64), 128)
        return np.concatenate([patches.mean(1, keepdims=True), patches], 1)


def quick(folder, embedder=None):
    gallery = ds.Gallery(folder)
    gallery.embedder = embedder or Thumbnails()
    return gallery


@cache
def pack(colour=RED, scale=1.0, yaw=30, distance=1.0):
    """The picture is the same wherever `scale / distance` is."""
    box = Box((0, 0.8 * distance), tuple(PACK * scale), yaw=yaw, colour=colour)
    room = render([box], camera_height=0.55 * distance, pitch=30, size=(320, 240))
    return room.frame, room.ids == FIRST_BOX


def test_packs_that_differ_only_in_size_are_told_apart(tmp_path):
    shelf = ds.Gallery(tmp_path)
    shelf.enrol("small", *pack())
    assert shelf.recognise(*pack(scale=1.7, distance=1.7)).name is None
    shelf.enrol("large", *pack(scale=1.25, distance=1.25))
    assert shelf.recognise(*pack(scale=1.25, yaw=40, distance=1.0)).name == "large"
    assert shelf.recognise(*pack(yaw=40, distance=1.25)).name == "small"


def test_a_stranger_is_unknown_and_not_its_nearest_neighbour(tmp_path):
    shelf = ds.Gallery(tmp_path)
    assert shelf.recognise(*pack()).nearest is None
    shelf.enrol("red", *pack())
    match = shelf.recognise(*pack(BLUE))
    assert (match.name, match.nearest) == (None, "red")
    assert shelf.recognise(*pack()).distance < 0.01


@pytest.mark.parametrize("way", ["middle", "box", "loose box", "crop", "cut-out", "colour only"])
def test_every_way_to_point_takes_the_same_object(tmp_path, way):
    frame, mask = pack()
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    tight, window = (
        np.array([x, y, x + width, y + height]),
        np.s_[y - 5 : y + height + 5, x - 5 : x + width + 5],
    )
    camera = replace(frame.camera, cx=frame.camera.cx - x + 5, cy=frame.camera.cy - y + 5)
    in_crop = tight - [x - 5, y - 5] * 2
    view, options, expected = {
        "middle": (frame, {}, tight),
        "box": (frame, {"box": tight}, tight),
        "loose box": (frame, {"box": tight + np.array([-20, -20, 20, 20])}, tight),
        "crop": (ds.Frame(frame.rgb[window], frame.depth[window], camera), {}, in_crop),
        "cut-out": (ds.Frame((frame.rgb * mask[..., None])[window]), {}, in_crop),
        "colour only": (ds.Frame(frame.rgb), {"mask": mask * np.uint8(255)}, tight),
    }[way]
    shelf = ds.Gallery(tmp_path)
    assert shelf.enrol("red", view, **options) == pytest.approx(expected, abs=4)
    assert shelf.recognise(*pack(yaw=40)).name == "red"


def test_the_object_nearest_the_middle_is_not_the_table(tmp_path):
    table, aside = Box((0, 1.5), (1.0, 0.6, 0.7)), Box((0.25, 1.5), tuple(PACK), 0.7, 20, BLUE)
    room = render([table, aside], pitch=35)
    y, x = np.nonzero(room.ids == FIRST_BOX + 1)
    taken = quick(tmp_path).enrol("pack", room.frame)
    assert taken == pytest.approx((x.min(), y.min(), x.max(), y.max()), abs=4)


def test_a_scene_is_named_and_things_of_no_enrolled_size_are_not_embedded(fast, tmp_path):
    packs = [
        Box((x, 0.9), tuple(PACK), yaw=25, colour=c)
        for x, c in [(-0.25, RED), (0, GREEN), (0.25, RED)]
    ]
    room = render([*packs, Box((0, 1.7), (0.6, 0.4, 0.3))], camera_height=0.6, pitch=28)
    labels = np.where(room.ids < FIRST_BOX, 1, 2).astype(np.uint8)
    scene = scene_with(
        room.frame, labels, ("void", "wall", "prop"), ds.Floor(True, 0.6, room.up), model=fast
    )
    shelf = ds.Gallery(tmp_path)
    shelf.enrol("red", *pack())
    named = {
        int(np.median(room.ids[o.mask])) - FIRST_BOX: o.name for o in shelf.name_objects(scene)
    }
    assert named == {0: "red", 1: None, 2: "red", 3: None}
    assert [shelf.recognise_object(room.frame, o).name for o in scene.objects].count("red") == 2
    counting = quick(tmp_path)
    counting.name_objects(scene)
    assert counting.embedder.calls == 4 + 3
    supports = SimpleNamespace(
        frame=room.frame, objects=[replace(o, is_support=True) for o in scene.objects]
    )
    assert [o.name for o in counting.name_objects(supports)] == [None] * 4
    assert counting.embedder.calls == 4 + 3


def test_household_views_are_named_from_three_others(tmp_path, unpacked):
    def view(name, angle):
        stem = unpacked / "household" / name / f"{angle:03d}"
        frame = ds.read_frame(f"{stem}_color.png", f"{stem}_depth.png", depth_unit="mm")
        frame = replace(frame, camera=ds.Camera(525, 525, frame.size[0] / 2, frame.size[1] / 2))
        return frame, frame.depth > 0

    names, shelf = ["alpen_milch", "barilla", "frosties", "mug1", "mug3"], ds.Gallery(tmp_path)
    for name in names:
        for angle in (60, 180, 300):
            shelf.enrol(name, *view(name, angle))
    assert [shelf.recognise(*view(name, 90)).name for name in names] == names
    assert [shelf.recognise(*view(name, 90)).name for name in ("phone", "miree")] == [None, None]


def test_a_printed_pack_is_the_same_turned_or_partly_hidden(tmp_path):
    def printed(seed, turns=0, hidden_columns=0):
        squares = np.random.default_rng(seed).integers(256, size=(6, 4, 3), dtype=np.uint8)
        face = np.rot90(np.kron(squares, np.ones((20, 20, 1), np.uint8)), turns)
        rgb, depth = np.zeros((480, 640, 3), np.uint8), np.full((480, 640), 1.5)
        window = np.s_[200 : 200 + face.shape[0], 300 : 300 + face.shape[1]]
        rgb[window], depth[window] = face, 1.0
        depth[150:400, 300 - hidden_columns : 300 + hidden_columns] = 0.8
        return ds.Frame(rgb, depth, ds.Camera(525, 525, 319.5, 239.5)), depth == 1

    shelf = ds.Gallery(tmp_path)
    shelf.enrol("printed", *printed(0))
    assert max(shelf.recognise(*printed(0, turns)).distance for turns in range(4)) < 0.02
    assert shelf.recognise(*printed(0, 1, hidden_columns=45)).name == "printed"
    assert shelf.recognise(*printed(0, 2, hidden_columns=30)).name == "printed"


def test_products_on_real_tables_are_named_and_the_left_out_are_not(data, fast, tmp_path):
    table = Table(data / "clutter" / "table", fast, tmp_path)
    answers = table.answers(table.queries[::2])
    assert np.mean(answers.named) >= 0.78
    assert np.mean(answers.left_out_unknown + answers.others_unknown) >= 0.88


def test_any_text_is_a_name(tmp_path):
    names = [
        "007",
        "unknown",
        "a/../b",
        "'); DROP TABLE views; --",
        "[red]",
        "牛乳 🥛",
        "a\0b\n",
        " A",
        "a",
    ]
    shelf = quick(tmp_path / "a? #1 %20 ü")
    for name in [*names, "007"]:
        shelf.enrol(name, *pack())
    assert shelf.names() == dict.fromkeys(names, 1) | {"007": 2}
    assert [shelf.remove(name) for name in names] == [2, *[1] * 8]
    with pytest.raises(ds.InputError, match="no object named 'a'"):
        shelf.remove("a")


def test_removal_erases_the_crops_and_other_handles_see_it(tmp_path):
    one, other = quick(tmp_path), quick(tmp_path)
    one.enrol("secret name", *pack())
    assert other.recognise(*pack()).name == "secret name"
    one.remove("secret name")
    one.enrol("blue", *pack(BLUE))
    assert other.recognise(*pack()).nearest == "blue"
    stored = (tmp_path / FILE).read_bytes()
    assert b"secret name" not in stored
    assert stored.count(b"depth_mm.npy") == 2  # one archive's header and its directory


def test_a_new_backbone_describes_the_kept_crops_once(tmp_path):
    quick(tmp_path).enrol("red", *pack())
    assert ds.Gallery(tmp_path).recognise(*pack()).distance < 0.01
    for calls in (4 + 1, 1):
        shelf = quick(tmp_path, Thumbnails("newer"))
        assert shelf.recognise(*pack()).distance < 0.01
        assert shelf.embedder.calls == calls


def test_reading_leaves_the_file_alone(tmp_path):
    quick(tmp_path).enrol("red", *pack())
    before = (tmp_path / FILE).read_bytes()
    quick(tmp_path).recognise(*pack())
    assert (tmp_path / FILE).read_bytes() == before


def of_the_first_recipe(folder):
    """Three views, with descriptions as long as the first release wrote them."""
    for name, colour in ("red", RED), ("green", GREEN), ("blue", BLUE):
        quick(folder).enrol(name, *pack(colour))
    with closing(sqlite3.connect(folder / FILE)) as db, db:
        db.execute("UPDATE descriptions SET recipe = 'cues 1', float16 = zeroblob(3194)")


def test_a_read_only_gallery_of_an_older_recipe_recognises(tmp_path, monkeypatch):
    of_the_first_recipe(tmp_path)
    before, connect = (tmp_path / FILE).read_bytes(), sqlite3.connect
    monkeypatch.setattr(  # file modes do not bind root
        sqlite3, "connect", lambda at, **more: connect(at.replace("mode=rw", "mode=ro"), **more)
    )
    shelf = quick(tmp_path)
    assert [shelf.recognise(*pack(colour)).name for colour in (RED, BLUE)] == ["red", "blue"]
    assert shelf.embedder.calls == 3 * 4 + 2
    assert (tmp_path / FILE).read_bytes() == before


DESCRIBER = """
import os, sys, numpy as np, depthsight as ds

class DiesAtTheSecondView:
    identity, views = "thumbnails", 0

    def embed(self, crops):
        self.views += 1
        return np.ones((len(crops), 65, 384), "f4") if self.views < 2 else os._exit(9)

gallery = ds.Gallery(sys.argv[1])
gallery.embedder = DiesAtTheSecondView()
gallery.recognise(ds.Frame(np.ones((9, 9, 3), "u1")))
"""


def test_describing_again_goes_on_after_a_kill(tmp_path):
    of_the_first_recipe(tmp_path)
    assert subprocess.run([sys.executable, "-c", DESCRIBER, tmp_path]).returncode == 9
    shelf = quick(tmp_path)
    assert shelf.names() == {"blue": 1, "green": 1, "red": 1}
    assert shelf.recognise(*pack(BLUE)).name == "blue"
    assert shelf.embedder.calls == 2 * 4 + 1


WRITER = """
import os, sys, numpy as np
from pathlib import Path
from depthsight.naming.database import ViewDatabase
from depthsight.naming.cutout import Cutout

class Fatal:
    def to_bytes(self):
        return self if sys.argv[2] == "killed" else b"old"

    def __conform__(self, _):  # SQLite asks this when it takes the row, after the crop's
        os._exit(9)

side = int(sys.argv[3])
rgb = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
store = ViewDatabase(Path(sys.argv[1]), True)
for _ in range(25):
    store.add(sys.argv[2], Cutout(rgb, rgb[..., 0] > 9), "old", Fatal())
"""


def write(folder, name, side=20):
    return subprocess.run([sys.executable, "-c", WRITER, folder, name, str(side)]).returncode


def test_two_processes_make_and_fill_one_gallery_at_once(tmp_path):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(write, [tmp_path / "new"] * 2, "ab")) == [0, 0]
    assert quick(tmp_path / "new").names() == {"a": 25, "b": 25}


def test_a_kill_in_mid_write_loses_only_that_view(tmp_path):
    quick(tmp_path).enrol("red", *pack())
    assert write(tmp_path, "killed", side=1200) == 9
    assert (tmp_path / FILE).stat().st_size > 10**6  # half of it had reached the file
    shelf = quick(tmp_path)
    assert shelf.names() == {"red": 1}
    assert shelf.recognise(*pack()).name == "red"


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 2", "upgrade"), ("PRAGMA application_id = 7", "another program")],
)
def test_other_formats_are_refused(tmp_path, statement, message):
    ds.Gallery(tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute(statement)
    with pytest.raises(ds.InputError, match=message):
        ds.Gallery(tmp_path)


def test_what_is_no_gallery_is_refused_and_kept(tmp_path):
    (tmp_path / FILE).write_text("notes " * 99)
    with pytest.raises(ds.InputError, match="not a readable gallery"):
        ds.Gallery(tmp_path)
    with pytest.raises(ds.InputError, match="cannot be a gallery"):
        ds.Gallery(tmp_path / FILE)
    assert (tmp_path / FILE).read_text() == "notes " * 99


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (" ", {}, "give some text"),
        (7, {}, "give some text"),
        ("\udcff", {}, "UTF-8"),
        ("a", {"mask": np.zeros((240, 320), bool)}, "0 pixels"),
        ("a", {"mask": np.ones((320, 240), bool)}, "shape"),
        ("a", {"box": (50, 50, 20, 90)}, "holds no pixels"),
        ("a", {"box": (400, 0, 500, 90)}, "within 320x240"),
        ("a", {"box": (0, 0, np.nan, 9)}, "holds no pixels"),
        ("a", {"box": (0, 0, 9, 9), "mask": np.ones((240, 320))}, "both"),
    ],
)
def test_bad_input_enrols_nothing(tmp_path, name, options, message):
    shelf = quick(tmp_path)
    with pytest.raises(ds.InputError, match=message):
        shelf.enrol(name, pack()[0], **options)
    assert shelf.names() == {}


def test_an_empty_floor_is_not_enrolled(tmp_path):
    with pytest.raises(ds.InputError, match="no object stands out"):
        quick(tmp_path).enrol("a", render(size=(320, 240)).frame)


def test_a_crop_takes_the_focal_length_of_its_whole_frames_camera(tmp_path):
    frame, mask = pack()
    window = np.s_[60:150, 100:220]  # of the frame's shape, so that it could pass for a small copy
    assert mask[window].sum() == mask.sum()
    cv2.imwrite(tmp_path / "rgb.png", frame.rgb[window][..., ::-1])
    cv2.imwrite(tmp_path / "depth.png", np.round(frame.depth[window] * 1000).astype(np.uint16))
    files = tmp_path / "rgb.png", tmp_path / "depth.png"
    view = ViewRequest(*files, "262.5,262.5,159.5,119.5", None, None, None, False)
    shelf = ds.Gallery(tmp_path)
    shelf.enrol("red", frame, mask)
    assert shelf.recognise(view.read("fast", None, None).source).distance < 0.25


def test_the_commands(tmp_path, cli):
    frame, mask = pack()
    cv2.imwrite(tmp_path / "rgb.png", frame.rgb[..., ::-1])
    cv2.imwrite(tmp_path / "depth.png", np.round(frame.depth * 1000).astype(np.uint16))
    cv2.imwrite(tmp_path / "mask.png", mask.view(np.uint8))
    view = "rgb.png", "depth.png", "--camera", "262.5,262.5,159.5,119.5", "--depth-unit", "mm"

    def run(*arguments):
        return cli("objects", *arguments, "--gallery", "shelf", cwd=tmp_path)

    for refused in run("list"), run("enrol", "a", *view, "--box", "1,2,3"):
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert not (tmp_path / "shelf").exists()
    assert "1 view" in run("enrol", "[red]\x1b", *view, "--mask", "mask.png").stdout
    assert run("list").stdout == '"[red]\\x1b": 1 view\n'
    assert json.loads(run("recognise", *view, "--json").stdout)["name"] == "[red]\x1b"
    assert json.loads(run("remove", "[red]\x1b", "--json").stdout)["views"] == 1
