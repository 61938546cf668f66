"""The time and memory of naming by words: python benchmarks/names_speed.py DATA

DATA holds `sequences/kitchen_30hz`. Run it twice: the first run fills the cache.
"""

import argparse
import resource
import time
import uuid
from pathlib import Path

from timing import side_by_side, yardstick_job

import depthsight as ds
from depthsight.naming.voting import NameVotes

NAMES = ["chair", "table", "bowl", "cup", "cereal box", "magazine"]


def seconds(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def live(frames, threads, words):
    """The times of a tracked run's frames, named in the background if there are `words`."""
    tracker = ds.Tracker(ds.load("fast", threads=threads))
    tracker.segment(frames[0])
    tracker.reset()
    votes = words and NameVotes(words, background=True)

    def step(frame):
        scene = tracker.segment(frame)
        return votes.name_objects(scene) if votes else scene.objects

    times = [seconds(lambda frame=frame: step(frame))[1] for frame in frames]
    if votes:
        votes.close()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    words, start = seconds(lambda: ds.Vocabulary(NAMES, threads=options.threads))
    start += seconds(words.siglip.picture_tower)[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    text = seconds(lambda: words.siglip.embed_texts([uuid.uuid4().hex]))[1]
    print(f"start {start:.2f} s, with a peak of {peak:.0f} MB; one new text {text:.2f} s")

    frames = list(ds.read_frames(options.data / "sequences" / "kitchen_30hz"))
    scene = ds.load("fast", threads=options.threads).segment(frames[0])
    scene = scene.with_objects(scene.objects[:4])
    yardstick, named = side_by_side(
        [yardstick_job(options.threads), lambda: words.name_objects(scene)], 4, rounds=2
    )
    each = named / len(scene.objects)
    print(f"an object: {each / yardstick:.2f} yardsticks ({each:.0f} ms)")

    for title, namer in (("alone", None), ("with names", ds.Vocabulary(NAMES, threads=1))):
        times = [1000 * time / yardstick for time in live(frames, options.threads, namer)]
        mean = sum(times) / len(times)
        print(f"a tracked frame {title}: mean {mean:.2f}, longest {max(times):.2f} yardsticks")


if __name__ == "__main__":
    main()
