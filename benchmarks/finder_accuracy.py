"""How right `scene.objects` is: python benchmarks/finder_accuracy.py DATA NYUV2

DATA holds `clutter/table`, `clutter/shelf` and `nyuv2/regions.zip`. NYUV2 is the unpacked frames.
"""

import argparse
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

import depthsight as ds
from depthsight.datasets.dataset import hold_out
from depthsight.datasets.open import open_dataset
from depthsight.evaluation.objects import (
    OverlapScores,
    PanopticScores,
    PlacementScores,
    goods,
    region_classes,
)
from depthsight.geometry.points import resize_nearest
from depthsight.objects.roles import Kind
from depthsight.progress import track
from depthsight.scene import id_map
from depthsight.training.finder import crowds
from depthsight.training.rendering.picture import render
from depthsight.training.rendering.sensor import sensed
from depthsight.training.rendering.textures import Textures

BUILDING = {"void", "wall", "floor", "ceiling", "door", "window", "blinds", "otherstructure"}
VALIDATION_SHARE = 0.1
WORST = 5
PARTS = ("table", "shelf", "crowds", "rooms")
CROWDS, SIZE, LEAST_PIXELS = 30, (640, 480), 200


def clutter_frames(folder, every=1):
    """Each frame with its true id map."""
    for path in sorted((folder / "rgb").iterdir())[::every]:
        name = f"{path.stem}.png"
        frame = ds.read_frame(path, folder / "depth" / name, camera=folder / "camera.json")
        yield frame, np.asarray(Image.open(folder / "instances" / name))


def room_frames(data, nyuv2, split="test", every=1):
    """Each frame with its true id map, and the class of each id among NYUv2's 40."""
    dataset = open_dataset(nyuv2, 40)
    validation = hold_out(dataset.train, VALIDATION_SHARE)[1]
    names = {"train": dataset.train, "validation": validation, "test": dataset.test}[split]
    with zipfile.ZipFile(data / "nyuv2" / "regions.zip") as archive:
        for name in track(names[::every], "Rooms"):
            sample = dataset.read(name)
            regions = np.asarray(Image.open(archive.open(f"{name}.webp")).convert("L"))
            yield sample.frame, regions, region_classes(regions, sample.labels)


def crowd_textures(nyuv2):
    """Prints from the frames that the finder did not train on."""
    dataset = open_dataset(nyuv2)
    photos = [dataset.read(name).frame.rgb for name in hold_out(dataset.train, VALIDATION_SHARE)[1]]
    return Textures.draw(photos, 300, np.random.default_rng(7))


def crowd_frames(layout, textures, every=1):
    """Rendered scenes with a sensor's faults, and the ids of the goods that show well enough."""
    camera = ds.Camera.usual(SIZE)
    for number in range(0, CROWDS, every):
        rng = np.random.default_rng([7, number])
        items, pose = layout(textures, rng)
        view = render([x for item in items for x in item.parts], camera, pose, SIZE, textures, rng)
        ids = [i * (x.kind == Kind.PROP) for i, x in enumerate(items, 1) for _ in x.parts]
        truth = np.array([*ids, 0])[view.solid]
        truth *= (np.bincount(truth.ravel()) >= LEAST_PIXELS)[truth]
        depth = sensed(view.frame.depth[::2, ::2].copy(), camera.resized(SIZE, (320, 240)), rng)
        frame = ds.Frame(view.frame.rgb, resize_nearest(depth, SIZE), camera, name=str(number))
        if truth.any():
            yield frame, truth


def stock(objects):
    """A rendered scene marks all its goods, whatever their size."""
    return [thing for thing in objects if not thing.is_support]


def score_clutter(model, title, frames, scored=goods):
    scores, names = OverlapScores(), []
    for frame, truth in frames:
        scores.add(truth, id_map(scored(model.segment(frame).objects), truth.shape))
        names.append(frame.name)
    worst = sorted(zip(scores.frame_f, names, strict=True))[:WORST]
    print(f"{title}, {len(names)} frames: F {scores.f:.1f}, found {scores.found:.1f}%")
    print("  worst:", ", ".join(f"{name} {f:.0f}" for f, name in worst))


def score_rooms(model, frames):
    names = model.classes.names
    if len(names) != 41:
        print(f"rooms: not scored, as the model has {len(names) - 1} classes and not NYUv2's 40")
        return
    panoptic = PanopticScores(np.array([name not in BUILDING for name in names]))
    people, person, count = PlacementScores(), names.index("person"), 0
    for frame, regions, classes in frames:
        objects = model.segment(frame).objects
        labels = np.array([0, *(thing.label for thing in objects)])
        panoptic.add(regions, classes, id_map(objects, regions.shape), labels)
        found_people = [thing for thing in objects if thing.label == person]
        people.add(regions * (classes == person)[regions], frame.depth, found_people)
        count += 1
    print(
        f"rooms, {count} frames: panoptic quality {panoptic.quality:.1f} ({panoptic.matched.sum()} "
        f"matched, {panoptic.missed.sum()} missed, {panoptic.spurious.sum()} spurious)"
    )
    qualities = zip(names, panoptic.by_class, strict=True)
    print(" ", ", ".join(f"{name} {value:.0f}" for name, value in qualities if not np.isnan(value)))
    print(
        f"  people within 0.3 m: {people.within:.1f}% of the {len(people.errors)} that are found; "
        f"{people.missed} are not"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("nyuv2", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--split", choices=["train", "validation", "test"], default="test")
    parser.add_argument(
        "--every", type=int, default=1, help="score every Nth frame, but of the shelf"
    )
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    model = ds.load(options.model, threads=options.threads)
    for part in options.only or PARTS:
        if part == "rooms":
            frames = room_frames(options.data, options.nyuv2, options.split, options.every)
            score_rooms(model, frames)
        elif part == "crowds":
            textures = crowd_textures(options.nyuv2)
            for layout in crowds.aisle, crowds.full_table, crowds.full_bin, crowds.pallet:
                frames = crowd_frames(layout, textures, options.every)
                score_clutter(model, layout.__name__, frames, stock)
        else:
            every = options.every if part == "table" else 1
            score_clutter(model, part, clutter_frames(options.data / "clutter" / part, every))


if __name__ == "__main__":
    main()
