"""The time and the memory of a map.

python benchmarks/map_speed.py add DATA/sequences/kitchen
python benchmarks/map_speed.py command DATA/sequences/kitchen_30hz
python benchmarks/map_speed.py building [--rooms 34]

`building` maps generated rooms of 30 square metres each, with noisy depth and 40 classes.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import yardstick

import depthsight as ds

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from walks import box, circling, exact_scene, looking, shell


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def add(source):
    model, room, times = ds.load(), ds.Map(), []
    for scene in map(model.segment, ds.read_frames(source)):
        scene = scene.with_objects(scene.objects)
        times.append(1000 * seconds(lambda scene=scene: room.add(scene)))
    unit = yardstick()
    median, mean, most = np.array([np.median(times), np.mean(times), max(times)]) / unit
    print(f"{room}; a yardstick is {unit:.0f} ms")
    print(f"add, in yardsticks: median {median:.3f}, mean {mean:.3f}, most {most:.3f}")


def command(source):
    frames, times = sum(1 for _ in ds.read_frames(source)), []
    for limit in (1, 1, frames):
        with tempfile.TemporaryDirectory() as out:
            line = [sys.executable, "-m", "depthsight", "map", source, "--out", out]
            line += ["--max-frames", str(limit)]
            times.append(seconds(lambda line=line: subprocess.run(line, check=True, stdout=-1)))
    unit = yardstick() / 1000
    whole, further = times[2] / frames / unit, (times[2] - times[1]) / (frames - 1) / unit
    print(f"{frames} frames in {times[2]:.2f} s, one in {times[1]:.2f} s")
    print(f"yardsticks a frame: {whole:.2f} with the start, {further:.2f} for each further one")


def furnished_scenes():
    """One room, from its walls inward and from its middle to the floor, walls and ceiling."""
    rng, names = np.random.default_rng(0), ds.load().class_names
    places = [(x, y, 0) for x in (-2.7, -0.4, 1.9) for y in (-2.4, -0.3, 1.9)]
    pieces = shell() + [box(p, np.add(p, (0.8, 0.5, rng.uniform(0.4, 1.2)))) for p in places]
    headings = np.exp(1j * np.radians(np.arange(0, 360, 45)))
    poses = [
        looking((0, 0.8, 1.4), (h.real, h.imag + 0.8, z)) for z in (0.6, 1.4, 2.3) for h in headings
    ]
    for pose in [*circling(8), *poses]:
        scene = exact_scene(pieces, pose, (640, 480))
        depth = scene.frame.depth
        depth += 0.0015 * depth**2 * rng.standard_normal(depth.shape, np.float32)
        scores = np.pad(scene.scores[::2, ::2], ((0, 0), (0, 0), (0, 40 - scene.scores.shape[2])))
        yield replace(scene, scores=scores, class_names=names)


def building(rooms):
    scenes, room, times = list(furnished_scenes()), ds.Map(), []
    for number in range(rooms):
        shift = np.outer((6.2 * (number % 6), 5.2 * (number // 6), 0, 0), (0, 0, 0, 1))
        for scene in scenes:
            scene = replace(scene, frame=replace(scene.frame, pose=scene.frame.pose + shift))
            times.append(1000 * seconds(lambda scene=scene: room.add(scene)))
    with tempfile.TemporaryDirectory() as out:
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        saving = seconds(lambda: room.save(out))
        size = (Path(out) / "map.npz").stat().st_size / 2**30
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{30 * rooms} square metres: {room}, {len(room.objects)} things")
        opening = seconds(lambda: ds.Map.open(out))
    first, last = np.mean(times[: len(scenes)]), np.mean(times[-len(scenes) :])
    unit = yardstick()
    print(f"add: {first / unit:.3f} yardsticks in the first room, {last / unit:.3f} in the last")
    print(f"the process: {grown:.2f} GB, and {peak:.2f} GB at its peak while it saves")
    print(f"save {saving:.1f} s, open {opening:.1f} s, {size:.2f} GB on disk")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["add", "command", "building"])
    parser.add_argument("source", nargs="?")
    parser.add_argument("--rooms", type=int, default=34)
    options = parser.parse_args()
    if options.kind == "building":
        building(options.rooms)
    else:
        {"add": add, "command": command}[options.kind](options.source)


if __name__ == "__main__":
    main()
