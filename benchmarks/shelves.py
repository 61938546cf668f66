"""Finding and then naming: python benchmarks/shelves.py DATA

Household views are stood on a rendered shelf, five in a row, under changed light. Two thirds of the
objects are enrolled from three other views. An object is found if one mask has an IoU over 0.5.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from gallery_accuracy import report
from object_views import ENROLLED, SCORED, household_names, household_view, present, relit

import depthsight as ds
from depthsight.progress import track

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import rooms
from products import finder_of

PITCH = 54  # degrees, as the household plates lie
BOARD = 0.9
GAP = 16  # pixels, about 2.5 cm
PER_SHELF = 5


def empty_shelf():
    wood = 170, 140, 105
    board = rooms.Box((0, 0.55), (1.6, 0.6, 0.03), BOARD - 0.03, colour=wood)
    back = rooms.Box((0, 0.86), (1.6, 0.02, 1.5), colour=wood)
    return rooms.render([board, back], camera_height=BOARD + 0.74, pitch=PITCH, size=(640, 480))


def compose(room, views):
    """The frame, and the masks of those views that fit. Each keeps its depth and its pixels."""
    camera = room.frame.camera
    rgb, depth, masks = room.frame.rgb.copy(), room.frame.depth.copy(), []
    left = GAP
    for view, mask in views:
        if left + mask.shape[1] > rgb.shape[1] - GAP:
            break
        y, x = np.nonzero(mask)
        z = view.depth[mask]
        # Slide it down the picture until its lowest points meet the board.
        tops = np.arange(rgb.shape[0] - mask.shape[0])[:, None]
        along = room.up[1] * (tops + y[::5] - camera.cy) / camera.fy + room.up[2]
        lowest = np.percentile(room.camera_height + along * z[::5], 1, axis=1)
        at = y + np.abs(lowest - BOARD).argmin(), x + left
        rgb[at], depth[at] = view.rgb[mask], z
        masks.append(np.zeros(depth.shape, bool))
        masks[-1][at] = True
        left += mask.shape[1] + GAP
    return ds.Frame(rgb, depth, camera), masks


def shelves(folder, names, rounds, angles=SCORED):
    """Each object stands once a round."""
    rng, room = np.random.default_rng(0), empty_shelf()
    for _ in range(rounds):
        waiting = rng.permutation(names).tolist()
        while waiting:
            views = [
                household_view(folder, name, rng.choice(present(folder, name, angles)))
                for name in waiting[:PER_SHELF]
            ]
            frame, masks = compose(room, views)
            yield relit(frame, rng), dict(zip(waiting, masks, strict=False))
            del waiting[: len(masks)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    folder, model = options.data / "household", ds.load("fast", threads=options.threads)
    names = household_names(folder)
    known = set(names) - set(names[::3])
    found, named, rejected, invented = [], [], [], 0
    with tempfile.TemporaryDirectory() as temporary:
        gallery = ds.Gallery(temporary, threads=options.threads)
        for name in track(sorted(known), "Enrolling"):
            for angle in present(folder, name, ENROLLED):
                gallery.enrol(name, *household_view(folder, name, angle))
        for frame, truth in shelves(folder, names, options.rounds):
            objects = gallery.name_objects(model.segment(frame))
            finders = {name: finder_of(mask, objects) for name, mask in truth.items()}
            for name, thing in finders.items():
                found.append(thing is not None)
                if name in known:
                    named.append(thing is not None and thing.name == name)
                elif thing is not None:
                    rejected.append(thing.name is None)
            invented += sum(o.name not in (None, *truth) for o in objects)
    report("objects found", found)
    report("enrolled objects found and named", named)
    report("other objects, once found, called unknown", rejected)
    print(f"names given that were not on their shelf: {invented}")


if __name__ == "__main__":
    main()
