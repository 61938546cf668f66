"""How often the unit check refuses test frames whose depth is multiplied, and what it costs.

python benchmarks/units.py NYUV2 [--model fast] [--every 4]

The frames are scaled in memory, so the reader's own evidence (common divisors) does not help.
"""

import argparse
from dataclasses import replace

import numpy as np
from timing import median_ms

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.model.units import check_units

SCALES = (1, 0.1, 0.256, 5, 10)


def refused(model, frame, scale):
    try:
        model.segment(replace(frame, depth=frame.depth * scale, unit_assumed=True))
    except ds.InputError:
        return True
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--every", type=int, default=4)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    model, dataset = ds.load(options.model, threads=options.threads), open_dataset(options.dataset)
    names = dataset.test[:: options.every]
    counts = np.zeros(len(SCALES), int)
    for name in names:
        frame = dataset.read(name).frame
        counts += [refused(model, frame, scale) for scale in SCALES]
    for scale, count in zip(SCALES, counts, strict=True):
        print(f"{1000 * scale:6.0f} units a metre: {count} of {len(names)} refused")
    small, assumed = frame.depth[::4, ::4].copy(), replace(frame, unit_assumed=True)
    print(f"one check: {median_ms(lambda: check_units(assumed, small, small, ds.Floor())):.3f} ms")
