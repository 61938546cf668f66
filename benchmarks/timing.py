"""Timing shared by the benchmarks. Speed is stated as ratios within one run."""

import time
from functools import cache

import numpy as np

from depthsight.model.openvino.runtime import Network, openvino, settings


def median_ms(work, repeats=20):
    """The median time of `work()`, after one call to warm up."""
    return side_by_side([work], repeats)[0]


def side_by_side(works, repeats=20, rounds=4):
    """Median milliseconds of several jobs, taken in turns so that drift hits them alike."""
    times = [[] for _ in works]
    for _ in range(min(rounds, repeats)):
        for work, own in zip(works, times, strict=True):
            work()
            for _ in range(max(1, repeats // rounds)):
                start = time.perf_counter()
                work()
                own.append(time.perf_counter() - start)
    return [1000 * float(np.median(own)) for own in times]


@cache
def yardstick_job(threads=None):
    """Runs ResNet-18's convolutions at 640x480 in float32 under OpenVINO."""
    ov, rng = openvino(), np.random.default_rng(0)
    op = ov.opset13

    def conv(x, outputs, side, stride):
        shape = outputs, x.get_output_shape(0)[1], side, side
        weight = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        return op.convolution(x, weight, [stride] * 2, [side // 2] * 2, [side // 2] * 2, [1, 1])

    picture = op.parameter([1, 3, 480, 640], np.float32)
    x = op.max_pool(op.relu(conv(picture, 64, 7, 2)), [2, 2], [1, 1], [1, 1], [1, 1], [3, 3])
    x = x.output(0)
    for width in (64, 128, 256, 512):
        for stride in (1 if width == 64 else 2, 1):
            x = op.convert(x, np.float32)
            branch = conv(op.relu(conv(x, width, 3, stride)), width, 3, 1)
            x = op.relu(op.add(branch, x if stride == 1 else conv(x, width, 1, 2)))
    compiled = ov.Core().compile_model(ov.Model([x], [picture]), "CPU", settings(threads))
    network = Network(lambda _: compiled)
    data = rng.normal(size=(1, 3, 480, 640)).astype(np.float32)
    return lambda: network(data)


def yardstick(threads=None):
    """Milliseconds of one yardstick on this machine, now."""
    return median_ms(yardstick_job(threads), 12)
