"""Trains the finder: python -m depthsight.training.finder NYUV2 REGIONS.zip WORK OUT"""

import sys
from pathlib import Path

from depthsight.datasets.open import open_dataset
from depthsight.training.finder.trainer import FinderRecipe, train_finder

if __name__ == "__main__":
    nyuv2, regions, work, out = map(Path, sys.argv[1:])
    train_finder(open_dataset(nyuv2, 40), regions, work, out, FinderRecipe())
