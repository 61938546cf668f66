"""The tracker: python benchmarks/tracking.py {sequences,shelf,rates} [FOLDER]

sequences  floor, flips, agreement and ids on the recordings in FOLDER, with poses and without
shelf      what is put and taken on rendered shelves
rates      against `segment`, with objects, on FOLDER/kitchen_30hz and on one noisy still view
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import side_by_side

import depthsight as ds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import following
import sequences
import shop


def tracked(model, frames):
    tracker = ds.Tracker(model)
    return map(tracker.segment, frames)


def recording(folder, name):
    return [replace(frame, pose=pose) for frame, pose in sequences.posed_frames(folder / name)]


def floor_shares(scenes, heights):
    """Of the frames since the floor was first known: within 10 cm, and further off."""
    known = np.array([scene.floor.source is not None for scene in scenes])
    errors = np.abs([scene.floor.camera_height or np.nan for scene in scenes] - heights)
    errors = np.where(known, errors, np.nan)[known.argmax() :]
    return np.mean(errors <= 0.1), np.mean(errors > 0.1)


def score_sequences(model, options):
    print("recording     run        floor  wrong  flips  agree  model  objects  switches  changes")
    for name in options.only or sequences.ROOMS:
        frames = recording(options.folder, name)
        up, level = sequences.true_floor(options.folder / sequences.ROOMS[name])
        heights = np.array([frame.pose[:3, 3] @ up - level for frame in frames])
        singles = list(model.segment_many(frames))
        runs = {
            "segment": singles,
            "poses": tracked(model, frames),
            "no poses": tracked(model, (replace(frame, pose=None) for frame in frames)),
        }
        for run, results in runs.items():
            scenes = list(results)
            shares = [
                *floor_shares(scenes, heights),
                following.flips(frames, scenes),
                np.mean(
                    [np.mean(a.labels == b.labels) for a, b in zip(scenes, singles, strict=True)]
                ),
                np.mean([scene.is_fresh for scene in scenes]),
            ]
            row = f"{name:<14}{run:<9}" + "".join(f"{100 * x:7.1f}" for x in shares)
            row += f"{np.mean([len(scene.objects) for scene in scenes]):9.1f}"
            if run != "segment":
                switched, followed = following.id_switches(frames, scenes)
                row += f"{switched:5}/{followed:<5}{sum(len(x.changes) for x in scenes):8}"
            print(row, flush=True)


def score_shelves(model, options):
    told = {}
    for seed in range(200, 200 + options.shelves):
        shelf = shop.Shop(seed)
        for name, (takes, expected) in shelf.stories().items():
            changes = [x for scene in tracked(model, shelf.frames(takes)) for x in scene.changes]
            told.setdefault(name, []).append(shelf.tells(changes, expected))
    for name, flags in told.items():
        print(f"{name:<28}{sum(flags)} of {len(flags)}")
    print(f"{'all':<28}{np.sum(list(told.values()))} of {len(told) * options.shelves}")


def time_rates(model, options):
    walk, rng = recording(options.folder, "kitchen_30hz"), np.random.default_rng(0)
    cases = {
        "kitchen_30hz": walk,
        "kitchen_30hz without poses": [replace(frame, pose=None) for frame in walk],
        "a still view with noise": [shop.noisy(walk[20], rng) for _ in range(60)],
    }
    for name, frames in cases.items():
        works = [
            lambda frames=frames: [len(model.segment(frame).objects) for frame in frames],
            lambda frames=frames: [len(scene.objects) for scene in tracked(model, frames)],
        ]
        single, with_tracker = side_by_side(works, options.repeats, rounds=1)
        print(f"{name:<28}{single / with_tracker:5.1f} times the rate of segment", flush=True)


def main():
    jobs = {"sequences": score_sequences, "shelf": score_shelves, "rates": time_rates}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("data/sequences"))
    parser.add_argument("--only", nargs="+", choices=sequences.ROOMS)
    parser.add_argument("--shelves", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    jobs[options.job](ds.load(options.model, threads=options.threads), options)


if __name__ == "__main__":
    main()
