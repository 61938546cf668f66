"""Finding and naming the products of `clutter/table`, for the tests and for the benchmark."""

import json
import shutil
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from PIL import Image

import depthsight as ds


@dataclass
class Answers:
    """Whether each answer was right. A product is asked about in all three galleries."""

    found: list = field(default_factory=list)
    named: list = field(default_factory=list)
    misnamed: list = field(default_factory=list)
    left_out_unknown: list = field(default_factory=list)
    others_unknown: list = field(default_factory=list)


def finder_of(mask, objects):
    return next((o for o in objects if (o.mask & mask).sum() > 0.5 * (o.mask | mask).sum()), None)


class Table:
    """Each of `galleries` holds the marked views of all but a third of the products."""

    def __init__(self, folder, model, work, threads=None):
        self.folder = folder
        self.scene = cache(lambda name: model.segment(self.frame(name)))
        marks = json.loads((folder / "products.json").read_text())
        self.queries = [mark for mark in marks if not mark["enrol"]]
        self.whole, self.galleries = ds.Gallery(work / "all", threads=threads), []
        for mark in marks:
            if mark["enrol"]:
                self.whole.enrol(mark["product"], self.frame(mark["frame"]), self.mask(mark))
        for third in range(3):
            gallery = ds.Gallery(shutil.copytree(work / "all", work / str(third)), threads=threads)
            for name in list(self.whole.names())[third::3]:
                gallery.remove(name)
            self.galleries.append(gallery)

    def frame(self, name):
        rgb, depth = self.folder / "rgb" / f"{name}.jpg", self.folder / "depth" / f"{name}.png"
        return ds.read_frame(rgb, depth, camera=self.folder / "camera.json")

    def mask(self, mark):
        ids = np.asarray(Image.open(self.folder / "instances" / f"{mark['frame']}.png"))
        return ids == mark["instance"]

    def answers(self, marks):
        """With the finder's masks. What it misses is not named, and is not counted as unknown."""
        answers = Answers()
        for mark in marks:
            scene, product = self.scene(mark["frame"]), mark["product"]
            thing = finder_of(self.mask(mark), scene.objects)
            if product is not None:
                answers.found.append(thing is not None)
            for gallery in self.galleries:
                name = thing and gallery.recognise_object(scene.frame, thing).name
                if product in gallery.names():
                    answers.named.append(name == product)
                    answers.misnamed.append(name not in (None, product))
                elif thing is not None:
                    unknown = answers.left_out_unknown if product else answers.others_unknown
                    unknown.append(name is None)
        return answers
