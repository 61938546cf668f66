"""Every model and every lazy result, at four frame sizes, on one thread and on all.

python benchmarks/sizes.py RGB DEPTH CAMERA [MODEL ...]
"""

import sys
from dataclasses import replace

import cv2
from timing import median_ms, yardstick

import depthsight as ds
from depthsight.geometry.points import resize_nearest

SIZES = [(320, 240), (640, 480), (1280, 720), (1920, 1440)]


def resized(frame, size):
    depth, camera = resize_nearest(frame.depth, size), frame.camera.resized(frame.size, size)
    return ds.Frame(cv2.resize(frame.rgb, size), depth, camera)


def row(name, work, inputs, unit, repeats):
    times = [median_ms(lambda x=x: work(x), repeats) / unit for x in inputs]
    print(f"| {name} | " + " | ".join(f"{time:.3f}" for time in times) + " |", flush=True)


def table(frames, names, threads):
    cv2.setNumThreads(threads or -1)
    unit = yardstick(threads)
    print(f"\nThreads: {threads or 'all'}. In yardsticks of {unit:.0f} ms, at {SIZES}")
    for name in names:
        model = ds.load(name, threads=threads)
        repeats = {"fast": 8, "best": 1}.get(name, 2)
        row(name, lambda frame, model=model: model.segment(replace(frame)), frames, unit, repeats)
    scenes = list(ds.load(threads=threads).segment_many(frames))
    for result in ("confidence", "height", "objects"):
        row(result, lambda scene, result=result: getattr(replace(scene), result), scenes, unit, 4)


if __name__ == "__main__":
    source = ds.read_frame(*sys.argv[1:4])
    models = sys.argv[4:] or ["fast", "best", "paper", "paper-sp", "paper-crf", "paper-multiscale"]
    for thread_count in (None, 1):
        table([resized(source, size) for size in SIZES], models, thread_count)
