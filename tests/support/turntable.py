"""Small generated object sets, in the UW layout and as plain folders."""

import cv2
import numpy as np


def save_view(colour_path, depth_path, rgb, bulge, rng):
    """A noisy plain colour, on a surface 0.7 m away that bulges by `bulge` millimetres."""
    y, x = np.mgrid[-1:1:20j, -1:1:24j]
    colour = np.clip(rgb + rng.normal(0, 8, (20, 24, 3)), 0, 255).astype(np.uint8)
    depth = 700 + bulge * (x * x + y * y) + rng.normal(0, 2, x.shape)
    for path, picture in ((colour_path, colour[..., ::-1]), (depth_path, depth.astype(np.uint16))):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), picture)


OBJECTS = {  # the two cans differ in depth alone
    "soda_can_1": ((200, 40, 40), 100),
    "soda_can_2": ((200, 40, 40), -100),
    "ball_1": ((40, 40, 200), 0),
    "ball_2": ((40, 200, 200), 0),
}


def uw_set(root, numbers=range(1, 31, 5)):
    rng = np.random.default_rng(0)
    for name, look in OBJECTS.items():
        home = root / name.rpartition("_")[0] / name
        for stem in (f"{name}_{video}_{number}" for video in (1, 2, 4) for number in numbers):
            save_view(home / f"{stem}_crop.png", home / f"{stem}_depthcrop.png", *look, rng)
            (home / f"{stem}_loc.txt").write_text("1,1")
    return root


def plain_set(root, names=tuple(OBJECTS), colour="{}_color.png", depth="{}_depth.png", seed=0):
    rng = np.random.default_rng(seed)
    for name, look in zip(names, OBJECTS.values(), strict=False):
        for view in range(12):
            paths = (root / name / pattern.format(view, name) for pattern in (colour, depth))
            save_view(*paths, *look, rng)
    return root
