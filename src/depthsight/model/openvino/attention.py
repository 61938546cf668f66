"""Self-attention in int8, as a part of an OpenVINO graph.

It replaces all that lies between the input of a block's `qkv` layer and the input of its `proj`.
Queries, keys and values each get a layer of their own, which writes whole numbers:

- A channel's step may differ between queries and keys, so long as their product is one for a head.
- Keys are centred, since softmax ignores what is added to a whole row.
- Values are centred too. The share of the weights that rounds to 0 then stands for their mean.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.model.int8 import INPUT_LEVELS, WEIGHT_LIMIT, Int8Layer

HAS_INT8_SUMS = any(
    cv2.checkHardwareSupport(feature) and "VNNI" in cv2.getHardwareFeatureName(feature)
    for feature in range(64)
)
"""The CPU has VNNI. Without it, attention is quicker in float32."""

HEAD_WIDTH = 64
_QUERY_LIMIT = 127


class Reaches(NamedTuple):
    """The rows of a block's tensor `attn.reaches`, each with a number for every channel.

    Attributes:
        query, key, value: the farthest that each gets from its centre, which for queries is 0.
        weight: the greatest softmax weight of the channel's head.
    """

    query: Array
    key: Array
    key_centre: Array
    value: Array
    value_centre: Array
    weight: Array


def int8_attention(
    op: Any, levels: Any, qkv: Int8Layer, reaches: Reaches, proj_ranges: Array
) -> Any:
    """The (N, 1, tokens, width) input levels of `proj`, from the (N, width, 1, tokens) of `qkv`."""
    width = len(reaches.query)
    heads = width // HEAD_WIDTH
    query_step, key_step = reaches.query / _QUERY_LIMIT, reaches.key / WEIGHT_LIMIT
    product = (query_step * key_step).reshape(heads, -1).max(1)
    slack = np.sqrt(product.repeat(HEAD_WIDTH) / (query_step * key_step))
    value_step, weight_step = reaches.value / WEIGHT_LIMIT, reaches.weight / (INPUT_LEVELS - 1)

    def constant(values: Any, *shape: int) -> Any:
        return op.constant(np.asarray(values, np.float32).reshape(shape))

    def rounded(x: Any, lowest: int) -> Any:
        bounds = [constant(bound) for bound in (lowest, lowest + INPUT_LEVELS - 1)]
        return op.fake_quantize(x, *bounds, *bounds, INPUT_LEVELS)

    def part(index: int, centre: Array | float, step: Array) -> Any:
        weight, scale, bias = (values[index * width : (index + 1) * width] for values in qkv)
        weight = op.convert(op.constant(weight), np.float32)
        weight = op.multiply(weight, constant(scale / step, -1, 1, 1, 1))
        planes = op.convolution(levels, weight, [1, 1], [0, 0], [0, 0], [1, 1])
        planes = rounded(op.add(planes, constant((bias - centre) / step, 1, -1, 1, 1)), -128)
        split = op.reshape(op.transpose(planes, [0, 2, 3, 1]), [0, -1, heads, HEAD_WIDTH], True)
        return op.transpose(split, [0, 2, 1, 3])

    queries, keys = part(0, 0, query_step * slack), part(1, reaches.key_centre, key_step * slack)
    logits = op.matmul(queries, keys, False, True)
    weights = op.softmax(op.multiply(logits, constant(product / HEAD_WIDTH**0.5, 1, -1, 1, 1)), 3)
    weights = op.multiply(weights, constant(1 / weight_step[::HEAD_WIDTH], 1, -1, 1, 1))
    sums = op.matmul(rounded(weights, 0), part(2, reaches.value_centre, value_step), False, False)
    # Scaled only after the heads are joined, or OpenVINO would not make one kernel of the above.
    sums = op.reshape(op.transpose(sums, [0, 2, 1, 3]), [0, 1, -1, width], True)
    low, step, _ = proj_ranges
    sums = op.multiply(sums, constant(value_step * weight_step / step, -1))
    return rounded(op.add(sums, constant((reaches.value_centre - low) / step, -1)), 0)
