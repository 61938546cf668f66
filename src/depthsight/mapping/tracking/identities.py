"""The objects of a frame that the model ran on, with ids and without the finder's flicker."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import resize_nearest
from depthsight.mapping.tracking.carrying import (
    CarriedObjects,
    after_motion,
    carriers_of,
    with_masks,
)
from depthsight.mapping.tracking.matching import Overlaps, match
from depthsight.mapping.tracking.tracks import Sighting, Track
from depthsight.mapping.tracking.view import View
from depthsight.objects.class_names import classes_among
from depthsight.scene import PEOPLE, Scene, SceneObject, id_map

_NEW, _TOUCHED = 0.15, 0.02  # of a thing's pixels, that change if it comes, and if it may move
_ALL_NEW = 0.7  # the same if it is swapped; a moving camera changes the rims of all things
_CUT = 0.12  # of a thing, that is hidden or out of the picture if its size cannot be measured
_AS_BEFORE = 0.65  # the overlap of what shows of a thing with its last sighting
_LEFT = 0.04  # of a thing, that the camera sees through if it has moved
_MOST_MISSED = 2  # runs of the model over which an unchanged thing that it misses is kept
_MOST_ABSENT = 90  # frames
_MOST_TRACKS = 400


@dataclass(frozen=True, eq=False)
class Past:
    """What the last run of the model says about this frame.

    Attributes:
        carried: its objects.
        is_changed: (h, w) bool on the view: the pixel differs since then, or is new to the picture.
        is_familiar: the same for pixels that had not changed at that run either.
        frames: since then.
        is_still: the camera has not moved.
    """

    carried: CarriedObjects
    is_changed: Array
    is_familiar: Array
    frames: int
    is_still: bool


class Identities:
    """The things of one world. `numbers` gives their ids."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers
        self._tracks: list[Track] = []

    def update(self, scene: Scene, view: View, pose: Array, past: Past | None) -> list[SceneObject]:
        """The scene's objects as they are reported. `pose` is world_from_camera."""
        found, tracks, camera_from_world = scene.objects, self._tracks, np.linalg.inv(pose)
        sightings = [Sighting.from_object(thing, view, pose) for thing in found]
        instances = id_map(found, scene.labels.shape)
        small, is_still = resize_nearest(instances, view.size), bool(past and past.is_still)
        overlaps = Overlaps.measure(tracks, sightings, small, view, camera_from_world, is_still)
        is_changed = past.is_changed if past else np.ones(small.shape, bool)
        changed = np.array([is_changed.take(sighting.pixels).mean() for sighting in sightings])
        is_disturbed = is_changed.take(overlaps.pixels).mean(1) > _NEW
        is_person = classes_among(tuple(scene.class_names), PEOPLE)
        pairs = match(
            tracks,
            sightings,
            overlaps,
            view,
            is_new=changed > _NEW,
            may_be_swapped=changed > (_NEW if is_still else _ALL_NEW),
            is_disturbed=is_disturbed,
            may_recede=np.array([x.is_moving or is_person[x.label] for x in tracks], bool),
        )

        for track, hidden in zip(tracks, overlaps.hidden, strict=True):
            track.missed += 1
            track.absent += (past.frames if past else 1) * bool(hidden < 0.5)
        own = []
        for column, sighting in enumerate(sightings):
            if (row := pairs.get(column)) is not None:
                track = tracks[row]
                _follow(track, sighting, overlaps, (row, column), changed[column] > _TOUCHED)
            else:
                track = Track(sighting)
                track.vote(sighting)
                track.measure(sighting)
            # What was not found in the same pixels before has to be found twice.
            is_doubtful = past and past.is_familiar.take(sighting.pixels).mean() > 1 - _NEW
            if track.id is None and (row is not None or not is_doubtful):
                track.id = next(self._numbers)
            own.append(track)
        overlooked = {
            track.id
            for track, flag in zip(tracks, is_disturbed, strict=True)
            if track.id is not None and 0 < track.missed <= _MOST_MISSED and not flag
        }
        self._tracks = _remembered([*own, *(track for track in tracks if track.missed)])

        things = [
            track.steadied(thing, camera_from_world, scene.floor)
            for track, thing in zip(own, found, strict=True)
        ]
        if past is None or not (overlooked or any(thing.id is None for thing in things)):
            return things
        return _mended(scene, things, instances, past.carried, overlooked)


def _follow(
    track: Track, sighting: Sighting, overlaps: Overlaps, pair: tuple[int, int], is_changed: bool
) -> None:
    """Take in the next sighting. A thing that is cut and has not moved keeps its last whole one."""
    unseen, score = float(overlaps.unseen[pair[0]]), overlaps.scores[pair]
    track.missed = track.absent = 0
    track.is_moving = is_changed and bool(overlaps.gone[pair[0]] > _LEFT or score < _AS_BEFORE)
    track.vote(sighting, max(0.1, 1 - unseen) ** 2)
    if unseen < _CUT or score < _AS_BEFORE or track.is_moving:
        track.measure(sighting, is_cut=unseen >= _CUT, is_changed=is_changed)


def _remembered(tracks: list[Track]) -> list[Track]:
    """What is hidden is not forgotten, until there are too many."""
    alive = [x for x in tracks if x.absent <= _MOST_ABSENT and (x.id is not None or not x.missed)]
    return sorted(alive, key=lambda track: track.missed)[:_MOST_TRACKS]


def _mended(
    scene: Scene,
    things: list[SceneObject],
    instances: Array,
    carried: CarriedObjects,
    kept: set[int],
) -> list[SceneObject]:
    """The things in `kept` get their pixels back, and those without an id give up theirs."""
    before, carriers = carried.objects, carriers_of(things)
    number_of = {thing.id: number for number, thing in enumerate(things, 1)}
    numbers = np.zeros(len(before) + 1, np.uint16)
    for index, (thing, carrier) in enumerate(zip(before, carriers_of(before), strict=True)):
        if thing.id in kept:
            things = [*things, after_motion(thing, carried.motion, scene.floor)]
            carriers.append(carrier)
        numbers[index + 1] = len(things) if thing.id in kept else number_of.get(thing.id, 0)
    earlier = numbers.take(carried.instances)
    for thing in things[: len(scene.objects)]:
        if thing.id is None:
            x0, y0, x1, y1 = thing.box
            np.copyto(instances[y0:y1, x0:x1], earlier[y0:y1, x0:x1], where=thing.box_mask)
    np.copyto(instances, earlier, where=earlier > len(scene.objects))
    return with_masks(things, carriers, instances, scene.frame)
