"""Finds classes by name, among a shipped model's or a user's own."""

from functools import lru_cache

import numpy as np

from depthsight.frame import Array


@lru_cache(maxsize=32)
def classes_among(class_names: tuple[str, ...], words: frozenset[str]) -> Array:
    """By class id, whether it is among `words`. Case, separators and a plural are ignored."""
    plain = ["".join(filter(str.isalpha, name.casefold())) for name in class_names]
    flags = np.array([name in words or name.removesuffix("s") in words for name in plain])
    flags.flags.writeable = False
    return flags
