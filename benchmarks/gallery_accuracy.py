"""The gallery's accuracy: python benchmarks/gallery_accuracy.py DATA

DATA holds `household` and `uw`. The setting was chosen on the household views at odd multiples of
15 degrees. None of those is a query here without --all-views.
"""

import argparse
from pathlib import Path

import numpy as np
from object_views import (
    ENROLLED,
    SCORED,
    TUNED_ON,
    household_names,
    household_view,
    present,
    relit,
    uw_view,
)

from depthsight.naming.cutout import Cutout
from depthsight.naming.descriptors import Description, Query
from depthsight.naming.embedder import Embedder
from depthsight.naming.hiding import hidden_share
from depthsight.naming.matching import Index
from depthsight.naming.picking import pick
from depthsight.papers.object_net.views import list_views
from depthsight.progress import track


def describe(kind, embedder, frame, mask):
    """A `Description` or a `Query` as `Gallery` makes it. Each is used in many galleries here."""
    box, box_mask = pick(frame, mask, None, segment=None)
    cutout = Cutout.of(frame, box, box_mask)
    if kind is Query:
        return Query.of(cutout, embedder, hidden_share(frame, box, box_mask))
    return Description.from_bytes(Description.of(cutout, embedder).to_bytes())


def index_of(views):
    return Index(*zip(*views, strict=True))


def top_1(enrolled, queries):
    index = index_of(enrolled)
    return [index.match(description).nearest == name for name, description in queries]


def open_set(names, enrolled, queries):
    """Each third of the objects is left out in turn."""
    named, rejected = [], []
    for third in range(3):
        absent = set(names[third::3])
        index = index_of([view for view in enrolled if view[0] not in absent])
        for name, description in queries:
            answer = index.match(description).name
            if name in absent:
                rejected.append(answer is None)
            else:
                named.append(answer == name)
    return named, rejected


def household(folder, embedder, angles):
    names, rng = household_names(folder), np.random.default_rng(0)
    enrolled, plain, changed = {}, {}, []
    for name in track(names, "household"):
        for angle in present(folder, name, [*ENROLLED, *angles]):
            frame, mask = household_view(folder, name, angle)
            plain[name, angle] = describe(Query, embedder, frame, mask)
            if angle in angles:
                changed.append((name, describe(Query, embedder, relit(frame, rng), mask)))
            else:
                enrolled[name, angle] = describe(Description, embedder, frame, mask)

    def at(views, chosen):
        return [(name, view) for (name, angle), view in views.items() if angle in chosen]

    three, one = at(enrolled, ENROLLED), at(enrolled, ENROLLED[:1])
    report("household, three views, top-1", top_1(three, at(plain, angles)))
    report("household, one view, top-1", top_1(one, at(plain, [*ENROLLED[1:], *angles])))
    named, rejected = open_set(names, three, changed)
    report("changed light, known views named", named)
    report("changed light, unknown views called unknown", rejected)


def uw(folder, embedder):
    enrolled, queries = [], []
    for view in track(list_views(folder), "uw"):
        kind, views = (Query, queries) if view.video == 2 else (Description, enrolled)
        views.append((view.instance, describe(kind, embedder, *uw_view(view))))
    report("UW, leave-sequence-out, top-1", top_1(enrolled, queries))


def report(title, right):
    print(f"{title:<46}{100 * np.mean(right):6.1f}% of {len(right)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--all-views", action="store_true", help="query the tuning views too")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    embedder = Embedder(options.threads)
    household(options.data / "household", embedder, SCORED + TUNED_ON * options.all_views)
    uw(options.data / "uw", embedder)


if __name__ == "__main__":
    main()
