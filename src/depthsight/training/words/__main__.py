"""python -m depthsight.training.words NYUV2 REGIONS.zip src/depthsight/naming/networks"""

import sys
from pathlib import Path

from depthsight.datasets.open import open_dataset
from depthsight.datasets.regions import named_regions
from depthsight.naming.crops import crop_of
from depthsight.training.words.everyday import EVERYDAY_NAMES, save_everyday
from depthsight.training.words.towers import save_picture_tower, save_text_tower

_CALIBRATION_CROPS, _CALIBRATION_NAMES = 32, 24


def make_networks(nyuv2: Path, regions: Path, folder: Path) -> None:
    """Write every file. The everyday names are embedded by the package's own text tower."""
    dataset = open_dataset(nyuv2, 40)
    frames = dataset.train[:: len(dataset.train) // _CALIBRATION_CROPS]
    found = list(named_regions(regions, frames))
    crops = (
        crop_of(dataset.read(region.frame_name).frame.rgb, region.box, region.box_mask)
        for region in found[:: len(found) // _CALIBRATION_CROPS]
    )
    save_picture_tower(crops, folder)
    save_text_tower(EVERYDAY_NAMES[:: len(EVERYDAY_NAMES) // _CALIBRATION_NAMES], folder)
    save_everyday(folder)


if __name__ == "__main__":
    make_networks(*map(Path, sys.argv[1:]))
