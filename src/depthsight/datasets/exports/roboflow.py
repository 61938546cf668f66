"""What Roboflow did to the pictures, and its export "Semantic Segmentation Masks"."""

import re
from pathlib import Path

from depthsight.datasets.exports.export import LabelledPicture
from depthsight.datasets.lists import read_text
from depthsight.io.pairing import list_pictures, subfolders

CLASS_LIST = "_classes.csv"  # in each of the folders train, valid and test

_MASK_ENDING = "_mask.png"
_MOVED = re.compile(r"\* .*\b(flip|rotat|crop|shear|mosaic|til(e|ing)|fit|fill)", re.I)


def masked_pictures(folder: Path) -> list[LabelledPicture]:
    """The pictures of the splits' folders, each with its mask as its `source`."""
    splits = [x for x in subfolders(folder) if (folder / x / CLASS_LIST).is_file()]
    return [
        LabelledPicture(folder / x / name, f"{name.removesuffix(_MASK_ENDING)}.jpg", subset=x)
        for x in splits
        for name in list_pictures(folder / x)
        if name.endswith(_MASK_ENDING)
    ]


def split_pictures(folder: Path) -> list[str]:
    """The colour pictures beside those masks, as paths from `folder`."""
    splits = dict.fromkeys(x.subset for x in masked_pictures(folder))
    pictures = (f"{x}/{name}" for x in splits for name in list_pictures(folder / x))
    return [name for name in pictures if not name.endswith(_MASK_ENDING)]


def is_stretched(folder: Path) -> bool:
    """Whether the pictures were resized as a whole, which can be undone on their labels."""
    return "(Stretch)" in _readme(folder)


def moved_by(folder: Path) -> str | None:
    """The first step that moved the pictures' pixels in any other way."""
    steps = _readme(folder).partition("pre-processing was applied")[2]
    return next((x[2:].strip() for x in steps.splitlines() if _MOVED.match(x)), None)


def _readme(folder: Path) -> str:
    path = folder / "README.roboflow.txt"
    return read_text(path) if path.is_file() else ""
