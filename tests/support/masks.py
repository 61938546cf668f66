"""Scenes whose objects are measured from given masks, true or as rough as a learned finder's."""

from dataclasses import dataclass

import cv2
import numpy as np

import depthsight as ds
from depthsight.objects.measuring import measure_objects

GRID = 144, 104


def roughened(ids, seed=0, skirt=0):
    """`ids` as decided on a coarse grid, with edges that wander by a pixel or two.

    `skirt` is the pixels of 640x480 by which objects grow into the background; negative, shrink.
    """
    rng, size = np.random.default_rng(seed), ids.shape[::-1]
    scale = size[0] / 640
    numbers = np.unique(ids)
    coarse = (cv2.resize(np.float32(ids == n), GRID, interpolation=cv2.INTER_AREA) for n in numbers)
    rough = numbers[np.argmax([cv2.resize(share, size) for share in coarse], 0)].astype(np.uint8)
    wander = cv2.resize(rng.uniform(-1.5, 1.5, (12, 16, 2)), size) * scale
    places = np.float32(np.dstack(np.meshgrid(*map(np.arange, size))) + wander)
    rough = cv2.remap(rough, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(abs(skirt) * scale) + 1,) * 2)
    if skirt < 0:
        return rough * cv2.erode(np.uint8(rough > 0), disc)
    return np.where(rough > 0, rough, cv2.dilate(rough, disc))


@dataclass(frozen=True)
class GivenMasks:
    """A finder whose object `i` has the id `i + 1` in `ids`, and the class `labels[i]`."""

    ids: np.ndarray
    labels: tuple

    def things(self):
        for index, label in enumerate(self.labels):
            mask = self.ids == index + 1
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            box = x, y, x + width, y + height
            yield ds.SceneObject(label, 1.0, box, mask[y : box[3], x : box[2]].copy(), mask.shape)

    def find(self, scene):
        return measure_objects(scene, list(self.things()), self.ids)


def scene_with_masks(frame, ids, labels, names, floor, background=1):
    pixels = np.array([background, *labels], np.uint8)[ids]
    return ds.Scene(frame, pixels, names, floor, None, GivenMasks(ids, tuple(labels)))
