"""How right a vocabulary is: python benchmarks/names_accuracy.py DATA NYUV2

DATA holds `nyuv2/regions.zip` and `nyuv2/fine_names.txt`. NYUV2 is the unpacked frames. The test
frames take 1,310 embeddings, which `--keep` stores for another run.
"""

import argparse
from functools import lru_cache
from pathlib import Path

import numpy as np

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.datasets.regions import named_regions
from depthsight.naming.crops import crop_of
from depthsight.naming.search import MAX_DISTANCE, distances, rank
from depthsight.progress import track

LIST_LENGTHS = (1, 2, 10, 48)
LIMITS = (3.0, MAX_DISTANCE, 3.6)
THINGS_IN_A_SEARCH = 30
DRAWS = 20
# Model-labelled. The search's settings were chosen on other phrases.
PHRASES = {
    "something to keep cool with": ["air conditioner", "fan"],
    "something to put flowers in": ["vase"],
    "something to make music with": ["piano", "speaker"],
    "something to type on": ["keyboard"],
    "something to wipe with": ["paper towel", "tissue box"],
    "somewhere to put rubbish": ["garbage bin"],
    "something to cook on": ["stove", "oven"],
    "something to rest my feet on": ["ottoman", "stool", "bench"],
    "something to cuddle": ["stuffed animal"],
    "something alive": ["plant", "flower"],
}


def embed(regions, dataset, siglip):
    picture = lru_cache(1)(lambda name: dataset.read(name).frame.rgb)
    crops = (crop_of(picture(r.frame_name), r.box, r.box_mask) for r in track(regions, "Regions"))
    return np.concatenate([siglip.embed_crops([crop]) for crop in crops])


def percent(flags):
    return f"{100 * np.mean(flags):.1f}%"


def report_lists(table, truth, limit):
    """`table` is (regions, names) distances. Shorter lists are drawn at random for each region."""
    rng = np.random.default_rng(0)
    is_own = np.arange(table.shape[1]) == truth[:, None]
    own, others = table[is_own], table[~is_own].reshape(len(table), -1)
    drawn = np.stack([rng.permuted(others, axis=1) for _ in range(DRAWS)])
    print(f"max_distance {limit}")
    for length in (*LIST_LENGTHS, table.shape[1]):
        rival = drawn[..., : length - 1].min(2, initial=np.inf)
        right, wrong = (own <= limit) & (own < rival), (rival <= limit) & (rival <= own)
        line = f"  {length:2} names, with its own: right {percent(right)}, wrong {percent(wrong)}"
        if length <= others.shape[1]:
            line += f"; without: named {percent(drawn[..., :length].min(2) <= limit)}"
        print(line)


def report_search(title, queries, views, true_names, siglip):
    """Means over the queries, each of which ranks all the regions."""
    precision, found, strays = [], [], []
    for text, meant in queries.items():
        ranked = rank(text, views[:, None], siglip)
        is_meant = np.isin(true_names[[place.index for place in ranked]], meant)
        fits = np.array([place.fits for place in ranked])
        if is_meant.any():
            precision.append((is_meant.cumsum() / np.arange(1, len(ranked) + 1))[is_meant].mean())
            found.append(fits[is_meant].mean())
        strays.append(fits[~is_meant].mean())
    some_stray = 1 - (1 - np.array(strays)) ** THINGS_IN_A_SEARCH
    print(
        f"search by {title}: average precision {percent(precision)}; {percent(found)} of the meant "
        f"fit, and {percent(strays)} of the rest; some of {THINGS_IN_A_SEARCH} others fit in "
        f"{percent(some_stray)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("nyuv2", type=Path)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--every", type=int, default=1, help="score every Nth region")
    parser.add_argument("--keep", type=Path, help="a .npy file of these regions' embeddings")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    words = ds.Vocabulary(options.data / "nyuv2" / "fine_names.txt", threads=options.threads)
    names, dataset = words.names(), open_dataset(options.nyuv2, 40)
    found = named_regions(options.data / "nyuv2" / "regions.zip", getattr(dataset, options.split))
    regions = [region for region in found if region.name in names][:: options.every]
    if options.keep and options.keep.exists():
        views = np.load(options.keep)
    else:
        views = embed(regions, dataset, words.siglip)
        if options.keep:
            np.save(options.keep, views)
    truth = np.array([names.index(region.name) for region in regions])
    right = np.array([names.index(words.name_of(view[None]).nearest) for view in views]) == truth
    by_name = [right[truth == name].mean() for name in np.unique(truth)]
    print(f"{len(regions)} regions: top-1 {percent(right)}, mean over names {percent(by_name)}")
    texts = words.siglip.embed_texts(names)
    table = np.array([distances(view[None], texts) for view in views])
    for limit in LIMITS:
        report_lists(table, truth, limit)
    true_names = np.array(names)[truth]
    report_search("name", {name: [name] for name in names}, views, true_names, words.siglip)
    report_search("phrase", PHRASES, views, true_names, words.siglip)


if __name__ == "__main__":
    main()
