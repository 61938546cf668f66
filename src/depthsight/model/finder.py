"""The finder's network, which all models share, and what it is given.

One layer turns an encoder's tokens into the network's context, so each shipped encoder has its own
projection. Without one, the network runs on the cues alone, as it was also trained to.
"""

from functools import cache
from pathlib import Path

import numpy as np

from depthsight.frame import Array, Size
from depthsight.model import inputs
from depthsight.model.folder import read_tensors

FOLDER = Path(__file__).parents[1] / "finder"
FINDER_GRAPH = "finder.onnx"
OUTPUTS = ("terms", "coefficients", "quality", "kinds")
NO_ENCODER = "none"

_PATCHES = 234  # as in training, whatever the number of a model's own tokens


def finder_grid(size: Size) -> Size:
    """The patches of the cues that the finder reads for a frame of this size."""
    return inputs.choose_grid(size, _PATCHES)


def finder_weights(encoder: str, *, int8: bool = False) -> dict[str, Array]:
    """The weights of the graph for the tokens of an encoder, by its identity.

    With `int8` they include the input ranges that make the runtime quantise a layer.
    """
    layers = {"net": "net", "project": encoder if _reads_tokens(encoder) else NO_ENCODER}
    return {
        f"{layer}.{name}": value
        for layer, stored in layers.items()
        for name, value in read_tensors(FOLDER, f"{stored}.").items()
        if int8 or not name.endswith("ranges")
    }


@cache
def judge_weights() -> dict[str, Array]:
    """The small networks that join the parts of a thing and choose its class."""
    return read_tensors(FOLDER, "judge.")


@cache
def _reads_tokens(encoder: str) -> bool:
    return encoder != NO_ENCODER and bool(read_tensors(FOLDER, f"{encoder}.bias"))


def finder_tokens(tokens: Array | None, encoder: str) -> Array:
    """The graph's `tokens`: the encoder's, or a single 0 if the finder cannot read them."""
    if tokens is None or not _reads_tokens(encoder):
        return np.zeros((1, 1, 1, 1), np.float32)
    return tokens[None]
