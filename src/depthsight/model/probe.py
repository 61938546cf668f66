"""The probe: maps that an encoder reads from its own tokens, two pixels a patch.

Every encoder's probe gives the logit of floor and log metres. For the shipped encoders,
`training.floor` made further units, which are laid beside the probe's own when the encoder is
loaded. They correct the floor's logit for unusual views, and add the maps that tell the turn.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from depthsight.frame import Array

MAPS = FLOOR_LOGIT, LOG_METRES, UP_X, UP_Y, FACING, SIDEWAYS, DOWNWARD, TURN_HINT = range(8)
"""FACING is the upward part of the surface's normal: 1 for a table, 0 for a wall. SIDEWAYS is up's
x squared less its y squared, which shows even where left and right look alike. DOWNWARD is the sine
of the camera's pitch. TURN_HINT is whatever else served `model.turn_judge` best in training."""
ADDED_UNITS = Path(__file__).with_name("probes")
"""Holds a file for each encoder that has added units, named by `ModelWeights.encoder_identity`."""

_CHANNELS_A_MAP = 4  # of the last layer, before its pixel shuffle


def added_units_file(encoder_identity: str) -> Path:
    """Where an encoder's added units are, if it has any."""
    return ADDED_UNITS / f"{encoder_identity}.safetensors"


def with_added_units(weights: dict[str, Array], path: Path) -> dict[str, Array]:
    """An encoder's weights with the units in `path` added to its probe."""
    added = {name: value.astype(np.float32) for name, value in load_file(path).items()}
    own_hidden, own_last = weights["probe.0.weight"], weights["probe.2.weight"]
    channels, own_units = own_last.shape[:2]
    added_rows = np.r_[:_CHANNELS_A_MAP, channels : _CHANNELS_A_MAP * len(MAPS)]
    last = np.zeros((added_rows[-1] + 1, own_units + len(added["hidden.bias"]), 3, 3), np.float32)
    last[:channels, :own_units], last[added_rows, own_units:] = own_last, added["maps.weight"]
    bias = np.pad(weights["probe.2.bias"], (0, len(last) - channels))
    bias[added_rows] += added["maps.bias"]
    return weights | {
        "probe.0.weight": np.concatenate([own_hidden, added["hidden.weight"][..., None, None]]),
        "probe.0.bias": np.concatenate([weights["probe.0.bias"], added["hidden.bias"]]),
        "probe.2.weight": last,
        "probe.2.bias": bias,
    }
