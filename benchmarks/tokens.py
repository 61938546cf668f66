"""Test mIoU of a model at several numbers of tokens: python benchmarks/tokens.py NYUV2 N [N ...]"""

import sys

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.evaluation.metrics import Confusion

if __name__ == "__main__":
    data = open_dataset(sys.argv[1])
    runs = {n: (ds.load(tokens=int(n)), Confusion(len(data.classes))) for n in sys.argv[2:]}
    for sample in map(data.read, data.test):
        for model, confusion in runs.values():
            confusion.add(sample.labels, model.segment(sample.frame).labels)
    for tokens, (_, confusion) in runs.items():
        print(f"{tokens} tokens: {confusion.miou:.2f} mIoU")
