"""Walks through rendered rooms, with exact answers. The world has z up and its floor at z = 0."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

import depthsight as ds
from depthsight.geometry.points import resize_nearest, unproject
from depthsight.objects.finder import Finder
from depthsight.scene import SceneObject
from depthsight.training.rendering import furniture
from depthsight.training.rendering.items import Item
from depthsight.training.rendering.picture import render
from depthsight.training.rendering.products import product
from depthsight.training.rendering.rays import cast
from depthsight.training.rendering.sensor import sensed
from depthsight.training.rendering.solids import Look, camera_pose, turn

NAMES = ("void", "floor", "wall", "ceiling", "table", "chair", "sofa", "shelves", "box", "person")
BUILDING = ("floor", "wall", "ceiling")


@dataclass(frozen=True)
class Piece:
    name: str
    item: Item


def box(low, high, name="box"):
    return Piece(name, Item((furniture.block(low, high, Look(tint=(0.8, 0.3, 0.2))),)))


def shell(x=(-3, 3), y=(-2.5, 2.5), top=2.6):
    """An empty room."""
    (x0, x1), (y0, y1) = x, y
    walls = [box((at, y0, 0), (at + 0.1, y1, top), "wall") for at in (x0 - 0.1, x1)]
    walls += [box((x0, at, 0), (x1, at + 0.1, top), "wall") for at in (y0 - 0.1, y1)]
    ceiling = box((x0, y0, top), (x1, y1, top + 0.1), "ceiling")
    return [box((x0, y0, -0.1), (x1, y1, 0), "floor"), *walls, ceiling]


def furnished(textures, rng):
    """A room of 7 by 6 m: a table with chairs and goods in the middle, and more along the walls."""
    building = furniture.room((-3.5, -3), (3.5, 3), textures, rng)
    pieces = [Piece(name, item) for name, item in zip(BUILDING, building, strict=True)]
    pieces.append(Piece("table", furniture.table((1.5, 0.9, 0.74), textures, rng)))
    chair = furniture.chair(textures, rng)
    for x, y in ((-0.35, -1), (0.35, -1), (-0.35, 1), (0.35, 1)):
        place = x, y * rng.uniform(0.55, 0.8), 0
        pieces.append(Piece("chair", chair.moved(place, 90 - 90 * y + rng.normal(0, 8))))
    pieces.append(Piece("sofa", furniture.sofa(textures, rng).moved((-1.2, 2.5, 0))))
    pieces.append(Piece("sofa", furniture.sofa(textures, rng).moved((-3, -0.5, 0), 90)))
    shelves = furniture.shelving((1.2, 0.35, 1.8), 4, 1, textures, rng)
    pieces.append(Piece("shelves", shelves.moved((1.6, 2.8, 0))))
    desk = furniture.table((1.3, 0.7, 0.75), textures, rng)
    pieces.append(Piece("table", desk.moved((3.1, 0, 0), 90)))
    pieces.append(Piece("chair", furniture.chair(textures, rng).moved((2.7, 0.9, 0), 45)))
    for place in ((-0.45, 0, 0.74), (0.4, 0.1, 0.74), (3.1, -0.3, 0.75)):
        pieces.append(Piece("box", product(textures, rng).moved(place, rng.uniform(0, 90))))
    for x in (-1.5, 0, 0.5, 2):
        size = rng.uniform((0.25, 0.25, 0.15), (0.45, 0.45, 0.7))
        crate = furniture.block(-size * (0.5, 0.5, 0), size * (0.5, 0.5, 1), textures.printed(rng))
        pieces.append(Piece("box", Item((crate,)).moved((x, -2.6, 0), rng.normal(0, 6))))
    return pieces


def tour(frames, height=1.3, pitch=28, radii=(1.9, 1.65)):
    """Poses twice around the middle: looking inward, and then outward."""
    for step in range(frames):
        share = 2 * step / frames
        angle, sway = 2 * np.pi * share, np.sin(28 * share)
        place = radii[0] * np.cos(angle), radii[1] * np.sin(angle), height
        yaw = np.degrees(angle) + (90 if share < 1 else -40) + 20 * sway
        yield camera_pose(place, yaw, pitch + 0.3 * pitch * np.cos(17 * share))


def looking(place, target):
    """The pose of an upright camera."""
    x, y, z = np.subtract(target, place)
    return camera_pose(
        place, np.degrees(np.arctan2(-x, y)), np.degrees(np.arctan2(-z, np.hypot(x, y)))
    )


def camera_of(size):
    return ds.Camera(0.82 * size[0], 0.82 * size[0], (size[0] - 1) / 2, (size[1] - 1) / 2)


def solids_of(pieces):
    """The solids, and for each the index of its piece."""
    solids = [solid for piece in pieces for solid in piece.item.parts]
    return solids, np.repeat(np.arange(len(pieces)), [len(p.item.parts) for p in pieces])


def exact_scene(pieces, pose, size=(160, 120), stated=None, floor=True):
    """What a faultless model would see. The frame carries the `stated` pose, if one is given."""
    (solids, owners), camera = solids_of(pieces), camera_of(size)
    hits = cast(solids, camera, pose, size)
    ids = owners[hits.solid]
    labels = np.array([NAMES.index(piece.name) for piece in pieces], np.uint8)[ids]
    rgb = np.dstack([labels * 25, 255 - labels * 25, labels * 0 + 90])
    frame = ds.Frame(rgb, hits.depth, camera, pose=pose if stated is None else stated)
    things = []
    for number in np.unique(ids[hits.solid >= 0]):
        if pieces[number].name not in BUILDING:
            x, y, width, height = cv2.boundingRect((ids == number).view(np.uint8))
            mask = ids[y : y + height, x : x + width] == number
            label = NAMES.index(pieces[number].name)
            things.append(SceneObject(label, 1.0, (x, y, x + width, y + height), mask, ids.shape))
    coarse = resize_nearest(labels, (min(size[0], 160), min(size[1], 120)))
    scores = np.float32(6) * (coarse[..., None] == np.arange(1, len(NAMES)))
    ground = ds.Floor(True, pose[2, 3], pose[2, :3]) if floor else ds.Floor()
    return ds.Scene(frame, labels, NAMES, ground, scores, Finder()).with_objects(things)


def filmed(pieces, pose, textures, rng, size=(320, 240), shake=1.0):
    """A lit frame with a sensor's depth, and (3, H, W) true points with each one's piece.

    Its pose is off by `shake` times a centimetre and a third of a degree.
    """
    (solids, owners), camera = solids_of(pieces), camera_of(size)
    shown = render(solids, camera, pose, size, textures, rng)
    error = np.eye(4)
    error[:3, :3], error[:3, 3] = turn(*rng.normal(0, shake / 3, 3)), rng.normal(0, shake / 100, 3)
    frame = replace(shown.frame, depth=sensed(shown.frame.depth, camera, rng), pose=pose @ error)
    points = np.einsum("ac,chw->ahw", pose[:3, :3], unproject(shown.frame.depth, camera))
    return frame, points + pose[:3, 3, None, None], owners[shown.solid]


def circling(frames=16, target=(0, 0, 0.2)):
    """Poses once around the middle of `shell`, looking at it."""
    for angle in np.arange(frames) * 2 * np.pi / frames - 0.3:
        yield looking((2.2 * np.cos(angle), 2 * np.sin(angle), 1.4), target)


def mapped(pieces, poses=None, room=None):
    """A map of exact scenes."""
    room = room or ds.Map()
    for pose in poses or circling():
        room.add(exact_scene(pieces, pose))
    return room


def true_points(pieces, poses, size=(160, 120)):
    """The (N, 3) points that `exact_scene` shows from these poses, and each one's piece."""
    (solids, owners), camera, points, ids = solids_of(pieces), camera_of(size), [], []
    for pose in poses:
        hits = cast(solids, camera, pose, size)
        points.append(unproject(hits.depth, camera).reshape(3, -1).T @ pose[:3, :3].T + pose[:3, 3])
        ids.append(owners[hits.solid].ravel())
    return np.vstack(points), np.concatenate(ids)
