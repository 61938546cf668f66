"""Test mIoU at several numbers of tokens: python benchmarks/tokens.py NYUV2 MODEL N [N ...]"""

import sys

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.evaluation.segmentation import evaluate

if __name__ == "__main__":
    data = open_dataset(sys.argv[1])
    for tokens in map(int, sys.argv[3:]):
        confusion = evaluate(ds.load(sys.argv[2], tokens=tokens), data).sets[0].confusion
        print(f"{tokens} tokens: {confusion.miou:.2f} mIoU", flush=True)
