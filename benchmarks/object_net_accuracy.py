"""RGB-D against RGB for the 32x32 network: the paper's split, and one without near twins.

    python benchmarks/object_net_accuracy.py DATASET --device cuda

Prints one JSON line a run. It trains twelve networks for 200 epochs each, so use a GPU.
"""

import argparse
import json
from itertools import product
from pathlib import Path

from depthsight.papers.object_net.protocols import choose_protocol
from depthsight.papers.object_net.training import (
    ObjectData,
    ObjectRecipe,
    fit_objects,
    score_network,
)
from depthsight.papers.object_net.views import list_views


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, help="stop early, to try the script")
    options = parser.parse_args()
    views = list_views(options.dataset)
    splits = [ObjectData.load(views, choose_protocol(views, n)) for n in ("every-fifth", None)]
    for seed, data, inputs in product(options.seeds, splits, ("rgbd", "rgb")):
        recipe = ObjectRecipe(inputs, seed=seed, steps=options.steps)
        net, history = fit_objects(data, recipe, options.device)
        best, epoch = max((row["score"], epoch) for epoch, row in enumerate(history, 1))
        run = {"protocol": data.protocol.name, "inputs": inputs, "seed": seed}
        run |= {"train_views": len(data.train.labels), "epoch": epoch, "validation": best}
        print(json.dumps(run | score_network(net, data.test, data.names)), flush=True)


if __name__ == "__main__":
    main()
