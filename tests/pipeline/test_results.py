"""Nothing of the user's is replaced unasked, and no result is half old and half new."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import painted
import pytest
import yaml

LABELS, RECEIPT = Path("out/0000_labels.png"), Path("out/0000.depthsight.json")


def everything(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def edit(path):
    """One byte, so that the size stays."""
    content = bytearray(path.read_bytes())
    content[-20] ^= 1
    path.write_bytes(content)


@pytest.fixture
def other(pair):
    """Another frame of the same name."""
    return *painted.write_pair(Path("other"), 0, painted.room(30)), *pair[2:]


@pytest.mark.parametrize("options", [(), ("--classes", 2)])
@pytest.mark.parametrize("name", ["0000_labels.png", "0000_height.npy"])
def test_an_edited_result_is_kept_unless_overwritten(segment, pair, options, name):
    segment(*pair, *options, "--out", "fresh")
    segment(*pair)
    edit(Path("out", name))
    before, run = everything(), segment(*pair, *options)
    assert run.status == 2 and f"{name}: has changed" in run.stderr and "--overwrite" in run.stderr
    assert everything() == before
    assert segment(*pair, *options, "--overwrite").status == 0
    assert everything()[name] == everything("fresh")[name]


def test_the_result_of_another_input_is_kept_or_goes_whole(segment, pair, other, contents):
    segment(*pair, "--ply", "--grid")
    before, run = everything(), segment(*other, "--labels-only")
    assert run.status == 2 and "another input" in run.stderr and everything() == before
    assert segment(*other, "--labels-only", "--out", "fresh").status == 0
    assert segment(*other, "--labels-only", "--overwrite").status == 0
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize("part", [0, 1])
def test_other_pixels_under_the_same_path_are_another_input(segment, pair, other, part):
    segment(*pair)
    shutil.copy(other[part], pair[part])
    assert "another input" in segment(*pair).stderr


def test_another_recording_of_the_same_name_is_another_input(segment, monkeypatch):
    bag = painted.write_bag(Path("monday"), 2)
    assert segment(bag).status == segment(bag, "--depth-unit", 900).status == 0
    monkeypatch.setattr(painted, "room", lambda n=0, room=painted.room: room(n + 20))
    assert segment(painted.write_bag(Path("tuesday"), 2)).stderr.count("another input") == 2


def test_the_same_frame_read_in_another_way_needs_no_asking(segment, pair):
    for arguments in (pair[:1], pair[:2], pair, (*pair, "--depth-unit", 900), pair):
        run = segment(*arguments)
        assert (run.status, run.computed) == (0, ["0000"])
    assert segment(shutil.copy(pair[0], "."), *pair[1:], "--classes", 2).status == 0


def test_earlier_files_stay_only_while_they_show_the_same_scene(segment, pair):
    segment(*pair, "--ply")
    segment(*pair, "--grid")
    assert {"0000_cloud.ply", "0000_grid.pgm"} <= set(everything())
    segment(*pair, "--labels-only", "--classes", 2)
    assert set(everything()) == {LABELS.name, RECEIPT.name}


def test_a_damaged_receipt_vouches_for_nothing(segment, pair):
    segment(*pair)
    RECEIPT.write_bytes(b"")
    assert "--overwrite" in segment(*pair, "--classes", 2).stderr
    assert segment(*pair, "--classes", 2, "--overwrite").status == 0


def as_format_1():
    record = json.loads(RECEIPT.read_text())["record"]
    paths = {kind: Path(path) for kind, path in record["files"].items()}
    sizes = {kind: path.stat().st_size for kind, path in paths.items()}
    claimed = [path.name for path in paths.values()]
    old = {"format_version": 1, "record": record, "claimed": claimed, "key": "0", "bytes": sizes}
    RECEIPT.write_text(json.dumps(old))


def test_a_folder_of_format_1_is_as_safe(segment, pair, other):
    segment(*pair, "--ply")
    as_format_1()
    assert "another input" in segment(*other).stderr
    assert segment(*pair, "--classes", 2).status == 0 and "0000_cloud.ply" not in everything()
    as_format_1()
    edit(LABELS)
    os.utime(LABELS, (RECEIPT.stat().st_mtime + 1,) * 2)
    assert "has changed" in segment(*pair).stderr
    assert segment(*pair, "--overwrite").status == 0


def test_a_full_disk_is_named_and_leaves_the_old_result(segment, pair, other, full_disk):
    segment(*pair, "--grid")
    before = everything()
    with full_disk(100_000):
        run = segment(*other, "--ply", "--grid", "--overwrite")
    assert run.status == 2 and "error: out/0000_" in run.stderr and everything() == before


def test_a_run_that_dies_at_any_step_mixes_nothing(segment, pair, other, monkeypatch, contents):
    segment(*pair, "--labels-only", "--grid", "--out", "old")
    segment(*other, "--labels-only", "--grid", "--out", "new")
    old, new, seen = contents("old").items(), contents("new").items(), []
    shutil.copytree("old", "out")

    def watched(step):
        def run(*arguments):
            seen.append(shutil.copytree("out", f"step{len(seen)}"))
            return step(*arguments)

        return run

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", watched(os.replace))
        segment(*other, "--labels-only", "--grid", "--overwrite")
    assert len(seen) == 4
    for folder in seen:
        assert contents(folder).items() <= old or contents(folder).items() <= new
        assert segment(*other, "--labels-only", "--grid", "--out", folder).status == 0
        assert contents(folder).items() == new


def test_two_frames_of_one_name_get_two_results(segment):
    for folder, name, number in (("a", "b-1.png", 0), ("a-b", "1.png", 30)):
        for path in painted.write_pair(Path("both", folder), number):
            path.rename(path.with_name(name))
    run = segment("both", "--json")
    assert run.status == 0 and len({record["frame"] for record in run.records}) == 2
    assert len(list(Path("out").glob("*_labels.png"))) == 2
    assert segment("both").computed == []


@pytest.mark.parametrize("stem", ["x" * 249, "ü" * 124])
def test_names_too_long_for_their_files_are_shortened_apart(segment, frames, stem):
    for path in list(frames.glob("*/*.png")):
        path.rename(path.with_stem(stem + path.stem[-1]))
    run = segment(frames, "--json", "--grid")
    assert [record["frame"] for record in run.records] == [stem + n for n in "0123"]
    assert len({np.load(record["files"]["height"]).tobytes() for record in run.records}) == 4
    files = run.records[0]["files"]
    assert (
        yaml.safe_load(Path(files["grid"]).read_bytes())["image"] == Path(files["grid_image"]).name
    )
    assert segment(frames, "--grid").computed == []


def test_results_beside_their_input_are_taken_for_no_frame_and_no_calibration(segment):
    shown, flat = painted.room().frame, Path("flat")
    flat.mkdir()
    for path, name in zip(painted.write_pair(Path("pair"), 0), ("rgb_1", "depth_1"), strict=True):
        path.rename(flat / f"{name}.png")
    np.savetxt(flat / "intrinsics.txt", shown.camera.matrix)
    pair = flat / "rgb_1.png", flat / "depth_1.png", "--camera", "150,150,80,60"
    assert segment(*pair, "--out", flat, "--grid", "--ply").status == 0
    run = segment(flat, "--json")
    [record] = run.records
    assert run.status == 0 and record["camera"] == pytest.approx(vars(shown.camera))
