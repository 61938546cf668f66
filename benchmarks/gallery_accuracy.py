"""The gallery's accuracy: python benchmarks/gallery_accuracy.py DATA

DATA holds `household` and `uw`. The setting was chosen on the household views at odd multiples of
15 degrees, and on UW's videos 1 and 4. None of those is a query here without --all-views.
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

from depthsight.naming import descriptors
from depthsight.naming.cutout import Cutout
from depthsight.naming.embedder import Embedder
from depthsight.naming.matching import Index
from depthsight.naming.picking import pick
from depthsight.papers.object_net.views import list_views
from depthsight.progress import track


def describe(embedder, frame, mask):
    """What `Gallery` does with a view. Each is described once here, and used in many galleries."""
    return descriptors.describe(Cutout.of(frame, *pick(frame, mask, None, segment=None)), embedder)


def index_of(views):
    names, descriptions = zip(*views, strict=True)
    return Index(names, np.array(descriptions, np.float16).astype(np.float32))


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
    plain, changed = {}, []
    for name in track(names, "household"):
        for angle in present(folder, name, [*ENROLLED, *angles]):
            frame, mask = household_view(folder, name, angle)
            plain[name, angle] = describe(embedder, frame, mask)
            if angle in angles:
                changed.append((name, describe(embedder, relit(frame, rng), mask)))

    def at(chosen):
        return [(name, cue) for (name, angle), cue in plain.items() if angle in chosen]

    report("household, three views, top-1", top_1(at(ENROLLED), at(angles)))
    report("household, one view, top-1", top_1(at(ENROLLED[:1]), at([*ENROLLED[1:], *angles])))
    named, rejected = open_set(names, at(ENROLLED), changed)
    report("changed light, known views named", named)
    report("changed light, unknown views called unknown", rejected)


def uw(folder, embedder):
    enrolled, queries = [], []
    for view in track(list_views(folder), "uw"):
        described = view.instance, describe(embedder, *uw_view(view))
        (queries if view.video == 2 else enrolled).append(described)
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
