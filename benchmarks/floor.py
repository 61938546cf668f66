"""How often the floor is right, unseen and wrong, and what turning the camera costs.

python benchmarks/floor.py sequences DATA/sequences [--model fast] [--every 1]
python benchmarks/floor.py turns NYUV2 [--model fast] [--every 1]

Both use only calls that the first release had, so they can measure it too.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import depthsight as ds
from depthsight.datasets.open import open_dataset

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from sequences import ROOMS, turned, verdict, with_true_heights

VERDICTS = ("right", "unseen", "wrong")


def floors(options):
    model = ds.load(options.model, threads=options.threads)
    print(f"{'':14}{'upright':>21}{'turned':>21}\n{'':14}", *(f"{v:>6}" for v in VERDICTS * 2))
    for name in ROOMS:
        counts = Counter()
        for frame, height, up in with_true_heights(options.data, name, options.every):
            for turns in range(4):
                floor = model.segment(turned(frame, turns)).floor
                counts[turns > 0, verdict(floor, height, up, turns)] += 1
        print(f"{name:14}", *(f"{counts[side, v]:6}" for side in (False, True) for v in VERDICTS))


def turns(options):
    model = ds.load(options.model, classes=13, threads=options.threads)
    dataset, right, labelled = open_dataset(options.data, 13), np.zeros(4), 0
    for name in dataset.test[:: options.every]:
        sample = dataset.read(name)
        labelled += np.count_nonzero(sample.labels)
        for count in range(4):
            labels = model.segment(turned(sample.frame, count)).labels
            right[count] += np.count_nonzero(np.rot90(labels, -count) == sample.labels)
    for count, share in enumerate(100 * right / labelled):
        print(f"{90 * count:3} degrees: {share:.2f}% of the pixels right, of 13 classes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("sequences", "turns"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    {"sequences": floors, "turns": turns}[options.measure](options)
