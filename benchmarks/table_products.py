"""Finding and naming real products: python benchmarks/table_products.py DATA

DATA holds `clutter/table`. Two marked views of each of its 12 products are enrolled, and each third
of the products is left out in turn. The gallery's setting was chosen on the frames of
table_tuning.json, which are more crowded. Both lists of products are model-labelled.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from gallery_accuracy import report

import depthsight as ds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from products import Table


def tuning_marks():
    """The file gives each frame's instances, with their product or null."""
    frames = json.loads(Path(__file__).with_name("table_tuning.json").read_text())
    return [
        {"frame": frame, "instance": int(instance), "product": product}
        for frame, products in frames.items()
        for instance, product in products.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    model = ds.load("fast", threads=options.threads)
    with tempfile.TemporaryDirectory() as work:
        table = Table(options.data / "clutter" / "table", model, Path(work), options.threads)
        for title, marks in ("Scored frames", table.queries), ("Tuning frames", tuning_marks()):
            print(title)
            answers = table.answers(marks)
            report("products found", answers.found)
            report("enrolled products found and named", answers.named)
            report("enrolled products given another's name", answers.misnamed)
            report("left-out products, once found, called unknown", answers.left_out_unknown)
            report("other things, once found, called unknown", answers.others_unknown)


if __name__ == "__main__":
    main()
