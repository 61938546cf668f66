"""How far the score that closes `train` strays from the score on many frames.

    python benchmarks/closing_score.py NYUV2

`fast` labels test frames, which it never saw. Sets of a few of them are drawn, as a user might have
labelled them, and each is split as `train` splits it. Nothing is trained, so the only error is that
of scoring on few frames.
"""

import argparse

import numpy as np

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.evaluation.metrics import Confusion
from depthsight.evaluation.segmentation import evaluate
from depthsight.training.own.frames import hold_out_frames

DRAWS = 500


def matrices(model, data, names):
    """(frames, classes, classes), each frame's own confusion matrix."""
    each = []

    def count(scene, truth):
        confusion = Confusion(len(model.classes))
        confusion.add(truth, scene.labels)
        each.append(confusion.matrix)

    evaluate(model, data, names, on_scene=count)
    return np.array(each)


def pooled(each):
    confusion = Confusion(each.shape[1])
    confusion.matrix = each.sum(0)
    return confusion


def print_row(each, count, cover):
    rng, whole, rows = np.random.default_rng(count), pooled(each), []
    for _ in range(DRAWS):
        drawn = np.sort(rng.choice(len(each), count, replace=False))
        shows = {index: each[index].any(1) for index in drawn}
        held = list(hold_out_frames(shows, cover=cover))
        taught, part = each[drawn].any((0, 2)), pooled(each[held])
        error = part.miou - whole.iou[taught].mean()
        rows.append((len(held), np.isnan(part.iou[taught]).sum(), error))
    held, unscored, errors = np.transpose(rows)
    low, high = np.percentile(errors, [5, 95])
    rule = "blocks and rare classes" if cover else "blocks alone"
    cells = f"{held.mean():.1f} | {unscored.mean():.1f} | {errors.mean():+.1f}"
    print(f"| {count} | {rule} | {cells} | {low:+.0f} to {high:+.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nyuv2")
    parser.add_argument("--classes", type=int, default=13)
    parser.add_argument("--frames", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--every", type=int, default=2, help="use every Nth test frame")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()

    data = open_dataset(arguments.nyuv2, arguments.classes, depth_unit="mm")
    model = ds.load("fast", classes=arguments.classes, threads=arguments.threads)
    each = matrices(model, data, data.test[:: arguments.every])
    print(f"mIoU {pooled(each).miou:.1f} on all {len(each)} frames\n")
    print("| Labelled | Rule | Held out | Classes not scored | Mean error | 9 errors of 10 |")
    print("| --: | --- | --: | --: | --: | --: |")
    for count in arguments.frames:
        for cover in False, True:
            print_row(each, count, cover)


if __name__ == "__main__":
    main()
