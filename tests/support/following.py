"""Measures of steadiness over posed frames, and synthetic walks with a quick model."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import painted
import rooms

from depthsight.model.model import Model
from depthsight.objects.measuring import measure_objects
from depthsight.scene import SceneObject, id_map

_SIZE = (160, 120)


def same_points(frames, maps):
    """For each two frames in a row, the maps' values at the surface points that both show.

    The points are warped by the poses, and count where the depths agree within 3%.
    """
    for (first, before), (second, after) in pairwise(zip(frames, maps, strict=True)):
        step = max(1, second.size[0] // _SIZE[0])
        y, x = np.mgrid[step // 2 : second.size[1] : step, step // 2 : second.size[0] : step]
        y, x = (values[second.depth[y, x] > 0] for values in (y, x))
        points = np.linalg.inv(second.camera.matrix) @ [x, y, np.ones_like(x)] * second.depth[y, x]
        motion = np.linalg.inv(first.pose) @ second.pose
        u, v, z = first.camera.matrix @ (motion[:3, :3] @ points + motion[:3, 3:])
        u, v = (np.rint(values / np.maximum(z, 1e-3)).astype(int) for values in (u, v))
        both = (z > 0) & (u >= 0) & (v >= 0) & (u < first.size[0]) & (v < first.size[1])
        both[both] = np.abs(first.depth[v[both], u[both]] - z[both]) < 0.03 * z[both]
        yield before[v[both], u[both]], after[y[both], x[both]]


def flips(frames, scenes):
    """The share of the surface points whose label differs in the next frame."""
    pairs = same_points(frames, [scene.labels for scene in scenes])
    return np.mean([np.mean(before != after) for before, after in pairs if len(before)])


def id_switches(frames, scenes):
    """Of the objects that the next frame has too (IoU over 0.5): how many change id, and all."""
    maps = [np.array([0, *(x.id for x in s.objects)], np.int32)[s.instances] for s in scenes]
    switched = []
    for before, after in same_points(frames, maps):
        for old in np.setdiff1d(before, 0):
            new = np.bincount(after[before == old]).argmax()
            shared = np.sum((before == old) & (after == new))
            if new and shared > max(20, np.sum((before == old) | (after == new)) / 2):
                switched.append(old != new)
    return sum(switched), len(switched)


class CountingEngine:
    """Counts an engine's frames. `alter(count, prediction)` may falsify what it gives."""

    batch = 1

    def __init__(self, engine, alter=None):
        self.engine, self.alter, self.count = engine, alter, 0

    def predict(self, frames, mount):
        (prediction,) = self.engine.predict(frames, mount)
        self.count += 1
        return [self.alter(self.count, prediction) if self.alter else prediction]


def painted_model(alter=None, classes=None):
    """It knows the colours of `rooms.render`."""
    engine = CountingEngine(painted.Painted(), alter)
    return Model(painted.CARD, engine, painted.CARD.class_set(classes))


def true_objects(scene, ids, label=3):
    """The measured objects of an id map, in the order of their ids."""
    things = []
    for number in np.setdiff1d(ids, 0):
        mask = ids == number
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = x, y, x + width, y + height
        things.append(SceneObject(label, 0.9, box, mask[y : box[3], x : box[2]], ids.shape))
    return measure_objects(scene, things, id_map(things, ids.shape))


def posed(room, world=None):
    """A room's frame with its pose, in the room's world or after the 4x4 motion `world`."""
    pose = np.eye(4)
    pose[:3, :3], pose[2, 3] = room.world_from_camera, room.camera_height
    return replace(room.frame, pose=pose if world is None else world @ pose)


def motion(turn=(0, 0, 0), shift=(0, 0, 0)):
    """4x4, from a rotation vector in degrees and metres."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = cv2.Rodrigues(np.radians(turn))[0], shift
    return matrix


CUPBOARDS = (
    rooms.Box((-0.9, 2.6), (0.7, 0.5, 2.2), yaw=20),
    rooms.Box((0.8, 2.8), (0.6, 0.5, 0.6), elevation=1.7, yaw=-30),
    rooms.Box((0.1, 2.2), (0.5, 0.4, 0.5), yaw=25),
)


def look(pitch=25, height=1.2, boxes=CUPBOARDS, size=_SIZE, **options):
    """A room in which the floor goes out of view at a pitch of -8 degrees."""
    return rooms.render(boxes, height, pitch, size=size, walls=(2.2, 3.4), **options)
