"""What 10, 50 and 200 labelled frames teach a model about classes that it has never seen.

    depthsight train NYUV2 --recipe fast-withheld --out withheld
    python benchmarks/own_classes.py NYUV2 --start withheld --frames 10 50 200

The user's classes are those that the start model's recipe withheld, and one for everything else.
The frames are spread evenly over the training frames that show any of them. Each model is scored
in int8 on the CPU. A run takes minutes.
"""

import argparse
import copy
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import depthsight
from depthsight.datasets.check import survey
from depthsight.datasets.open import Regrouped, open_dataset
from depthsight.evaluation.report import as_record
from depthsight.evaluation.segmentation import evaluate
from depthsight.model.card import ClassSet
from depthsight.training.own import starting_weights, teach
from depthsight.training.own.head import OwnRecipe

LEAST_SHARE = 0.01  # of a frame that the new classes fill, for a user to label it


def users_data(path, new):
    """NYUv2 in the classes `new`, and "other"."""
    nyuv2 = open_dataset(path, 40, depth_unit="mm")
    names = ("void", *new, "other")
    ids = [names.index(name if name in names else "other") for name in nyuv2.classes.names]
    return Regrouped(nyuv2, ClassSet(names, tuple(ids)))


def worth_labelling(data, names):
    """The frames that show the new classes."""
    frames = survey(data, names)
    return [n for n, f in frames.items() if f.pixels[1:-1].sum() > LEAST_SHARE * f.pixels.sum()]


def subset(data, names, count):
    """A data set of `count` of `names`, evenly spread."""
    part = copy.copy(data)
    part.train = tuple(names[i] for i in np.linspace(0, len(names) - 1, count).astype(int))
    part.test = ()
    return part


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nyuv2")
    parser.add_argument("--start", required=True, help="a model of the recipe fast-withheld")
    parser.add_argument("--frames", type=int, nargs="+", default=[10, 50, 200])
    parser.add_argument("--device", default="cpu", help="for training")
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--every", type=int, default=1, help="score every Nth frame")
    parser.add_argument("--recipe", type=json.loads, default={}, help="changes, as JSON")
    parser.add_argument("--threads", type=int, help="for scoring")
    arguments = parser.parse_args()

    start = starting_weights(arguments.start)
    new = start.card.recipe.get("withheld")
    if not new:
        parser.error(f"{arguments.start} was taught every class")
    data = users_data(arguments.nyuv2, new)
    candidates = worth_labelling(data, data.split("train"))
    scored = data.split(arguments.split)[:: arguments.every]
    print(f"IoU on {len(scored)} {arguments.split} frames; trained on {arguments.device}\n")
    print(f"| Frames | {' | '.join(new)} | Mean | Seconds |\n|{' --: |' * (len(new) + 3)}")
    for count in arguments.frames:
        with tempfile.TemporaryDirectory() as out:
            part, recipe = subset(data, candidates, count), OwnRecipe(**arguments.recipe)
            began = time.perf_counter()
            teach(part, Path(out), start, recipe, device=arguments.device, report=lambda _: None)
            seconds = time.perf_counter() - began
            model = depthsight.load(out, threads=arguments.threads)
            rows = as_record(evaluate(model, data, scored))["per_class"]
        ious = np.array([rows[name]["iou"] for name in new], float)
        cells = " | ".join(f"{iou:.1f}" for iou in (*ious, np.nanmean(ious)))
        print(f"| {count} | {cells} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
