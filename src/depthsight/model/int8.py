"""The arithmetic of an int8 layer, shared by calibration and the runtime.

Each input channel becomes `round((x - low) / step)` in 0..255. The steps are folded into the
weights, which keep 7 bits: without VNNI, x86 adds pairs of products in 16 bits, and
2 * 255 * 63 is the most that cannot overflow there.
"""

from typing import NamedTuple

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array

INPUT_LEVELS = 256
WEIGHT_LIMIT = 63


def check_precision(precision: str | None) -> None:
    """Refuse any but the default precision and "float32"."""
    if precision not in (None, "float32"):
        raise InputError(f'The precision is {precision!r}; give "float32", or leave it out.')


class Int8Layer(NamedTuple):
    """`y = (weight @ levels) * scale + bias`, with a scale and a bias for each output."""

    weight: Array
    scale: Array
    bias: Array


def quantise_layer(weight: Array, bias: Array, ranges: Array) -> Int8Layer:
    """Quantise an (out, in, ...) weight for inputs with `ranges`: (3, in) low, step and mean."""
    shape = (-1,) + (1,) * (weight.ndim - 2)
    low, step, mean = (np.broadcast_to(r.reshape(shape), weight.shape[1:]).ravel() for r in ranges)
    rows = weight.reshape(len(weight), -1)
    folded = rows * step
    scale = np.maximum(np.maximum(folded.max(1), -folded.min(1)), 1e-20) / WEIGHT_LIMIT
    folded /= scale[:, None]
    np.rint(folded, out=folded)
    # The bias makes the layer exact at the mean input, which cancels most of the rounding.
    # Unlike BLAS, einsum adds in one order whatever the number of threads.
    exact, rounded = np.einsum("oi,i", rows, mean), np.einsum("oi,i", folded, (mean - low) / step)
    bias = bias + exact - scale * rounded
    return Int8Layer(folded.astype(np.int8).reshape(weight.shape), scale, bias)
