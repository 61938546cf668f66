"""What the first release wrote still opens, and the paths that its manual shows still hold."""

import json
import os
import pkgutil
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from labelled import NAMES, write_folder
from rooms import FIRST_BOX, Box, render

import depthsight as ds

FIRST_RELEASE = "2c99a20"
STEPS, STOPPED_AT = 12, 5
COLOURS = {"red tin": (200, 40, 40), "blue [tin] ü": (40, 60, 200), "stranger": (40, 170, 60)}

# Run by the first release's code, in the folder of the data.
FIRST_RELEASE_WRITES = f"""
import json, shutil
from pathlib import Path
import numpy as np
import depthsight as ds
from depthsight.training import loop
from depthsight.training.own import train_own

assert Path(ds.__file__).is_relative_to(Path.cwd()), ds.__file__
save, loop._CHECKPOINT_SECONDS = loop._Run.save, -1

def save_and_copy(run, path):
    save(run, path)
    if run.step == {STOPPED_AT}:
        shutil.copytree("model", "unfinished")

loop._Run.save = save_and_copy
train_own("data", "model", depth_unit="mm", steps={STEPS})
frame = list(ds.read_frames("data", depth_unit="mm"))[-1]
np.save("labels.npy", ds.load("model").segment(frame).labels)

def view(name):
    with np.load(f"{{name}}.npz") as x:
        return ds.Frame(x["rgb"], x["depth"], ds.Camera(*x["camera"])), x["mask"]

gallery = ds.Gallery("gallery")
for index, name in enumerate({list(COLOURS)[:2]!a}):
    gallery.enrol(name, *view(f"{{index}}-30"))
names = [gallery.recognise(*view(f"{{index}}-40")).name for index in range(3)]
Path("names.json").write_text(json.dumps(names))
"""


def tin(colour, yaw):
    box = Box((0, 0.8), (0.12, 0.07, 0.2), yaw=yaw, colour=colour)
    room = render([box], camera_height=0.55, pitch=30, size=(320, 240))
    return room.frame, room.ids == FIRST_BOX


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder with the first release's gallery, model and unfinished run, and its answers."""
    folder = tmp_path_factory.mktemp("first-release").resolve()
    command = ["git", "-C", Path(__file__).parents[2], "archive", FIRST_RELEASE, "src"]
    source = subprocess.run(command, capture_output=True, check=False)
    if source.returncode:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"commit {FIRST_RELEASE} is not in this checkout; clone it with its history")
    subprocess.run(["tar", "-x"], input=source.stdout, cwd=folder, check=True)
    write_folder(folder / "data", 3, (320, 240))
    for index, colour in enumerate(COLOURS.values()):
        for yaw in 30, 40:
            frame, mask = tin(colour, yaw)
            arrays = {"rgb": frame.rgb, "depth": frame.depth, "mask": mask}
            np.savez(folder / f"{index}-{yaw}", camera=astuple(frame.camera), **arrays)
    paths = {"PYTHONPATH": str(folder / "src"), "DEPTHSIGHT_CACHE": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", FIRST_RELEASE_WRITES],
        cwd=folder,
        env=os.environ | paths,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder


def share_of_same_labels(written, model):
    *_, frame = ds.read_frames(written / "data", depth_unit="mm")
    scene, then = ds.load(written / model).segment(frame), np.load(written / "labels.npy")
    assert scene.class_names == NAMES
    assert set(np.unique(then)) == {1, 2, 3}
    return np.mean(scene.labels == then)


def test_a_gallery_gives_the_same_names(written):
    gallery = ds.Gallery(written / "gallery", create=False)
    assert gallery.names() == dict.fromkeys(list(COLOURS)[:2], 1)
    names = [gallery.recognise(*tin(colour, 40)).name for colour in COLOURS.values()]
    assert names == json.loads((written / "names.json").read_text()) == [*list(COLOURS)[:2], None]


def test_a_model_gives_the_same_labels(written):
    assert share_of_same_labels(written, "model") >= 0.97


def test_an_unfinished_run_goes_on_from_its_checkpoint(written, monkeypatch):
    from depthsight.training import loop
    from depthsight.training.own import train_own

    descend, steps = loop._Run.descend, []
    monkeypatch.setattr(loop._Run, "descend", lambda *a: (steps.append(a[0].step), descend(*a)))
    train_own(written / "data", written / "unfinished", depth_unit="mm", steps=STEPS)
    assert steps == list(range(STOPPED_AT, STEPS))
    assert share_of_same_labels(written, "unfinished") >= 0.97


@pytest.mark.parametrize(
    "path",
    [
        "io.nav2:write_map",
        "training.own:train_own",
        "datasets.open:open_dataset",
        "evaluation.segmentation:evaluate",
        "geometry.floor:find_floor",
        "geometry.points:Surface",
        "objects.classifier:ObjectClassifier",
        "viz.paper_figure:paper_figure",
    ],
)
def test_a_path_of_the_manual_is_a_real_home(path):
    thing = pkgutil.resolve_name(f"depthsight.{path}")
    assert f"{thing.__module__}:{thing.__name__}" == f"depthsight.{path}"
