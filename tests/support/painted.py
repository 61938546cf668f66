"""A quick stand-in for a model, which knows the colours of `rooms.render`, and frames for it.

`python -m painted ARGUMENTS` is the command line with this model, and
`dask worker --preload painted` is a worker with it.
"""

import os
import signal
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from rooms import Box, render

from depthsight.geometry.floor import find_floor
from depthsight.geometry.points import Surface, resize_nearest
from depthsight.model.card import Card, ClassSet
from depthsight.model.engine import Prediction
from depthsight.model.model import Model
from depthsight.model.preprocessing import NetShape
from depthsight.pipeline import settings, stages

NAMES = ("void", "floor", "wall", "box")
CARD = Card("painted", NAMES, NetShape(1, ()), (ClassSet(("void", "floor", "rest"), (0, 1, 2, 2)),))
SIZE = (160, 120)
BOX = Box((0.1, 2.2), (0.7, 0.4, 0.5), yaw=25)
_HUES = np.array([(150, 115, 80), (225, 222, 210), (200, 60, 40)], np.float32)
_HUES /= np.linalg.norm(_HUES, axis=1, keepdims=True)


class Painted:
    batch = 1

    def predict(self, frames, mount):
        return [self.paint(frame, mount) for frame in frames]

    def paint(self, frame, mount):
        if log := os.environ.get("PAINTED_LOG"):
            with Path(log).open("a") as file:
                file.write(f"{os.getpid()} {frame.name}\n")
        time.sleep(float(os.environ.get("PAINTED_DELAY", 0)))
        size = min(frame.size, SIZE)
        rgb = resize_nearest(frame.rgb, size).astype(np.float32) + 1e-3
        scores = 1000 * (rgb / np.linalg.norm(rgb, axis=2, keepdims=True)) @ _HUES.T
        if frame.depth is None or frame.camera is None:
            return Prediction(scores, mount.unseen())
        surface = Surface.from_depth(frame.depth, frame.camera, size)
        vote = (scores.argmax(2) == 0).astype(np.float32)
        return Prediction(scores, find_floor(surface, vote, mount)[0])


def load(model, *, classes=None, **_):
    card = Card.read(Path(model))
    return Model(card, Painted(), card.class_set(classes))


@cache
def room(number=0, size=SIZE):
    """The camera is 1.2 m up in the first frame, and a centimetre higher in each next."""
    return render([BOX], camera_height=1.2 + number % 50 / 100, pitch=25, roll=4, size=size)


def millimetres(frame):
    return np.rint(frame.depth * 1000).astype(np.uint16)


def write_pair(folder, number, shown=None):
    frame = (shown or room(number)).frame
    paths = [folder / kind / f"{number:04}.png" for kind in ("rgb", "depth")]
    for path, pixels in zip(paths, (frame.rgb[..., ::-1], millimetres(frame)), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), pixels)
    return paths


def write_folder(folder, count):
    for number in range(count):
        write_pair(folder, number)
    np.savetxt(folder / "intrinsics.txt", room().frame.camera.matrix)
    return folder


def write_bag(folder, count, kind="mcap"):
    from recordings import PERIOD, START, recording

    with recording(folder, kind) as bag:
        bag.info("/camera/color/camera_info", room().frame.camera, SIZE, "eye")
        for number in range(count):
            frame, stamp = room(number).frame, START + number * PERIOD
            bag.image("/camera/color/image_raw", frame.rgb, "rgb8", stamp, "eye")
            topic = "/camera/aligned_depth_to_color/image_raw"
            bag.image(topic, millimetres(frame), "16UC1", stamp, "eye")
    return bag.path


def install(patch=setattr):
    """The code's identity is fixed too, so that editing the source fails no running test."""
    patch(stages, "load", load)
    patch(settings, "code_identity", lambda: "painted")


def dask_setup(worker):
    install()


if __name__ == "__main__":
    from depthsight.cli.main import main

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    install()
    main()
