"""Time of the `paper*` models on 640x480 frames, and the share of a training step spent on data."""

import argparse
from functools import partial
from itertools import count

import numpy as np
from timing import median_ms, side_by_side, yardstick_job

import depthsight as ds
from depthsight.datasets.open import open_dataset

MODELS = ("paper", "paper-sp", "paper-crf", "paper-multiscale")


def time_models(frames, threads):
    models = [ds.load(name, threads=threads) for name in MODELS]
    yardstick = yardstick_job(threads)
    times = np.array(
        [
            side_by_side([yardstick, *(partial(m.segment, frame) for m in models)], repeats=1)
            for frame in frames
        ]
    )
    unit = np.median(times[:, 0])
    windows = np.mean([len(models[0].segment(frame).windows) for frame in frames])
    print(f"{len(frames)} test frames, {windows:.0f} windows each; a yardstick is {unit:.0f} ms")
    for name, own in zip(MODELS, times.T[1:] / unit, strict=True):
        print(f"{name:17} mean {own.mean():.2f} yardsticks, slowest frame {own.max():.2f}")


def time_training(samples):
    import torch

    from depthsight.papers.windows.maps import frame_maps
    from depthsight.papers.windows.training.batches import Example, WindowBatches, class_shares
    from depthsight.papers.windows.training.network import new_network, weighted_loss
    from depthsight.papers.windows.training.recipes import WINDOW_RECIPES

    recipe = WINDOW_RECIPES["paper"]
    examples = [Example(frame_maps(s.frame, "floor"), s.labels) for s in samples]
    batches = WindowBatches(
        examples,
        recipe.settings,
        class_shares(examples, 4),
        batch_size=recipe.batch_size,
        augmentation=recipe.augmentation,
        device=torch.device("cpu"),
    )
    steps, net, batch = count(1), new_network(4, recipe), batches(0, slice(None))
    data = median_ms(lambda: batches(next(steps), slice(None)), 4)
    step = data + median_ms(lambda: weighted_loss(net, batch).backward(), 4)
    print(
        f"A training step on the CPU takes {step:.0f} ms, {data / step:.0%} of it for its windows"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a NYUv2 folder")
    parser.add_argument("--frames", type=int, default=16)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    dataset = open_dataset(arguments.dataset, 4)
    names = dataset.test[:: max(1, len(dataset.test) // arguments.frames)][: arguments.frames]
    samples = [dataset.read(name) for name in names]
    time_models([sample.frame for sample in samples], arguments.threads)
    time_training(samples)


if __name__ == "__main__":
    main()
