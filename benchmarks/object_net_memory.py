"""Peak memory of `objects train` and `objects evaluate` on a generated set in the UW layout.

    python benchmarks/object_net_memory.py --frames 200000

There are 300 objects. An object's frames are hard links to one generated crop, but each is read,
decoded and held on its own. The paper's split is used, since it alone keeps every frame. Training
stops after a few steps: by then the views, the optimiser's state and the best weights all exist.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import cv2
import numpy as np

OBJECTS, CATEGORIES, VIDEOS = 300, 51, (1, 2, 4)


def generate(root, frames):
    """Write at least `frames` frames, and return how many."""
    rng = np.random.default_rng(0)
    numbers = range(1, math.ceil(frames / OBJECTS / len(VIDEOS)) + 1)
    for index in range(OBJECTS):
        category = f"kind{index % CATEGORIES}"
        home = root / category / f"{category}_{index // CATEGORIES + 1}"
        home.mkdir(parents=True)
        pictures = {
            "crop": rng.integers(0, 256, (48, 48, 3), np.uint8),
            "depthcrop": rng.integers(700, 800, (48, 48), np.uint16),
        }
        for role, picture in pictures.items():
            first, *rest = (
                home / f"{home.name}_{v}_{n}_{role}.png" for v, n in product(VIDEOS, numbers)
            )
            cv2.imwrite(str(first), picture)
            for path in rest:
                path.hardlink_to(first)
    return OBJECTS * len(VIDEOS) * len(numbers)


def peak_gigabytes(*arguments):
    """The most resident memory that an `objects` command had."""
    command = [sys.executable, "-m", "depthsight", "objects", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"objects {arguments[0]} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=9000)
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data"), Path(folder, "model")
        print(f"{generate(data, parser.parse_args().frames)} frames of {OBJECTS} objects")
        train = "train", data, "--out", model, "--protocol", "every-fifth", "--steps", 5
        print(f"train: {peak_gigabytes(*train):.2f} GB", flush=True)
        print(f"evaluate: {peak_gigabytes('evaluate', data, '--model', model):.2f} GB")


if __name__ == "__main__":
    main()
