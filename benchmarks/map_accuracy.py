"""Maps of rendered rooms against their truth, and of real walks against themselves.

python benchmarks/map_accuracy.py rendered [--rooms 6] [--first-seed 100] [--plan FILE]
python benchmarks/map_accuracy.py real DATA/sequences
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from skimage import data as photographs

import depthsight as ds
from depthsight.mapping.plan import floor_plan
from depthsight.training.rendering.textures import Textures
from depthsight.viz.pictures import save_picture

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from map_scores import agreement, f1, grid_shares, mean_iou, thing_counts, thinned
from walks import filmed, furnished, tour

ROBOT_HEIGHT = 0.6
MOUNTS = (1.3, 28), (1.1, 22), (0.4, 8)  # metres and degrees down


def rendered(model, rooms, first_seed, plan):
    photos = [photographs.astronaut(), photographs.coffee(), photographs.chelsea()]
    counts, shares, labels = 0, [], []
    for seed in range(first_seed, first_seed + rooms):
        rng, room, seen = np.random.default_rng(seed), ds.Map(), []
        textures = Textures.draw(photos, 24, rng)
        pieces = furnished(textures, rng)
        for pose in tour(90, *MOUNTS[seed % len(MOUNTS)]):
            frame, points, owners = filmed(pieces, pose, textures, rng)
            room.add(scene := model.segment(frame))
            seen.append([x[::3, ::3] for x in (points.transpose(1, 2, 0), owners, scene.labels)])
        points, owners, single = (np.concatenate(column) for column in zip(*seen, strict=True))
        points, owners, single = points.reshape(-1, 3), owners.ravel(), single.ravel()
        # The small things are of no one class.
        ids = [0 if p.name == "box" else model.class_names.index(p.name) for p in pieces]
        labels.append((np.take(ids, owners), single, room.labels_at(points)))
        truth, grid = (pieces, *thinned(points, owners)), room.grid(robot_height=ROBOT_HEIGHT)
        counts += (own := thing_counts(room, *truth))
        shares.append(grid_shares(grid, *truth, ROBOT_HEIGHT))
        print(f"seed {seed}: matched, true, listed {own}; grid {(100 * shares[-1]).round(1)}")
        if plan and seed == first_seed:
            arguments = room.cloud(), room.objects, room.class_names, room.grid_from_world
            save_picture(plan, floor_plan(grid, *arguments))
    truth, single, fused = np.hstack(labels)
    free, occupied, missed = 100 * np.mean(shares, 0)
    print(
        f"mIoU: frames {100 * mean_iou(truth, single):.1f}, map {100 * mean_iou(truth, fused):.1f}"
    )
    print(f"things: F1 {f1(counts):.2f}; matched, true, listed {counts}")
    print(f"clear floor: {free:.1f}% free, {occupied:.1f}% occupied; obstacles: {missed:.1f}% free")


def real(model, sequences):
    for name in ("kitchen", "lounge", "desk"):
        rooms = ds.Map(), ds.Map()
        for number, scene in enumerate(model.segment_many(ds.read_frames(sequences / name))):
            rooms[number % 2].add(scene)
        labels, things, cells = agreement(*rooms)
        print(
            f"{name}: odd and even agree on {labels:.1%} of the classes, {cells:.1%} of the grid;"
        )
        print(
            f"  F1 {things:.2f} between {len(rooms[0].objects)} and {len(rooms[1].objects)} things"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["rendered", "real"])
    parser.add_argument("sequences", type=Path, nargs="?")
    parser.add_argument("--rooms", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--plan", type=Path, help="save the first room's floor plan")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    model = ds.load(options.model, threads=options.threads)
    if options.kind == "real":
        real(model, options.sequences)
    else:
        rendered(model, options.rooms, options.first_seed, options.plan)


if __name__ == "__main__":
    main()
