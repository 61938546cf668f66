"""Ids as PNG files. Labels have a palette: they show in colour, and their values are the ids."""

import io
import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from depthsight.frame import Array


def encode_labels(labels: Array, class_names: Sequence[str], colours: Array) -> bytes:
    """An 8-bit PNG with `colours` as its palette and the names in its text `class_names`."""
    image = Image.fromarray(labels)
    image.putpalette(colours.tobytes())
    text = PngImagePlugin.PngInfo()
    text.add_text("class_names", json.dumps(class_names))
    buffer = io.BytesIO()
    image.save(buffer, "PNG", bits=8, pnginfo=text, compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def encode_instances(instances: Array) -> bytes:
    """A 16-bit grey PNG."""
    buffer = io.BytesIO()
    Image.fromarray(instances).save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def read_ids(path: Path) -> Array:
    """(H, W) ids, from either kind of file."""
    with Image.open(path) as image:
        return np.array(image)
