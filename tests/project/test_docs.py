"""Runs the `python` and `sh` blocks of the README and of every page, top to bottom."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from recordings import OPTICAL, PERIOD, START, recording

from depthsight.datasets import nyuv2
from depthsight.datasets.open import open_dataset

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^ *```", re.M | re.S)

# A page's Python blocks share their variables, and all its blocks share their files.
RUNNER = """
import json, subprocess, sys, textwrap
variables = {"__name__": "__main__"}
for place, language, code in json.loads(sys.argv.pop()):
    print("running", place, flush=True)
    if language == "sh":
        subprocess.run(["bash", "-euo", "pipefail", "-c", textwrap.dedent(code)], check=True)
    else:
        exec(compile(textwrap.dedent(code), place, "exec"), variables)
"""


def examples(page):
    text = page.read_text("utf-8")
    return [
        (f"{page.name}:{text.count(chr(10), 0, match.start()) + 1}", match[2], match[3])
        for match in FENCE.finditer(text)
        if match[2] in ("python", "sh")
    ]


def run_examples(page, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        [sys.executable, "-c", RUNNER, json.dumps(examples(page))],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


def write_camera(path):
    matrix = {"rows": 3, "cols": 3, "data": nyuv2.CAMERA.matrix.ravel().tolist()}
    size = {"image_width": 640, "image_height": 480}
    path.write_text(yaml.safe_dump(size | {"camera_matrix": matrix}))


def copy_frames(source, names, folder, parts):
    for old, new in parts.items():
        (folder / new).mkdir(parents=True)
        for name in names:
            shutil.copyfile(source / old / f"{name}.png", folder / new / f"{name}.png")
    write_camera(folder / "camera.yaml")


@pytest.fixture(scope="module")
def reader_files(data, unpacked, tmp_path_factory):
    """What the pages take a reader to have. The first frame shows floor and furniture."""
    folder, source = tmp_path_factory.mktemp("reader"), unpacked / "nyuv2"
    shared, data = data, open_dataset(source, 4)

    def least_class(name):
        labels = cv2.imread(str(source / "labels4" / f"{name}.png"), cv2.IMREAD_UNCHANGED)
        return np.bincount(labels.ravel(), minlength=5)[1:].min()

    names = sorted(data.train, key=least_class, reverse=True)[:4]
    for part in ("rgb", "depth"):
        shutil.copyfile(source / part / f"{names[0]}.png", folder / f"{part}.png")
    write_camera(folder / "camera.yaml")
    pair = {"rgb": "rgb", "depth": "depth"}
    copy_frames(source, names[:3], folder / "frames", pair)
    copy_frames(source, names, folder / "my-data", pair | {"labels4": "labels"})
    shutil.copyfile(source / "classes4.txt", folder / "my-data" / "classes.txt")

    with recording(tmp_path_factory.mktemp("bag"), "mcap") as bag:
        bag.info("/camera/color/camera_info", nyuv2.CAMERA, (640, 480))
        bag.link("base_link", "camera_link", (0, 0, 1.3), (0, 0.087, 0, 0.996))  # 10° down
        bag.link("camera_link", "colour", (0, 0, 0), OPTICAL)
        for index, name in enumerate(names[:3]):
            frame, stamp = data.read(name).frame, START + index * PERIOD
            millimetres = np.rint(frame.depth * 1000).astype(np.uint16)
            bag.image("/camera/color/image_raw", frame.rgb, "rgb8", stamp)
            bag.image("/camera/aligned_depth_to_color/image_raw", millimetres, "16UC1", stamp)
    shutil.copyfile(bag.path, folder / "run.mcap")
    (folder / "scan").mkdir()
    for pattern in ("camera*", "frame-0000[0-3]0.*"):
        for file in (shared / "sequences" / "kitchen").glob(pattern):
            shutil.copyfile(file, folder / "scan" / file.name)
    return folder


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_the_examples_run(page, reader_files, unpacked, tmp_path):
    shutil.copytree(reader_files, tmp_path, dirs_exist_ok=True)
    for name in ("nyuv2", "uw", "household"):
        (tmp_path / name).symlink_to(unpacked / name)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = run_examples(page, tmp_path)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize(
    "broken", ["```sh\nfalse | cat\ntrue\n```", "```python\nassert n == 2\n```"]
)
def test_a_broken_example_fails(broken, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nn = 1\n```\n\n```console\nfalse\n```\n\n{broken}\n")
    done = run_examples(page, tmp_path)
    assert done.returncode != 0
    assert done.stdout.splitlines() == ["running page.md:1", "running page.md:9"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = FENCE.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
