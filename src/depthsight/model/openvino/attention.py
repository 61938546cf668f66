"""Self-attention with its queries and keys in int8, as a part of an OpenVINO graph.

It replaces all that lies between the input of a block's `qkv` layer and the input of its `proj`.
Queries, keys and values each get a layer of their own, and the first two write whole numbers:

- A channel's step may differ between queries and keys, so long as their product is one for a head.
- Keys are centred, since softmax ignores what is added to a whole row.
- Softmax's weights stay float. Most are under 1/255, and rounding them changes 1% of the labels.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.model.backbone import HEAD_WIDTH
from depthsight.model.int8 import INPUT_LEVELS, Int8Layer

HAS_INT8_SUMS = any(
    cv2.checkHardwareSupport(feature) and "VNNI" in cv2.getHardwareFeatureName(feature)
    for feature in range(64)
)
"""The CPU has VNNI. Without it, these products could overflow, and are quicker in float32."""

_LIMIT = 127


class Reaches(NamedTuple):
    """The rows of a block's tensor `attn.reaches`, each with a number for every channel.

    Attributes:
        query, key: the farthest that each gets from its centre, which for queries is 0.
    """

    query: Array
    key: Array
    key_centre: Array


def int8_attention(op: Any, levels: Any, qkv: Int8Layer, reaches: Reaches) -> Any:
    """The (N, 1, tokens, width) result, from the (N, width, 1, tokens) input levels of `qkv`."""
    width = len(reaches.query)
    heads, area = width // HEAD_WIDTH, reaches.query * reaches.key
    widest = area.reshape(heads, -1).max(1)
    step_a_reach = np.sqrt(widest.repeat(HEAD_WIDTH) / area) / _LIMIT

    def constant(values: Any, *shape: int) -> Any:
        return op.constant(np.asarray(values, np.float32).reshape(shape))

    def layer(index: int, centre: Array | float = 0, step: Array | float = 1) -> Any:
        weight, scale, bias = (values[index * width : (index + 1) * width] for values in qkv)
        weight = op.convert(op.constant(weight), np.float32)
        weight = op.multiply(weight, constant(scale / step, -1, 1, 1, 1))
        planes = op.convolution(levels, weight, [1, 1], [0, 0], [0, 0], [1, 1])
        return op.add(planes, constant((bias - centre) / step, 1, -1, 1, 1))

    def rounded(planes: Any) -> Any:
        bounds = constant(-_LIMIT - 1), constant(_LIMIT)
        return op.fake_quantize(planes, *bounds, *bounds, INPUT_LEVELS)

    def by_head(planes: Any) -> Any:
        split = op.reshape(op.transpose(planes, [0, 2, 3, 1]), [0, -1, heads, HEAD_WIDTH], True)
        return op.transpose(split, [0, 2, 1, 3])

    queries = rounded(layer(0, step=reaches.query * step_a_reach))
    keys = rounded(layer(1, reaches.key_centre, reaches.key * step_a_reach))
    logits = op.matmul(by_head(queries), by_head(keys), False, True)
    logits = op.multiply(logits, constant(widest / _LIMIT**2 / HEAD_WIDTH**0.5, 1, -1, 1, 1))
    result = op.matmul(op.softmax(logits, 3), by_head(layer(2)), False, False)
    return op.reshape(op.transpose(result, [0, 2, 1, 3]), [0, 1, -1, width], True)
