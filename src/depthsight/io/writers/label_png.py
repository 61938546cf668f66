"""Labels as a palette PNG: it shows in colour, and its values are the class ids."""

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


def read_labels(path: Path) -> Array:
    """(H, W) uint8 class ids."""
    with Image.open(path) as image:
        return np.array(image)
