"""Time a model on CUDA, frame by frame and in batches, and compare half precision with full.

python benchmarks/cuda.py NYUV2 [MODEL ...]
"""

import sys
import time

import numpy as np
import torch

import depthsight as ds
from depthsight.datasets.open import open_dataset


def milliseconds(work, count):
    work()
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start) / count


def report(name, frames):
    model = ds.load(name, device="cuda")
    engine = model.engine
    single = milliseconds(lambda: [model.segment(frame) for frame in frames], len(frames))
    batched = milliseconds(lambda: list(model.segment_many(frames)), len(frames))
    pictures = np.stack([engine.picture(frame) for frame in frames[: engine.batch]])
    encoder = milliseconds(lambda: engine.encode(pictures), len(pictures))
    exact = ds.load(name, device="cuda", precision="float32")
    pairs = zip(model.segment_many(frames), exact.segment_many(frames), strict=True)
    same = np.mean([np.mean(a.labels == b.labels) for a, b in pairs])
    print(
        f"{name}: {single:.2f} ms a frame alone, {batched:.2f} in batches (encoder {encoder:.2f}); "
        f"float16 keeps {same:.2%} of the float32 labels"
    )


if __name__ == "__main__":
    data = open_dataset(sys.argv[1])
    sample = [data.read(name).frame for name in data.train[:96]]
    print(torch.cuda.get_device_name())
    for model_name in sys.argv[2:] or ["fast", "best"]:
        report(model_name, sample)
