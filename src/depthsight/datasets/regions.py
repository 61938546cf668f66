"""NYUv2's regions: each connected area of one of its 894 labels, with that label's name."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from depthsight.frame import Array

LEAST_PIXELS = 1500


@dataclass(frozen=True, eq=False)
class NamedRegion:
    """The pixels `box_mask` inside `box`, of the frame that is called `frame_name`."""

    frame_name: str
    name: str
    box: tuple[int, int, int, int]
    box_mask: Array


def named_regions(archive: Path, frame_names: Iterable[str]) -> Iterator[NamedRegion]:
    """Those of `LEAST_PIXELS` or more, from a zip of `NNNN.webp` id pictures and `names.json`."""
    with zipfile.ZipFile(archive) as files:
        names = json.loads(files.read("names.json"))
        for frame_name in frame_names:
            ids = np.asarray(Image.open(files.open(f"{frame_name}.webp")).convert("L"))
            for number, name in names[frame_name].items():
                if np.count_nonzero(mask := ids == int(number)) >= LEAST_PIXELS:
                    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
                    box_mask = mask[y : y + height, x : x + width].copy()
                    yield NamedRegion(frame_name, name, (x, y, x + width, y + height), box_mask)
