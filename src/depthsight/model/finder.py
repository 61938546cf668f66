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


@cache
def finder_weights(encoder: str) -> dict[str, Array]:
    """The weights of the graph for the tokens of an encoder, by its identity."""
    tensors = read_tensors(FOLDER)
    known = encoder if f"{encoder}.projection" in tensors else NO_ENCODER
    net = {name: value for name, value in tensors.items() if name.startswith("net.")}
    return net | {part: tensors[f"{known}.{part}"] for part in ("projection", "offset")}


@cache
def judge_weights() -> dict[str, Array]:
    """The small network that joins the parts of a thing."""
    tensors = read_tensors(FOLDER)
    return {k.removeprefix("judge."): v for k, v in tensors.items() if k.startswith("judge.")}


def finder_tokens(tokens: Array | None, encoder: str) -> Array:
    """The graph's `tokens`: the encoder's, or a single 0 if the finder cannot read them."""
    if tokens is None or len(finder_weights(encoder)["projection"]) == 1:
        return np.zeros((1, 1, 1, 1), np.float32)
    return np.ascontiguousarray(tokens[None], np.float32)
