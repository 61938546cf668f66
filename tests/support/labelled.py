"""Small labelled folders of synthetic rooms."""

import numpy as np
from PIL import Image
from rooms import Box, render

NAMES = ("void", "floor", "wall", "crate")


def write_folder(root, count=3, size=(64, 48)):
    """Write frames 0001 and on, and return each one's room by name. A label is its id plus 1."""
    rooms = {}
    for index in range(count):
        crate = Box((0.3 * (index % 3 - 1), 2.2 + 0.1 * index), (0.9, 0.7, 0.8), yaw=15 * index)
        room = rooms[f"{index + 1:04}"] = render([crate], size=size)
        arrays = {
            "rgb": room.frame.rgb,
            "depth": np.rint(room.frame.depth * 1000).astype(np.uint16),
            "labels": (room.ids + 1).astype(np.uint8),
        }
        for part, array in arrays.items():
            (root / part).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(root / part / f"{index + 1:04}.png")
    np.savetxt(root / "intrinsics.txt", room.frame.camera.matrix)
    (root / "classes.txt").write_text("\n".join(NAMES) + "\n")
    return rooms


def edit_masks(root, change):
    """Replace each mask by `change(array)`, which gives an array or a picture."""
    for path in (root / "labels").iterdir():
        changed = change(np.array(Image.open(path)))
        (changed if isinstance(changed, Image.Image) else Image.fromarray(changed)).save(path)
