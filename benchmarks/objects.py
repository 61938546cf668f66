"""What `scene.objects` and the gallery cost: python benchmarks/objects.py DATA

DATA holds `nyuv2`, whose cluttered rooms are the dearest case, and `household`.
"""

import argparse
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from object_views import ENROLLED, household_names, household_view
from timing import side_by_side, yardstick_job

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.geometry.points import resize_nearest
from depthsight.naming.database import FILE

SIZES = (320, 240), (640, 480), (1280, 720), (1920, 1440)
VIEWS = 10_000


def resized(frame, size):
    camera = frame.camera.resized(frame.size, size)
    return ds.Frame(cv2.resize(frame.rgb, size), resize_nearest(frame.depth, size), camera)


def fresh_objects(scene):
    """A copy has nothing cached, so the confidence that finding needs is paid for too."""
    return replace(scene).objects


def show(title, jobs, threads):
    yardstick, *times = side_by_side([yardstick_job(threads), *jobs], 8)
    mean, most = np.mean(times), max(times)
    print(
        f"{title:<30}{mean:6.1f} ms {mean / yardstick:.3f} yardsticks, max {most / yardstick:.3f}"
    )


def fill(gallery, folder):
    """Enrols one real view of each object, then copies the rows under further names."""
    for name in household_names(folder):
        gallery.enrol(name, *household_view(folder, name, ENROLLED[0]))
    real = len(gallery.names())
    with closing(sqlite3.connect(gallery.folder / FILE)) as db, db:
        for view in range(real + 1, VIEWS + 1):
            db.execute("INSERT INTO views VALUES (?, ?)", [view, f"copy {view // 3}"])
            query = (
                "INSERT INTO descriptions SELECT ?, recipe, float16 FROM descriptions WHERE id = ?"
            )
            db.execute(query, [view, view % real + 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    model, dataset = ds.load("fast", threads=options.threads), open_dataset(options.data / "nyuv2")
    frames = [dataset.read(name).frame for name in dataset.train[:: len(dataset.train) // 8 + 1]]
    for size in SIZES:
        scenes = [model.segment(resized(frame, size)) for frame in frames]
        jobs = [partial(fresh_objects, scene) for scene in scenes]
        show(f"scene.objects, {size[0]}x{size[1]}", jobs, options.threads)
    with tempfile.TemporaryDirectory() as temporary:
        gallery, folder = ds.Gallery(temporary, threads=options.threads), options.data / "household"
        fill(gallery, folder)
        views = [household_view(folder, name, 90) for name in household_names(folder)[::8]]
        jobs = [partial(gallery.recognise, *view) for view in views]
        show(f"recognise among {VIEWS:,} views", jobs, options.threads)


if __name__ == "__main__":
    main()
