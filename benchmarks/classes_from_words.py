"""What model-labelled frames teach, beside the public labels of the same frames.

    python benchmarks/classes_from_words.py DATA NYUV2 WORK

DATA holds `nyuv2/regions.zip`. Training frames that show a few fine names are labelled twice: by
`fast` and a vocabulary, as `segment --names --coco` does, and by the public regions. Nothing is
corrected. A model is trained on each, and scored against the public regions of other frames. WORK
keeps the data sets and models, and a second run uses them. The first takes some minutes.
"""

import argparse
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.datasets.regions import named_regions
from depthsight.evaluation.metrics import Confusion
from depthsight.io.writers.coco import ANNOTATIONS, open_coco
from depthsight.progress import track
from depthsight.training.own import train_own

NAMES = ("garbage bin", "plant", "monitor", "microwave", "printer", "stuffed animal")
CLASSES = ("void", *NAMES, "background")


def in_classes(labels, names):
    """Ids of `names` as ids of `CLASSES`."""
    ids = [CLASSES.index(name if name in CLASSES else "background") for name in names]
    return np.array(ids, np.uint8)[labels]


class PublicLabels:
    def __init__(self, archive):
        self.files = zipfile.ZipFile(archive)
        self.names = json.loads(self.files.read("names.json"))

    def read(self, frame_name):
        ids = np.asarray(Image.open(self.files.open(f"{frame_name}.webp")).convert("L"))
        names = self.names[frame_name]
        return in_classes(ids, ["void", *(names.get(str(x)) for x in range(1, 256))])


def frames_to_label(archive, names, count):
    """For each name, `count` frames spread evenly over those that show it."""
    showing = {name: {} for name in NAMES}
    for region in named_regions(archive, names):
        showing.get(region.name, {})[region.frame_name] = None
    spread = (np.array_split(list(frames), count) for frames in showing.values())
    return sorted({str(part[0]) for parts in spread for part in parts})


def label_by_words(nyuv2, names, folder, threads):
    model, words = ds.load("fast", threads=threads), ds.Vocabulary(NAMES, threads=threads)
    with open_coco(folder, names=NAMES) as add:
        for name in track(names, "Naming"):
            scene = model.segment(nyuv2.read(name).frame)
            add(scene.with_objects(words.name_objects(scene)), {"frame": name})


def label_by_regions(public, names, frames, folder):
    for part in "images", "depth", "cameras":
        shutil.copytree(frames / part, folder / part, dirs_exist_ok=True)
    (folder / "labels").mkdir(exist_ok=True)
    for name in names:
        Image.fromarray(public.read(name)).save(folder / "labels" / f"{name}.png")
    (folder / "classes.txt").write_text("\n".join(CLASSES))


def print_row(title, public, labelled):
    """`labelled` gives each frame's name, its ids, and their names."""
    confusion = Confusion(len(CLASSES) - 1)
    for name, labels, names in labelled:
        confusion.add(public.read(name), in_classes(labels, ("background", *names[1:])))
    ious = confusion.iou[: len(NAMES)]
    print(f"| {title} | {' | '.join(f'{x:.1f}' for x in (*ious, ious.mean()))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "data", "nyuv2", "work":
        parser.add_argument(name, type=Path)
    parser.add_argument("--frames", type=int, default=8, help="to label for each name")
    parser.add_argument("--every", type=int, default=1, help="score every Nth test frame")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    work, threads = arguments.work, arguments.threads

    nyuv2, archive = open_dataset(arguments.nyuv2, depth_unit="mm"), "nyuv2/regions.zip"
    public = PublicLabels(arguments.data / archive)
    if not (work / "words" / ANNOTATIONS).exists():
        chosen = frames_to_label(arguments.data / archive, nyuv2.train, arguments.frames)
        label_by_words(nyuv2, chosen, work / "words", threads)
    words, scored = open_dataset(work / "words"), nyuv2.test[:: arguments.every]
    label_by_regions(public, words.train, work / "words", work / "public")

    print(f"IoU; {len(words.train)} frames are labelled, and {len(scored)} test frames scored\n")
    print(f"| | {' | '.join(NAMES)} | Mean |\n| --- |{' --: |' * (len(NAMES) + 1)}")
    own = ((name, words.read(name).labels, words.classes.names) for name in words.train)
    print_row("The labels from words, on their own frames", public, own)
    for source in "words", "public":
        if not (work / f"{source}-model/card.json").exists():
            train_own(work / source, work / f"{source}-model", threads=threads)
        model = ds.load(work / f"{source}-model", threads=threads)
        scenes = model.segment_many(nyuv2.read(name).frame for name in track(scored, "Scoring"))
        labelled = ((x.frame.name, x.labels, x.class_names) for x in scenes)
        print_row(f"Trained on {source}", public, labelled)


if __name__ == "__main__":
    main()
