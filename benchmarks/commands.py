"""The command line: start-up, one warm pair, a folder against memory, and each writer.

python benchmarks/commands.py [--model NAME] [--frames N]
python benchmarks/commands.py --memory       # 500 and 5,000 frames; takes minutes
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from timing import median_ms, yardstick

import depthsight as ds
from depthsight.geometry.points import resize_nearest
from depthsight.io.writers.mcap import open_mcap
from depthsight.io.writers.record import describe
from depthsight.pipeline.demo import motorcycle
from depthsight.pipeline.outputs import encode_outputs
from depthsight.pipeline.run import run_files
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.sinks import Destination
from depthsight.pipeline.sources import Sources
from depthsight.pipeline.stages import Stages
from depthsight.viz.palette import palette
from depthsight.viz.viewer import saved_view

SIZES = [(320, 240), (640, 480), (1280, 720), (1920, 1440)]
# A child's peak memory starts from its parent's, so a small process stands between the two.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def frame_at(size):
    frame = motorcycle().read()
    rgb, depth = cv2.resize(frame.rgb, size), resize_nearest(frame.depth, size)
    return ds.Frame(rgb, depth, frame.camera.resized(frame.size, size))


def write_folder(folder, frame, count):
    """`count` PNG pairs, compressed as PNG usually is."""
    millimetres = np.rint(frame.depth * 1000).astype(np.uint16)
    for kind, pixels in (("rgb", frame.rgb[..., ::-1]), ("depth", millimetres)):
        first = folder / kind / "00000.png"
        first.parent.mkdir(parents=True)
        cv2.imwrite(str(first), pixels, [cv2.IMWRITE_PNG_COMPRESSION, 6])
        for number in range(1, count):
            os.link(first, first.with_stem(f"{number:05}"))
    np.savetxt(folder / "intrinsics.txt", frame.camera.matrix)
    return folder


def command(*arguments, repeats=1):
    """Median seconds and peak megabytes of a `depthsight` process."""
    line = [sys.executable, "-c", MEASURE, sys.executable, "-m", "depthsight", *map(str, arguments)]
    runs = [list(map(float, subprocess.check_output(line).split())) for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def processes(folder, out, options):
    pair = folder / "rgb/00000.png", folder / "depth/00000.png"
    segment = "segment", *pair, "--camera", folder / "intrinsics.txt", *options, "--out", out
    command(*segment)  # compiles the model, if this is the first time
    for title, arguments in {
        "--help": ["--help"],
        "segment --help": ["segment", "--help"],
        "segment, a finished pair": segment,
        "segment, a warm pair": [*segment, "--overwrite"],
    }.items():
        print("{:28}{:6.2f} s{:7.0f} MB".format(title, *command(*arguments, repeats=3)))


def folder_rates(folder, out, settings, model, count):
    frame = next(ds.read_frames(folder))

    def in_memory():
        for _ in range(count):
            model.segment(ds.Frame(frame.rgb, frame.depth, frame.camera))

    def from_folder(settings):
        destination = Destination(out, overwrite=True)
        jobs = run_files(Sources((folder,)), Stages(settings, model), destination)
        assert sum(job.error is None for job in jobs) == count

    works = {
        "in memory": in_memory,
        "folder, --labels-only": partial(
            from_folder, replace(settings, outputs=("labels",), objects=False)
        ),
        "folder, default outputs": partial(from_folder, settings),
    }
    seconds = dict.fromkeys(works, float("inf"))
    for _ in range(2):
        for title, work in works.items():
            start = time.perf_counter()
            work()
            seconds[title] = min(seconds[title], time.perf_counter() - start)
    for title, taken in seconds.items():
        share = seconds["in memory"] / taken
        print(f"{title:28}{count / taken:6.1f} frames/s{share:7.2f} of the in-memory rate")


def writers(out, model):
    rows, names = {}, model.class_names
    for size in SIZES:
        scene = model.segment(frame_at(size), camera_height=1.08)
        works = {"record": partial(describe, scene)} | {
            kind: partial(encode_outputs, scene, Settings(outputs=(kind,)))
            for kind in ("labels", "overlay", "height", "summary", "ply", "grid")
        }
        with (
            open_mcap(out / "run.mcap", palette(names)) as mcap,
            saved_view(out / "run.rrd", names) as rrd,
        ):
            works |= {"mcap": partial(mcap, scene, describe(scene)), "rrd": partial(rrd, scene)}
            for kind, work in works.items():
                rows.setdefault(kind, []).append(median_ms(work, 3))
    print(f"{'ms a frame':12}" + "".join(f"{f'{w}x{h}':>11}" for w, h in SIZES))
    for kind, times in rows.items():
        print(f"{kind:12}" + "".join(f"{ms:11.1f}" for ms in times))


def memory(scratch, options):
    for count in (500, 5000):
        folder = write_folder(scratch / str(count), frame_at((640, 480)), count)
        arguments = folder, *options, "--labels-only", "--out", scratch / f"out{count}"
        print("{:5} frames{:8.1f} s{:7.0f} MB".format(count, *command("segment", *arguments)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--memory", action="store_true")
    given = parser.parse_args()
    options = ["--model", given.model, *(["--threads", given.threads] if given.threads else [])]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if given.memory:
            return memory(scratch, options)
        print(f"one yardstick is {yardstick(given.threads):.1f} ms")
        folder = write_folder(scratch / "frames", frame_at((640, 480)), given.frames)
        processes(folder, scratch / "pair", options)
        model = ds.load(given.model, threads=given.threads)
        folder_rates(folder, scratch / "out", Settings(given.model), model, given.frames)
        writers(scratch, model)


if __name__ == "__main__":
    main()
