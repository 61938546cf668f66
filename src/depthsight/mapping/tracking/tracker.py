"""`Tracker`: a model with a memory."""

import itertools
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import cv2
import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor, Mount
from depthsight.geometry.turns import turn_frame, turns_to_upright
from depthsight.mapping.tracking.carrying import CarriedObjects
from depthsight.mapping.tracking.difference import Difference, grown
from depthsight.mapping.tracking.floor import FloorMemory
from depthsight.mapping.tracking.identities import Identities, Past
from depthsight.mapping.tracking.locator import STILL_SHIFT, Location, Locator
from depthsight.mapping.tracking.shelf import Shelf
from depthsight.mapping.tracking.view import View
from depthsight.mapping.tracking.warp import Warp, same_pixels
from depthsight.model import labels
from depthsight.model.engine import Prediction
from depthsight.model.model import Model, MountWarning, checked_frame, describe_contradiction
from depthsight.scene import Scene, softmax

_SETTLED = 4  # frames without a change, after which a pixel is at rest
_SLOW = 0.5  # seconds; a frame after so long a pause counts for half of those
_MOST_MOVING, _MOST_STANDING = 4, 30  # frames from one run of the model to the next
_LEAST_OVERLAP = 0.94
_MOST_GAIN = 1.3
_JITTER = 1.0  # pixels of a view, by which the poses of a standing camera may wander
_PAST_WEIGHT = 0.55
_AROUND_A_CHANGE = 3  # pixels of a view, since labels spill over a thing's outline


@dataclass(frozen=True, eq=False)
class _Key:
    """The last frame that the model ran on.

    Attributes:
        scene: a copy of what was reported, which no caller holds.
        found: the model's own floor.
        rested: (h, w) uint8, for how many frames each pixel had not changed, up to `_SETTLED`.
        setting: what else has to stay the same for its results to hold.
    """

    scene: Scene
    found: Floor
    view: View
    location: Location
    rested: Array
    setting: tuple[object, ...]


@dataclass(eq=False)
class _Memory:
    """All that is known of one world. `age` counts the frames since the key."""

    floor: FloorMemory
    identities: Identities
    shelf: Shelf | None = None
    key: _Key | None = None
    age: int = 0


class Tracker:
    """Segments the frames of one camera in order, and remembers what it saw.

    It carries the floor, steadies labels, gives objects ids, tells what was put and taken, and runs
    the model only when the view has changed. Frames may have poses or not.

    Example:
        tracker = Tracker(depthsight.load())
        for frame in depthsight.read_frames("run.mcap"):
            scene = tracker.segment(frame)
    """

    def __init__(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise InputError(f"Got a {type(model).__name__}; give Tracker(depthsight.load()).")
        self.model = model
        self._ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        """Forget all, as before another recording. No id is given a second time."""
        self._locator = Locator()
        self._memories: dict[int, _Memory] = {}
        self._time: float | None = None
        self._turns = 0

    def segment(
        self,
        frame: Frame,
        *,
        camera_height: float | None = None,
        up: Sequence[float] | Array | None = None,
        copy: bool = True,
    ) -> Scene:
        """The scene of the next frame. The options are those of `Model.segment`."""
        frame, mount = checked_frame(frame), Mount.checked(camera_height, up)
        frame = deepcopy(frame) if copy else frame  # scenes compute much when it is read
        view, elapsed = View.from_frame(frame), self._elapsed(frame)
        location, difference = self._place(frame, view, went_back=elapsed < 0)
        memory = self._memory(location)
        memory.age += _SETTLED // 2 if elapsed >= _SLOW else 1
        key = memory.key
        is_alike = key is not None and key.setting == _setting(frame, mount)
        if key and difference and is_alike and _still_holds(key, difference, memory.age):
            return self._carry(frame, mount, memory, location, difference.warp)
        scene = self._run(frame, mount, memory, view, location, difference)
        if scene.floor.contradiction is not None:
            warnings.warn(describe_contradiction(scene.floor), MountWarning, 2)
        return scene

    def _elapsed(self, frame: Frame) -> float:
        before, self._time = self._time, frame.timestamp
        return 0.0 if before is None or frame.timestamp is None else frame.timestamp - before

    def _place(
        self, frame: Frame, view: View, went_back: bool
    ) -> tuple[Location, Difference | None]:
        """Where the camera is, and how the view differs from the key of that world."""
        locator, standing = self._locator, None
        if frame.pose is None and locator.last and locator.stands_still:
            key = self._memory(locator.last).key
            if key and key.location is locator.last and same_pixels(view, key.view):
                standing = Difference.across(Warp(view, key.view))
                if not standing.changed.any():
                    return key.location, standing
        location = locator.locate(frame, view, went_back=went_back)
        self._memories = {x: self._memories[x] for x in locator.worlds & self._memories.keys()}
        key = self._memory(location).key
        if key is None:
            return location, None
        warp = Warp(view, key.view, key.location.from_camera_at(location))
        if same_pixels(view, key.view) and warp.shift < _JITTER:
            if standing is None or standing.warp.earlier is not key.view:
                standing = Difference.across(Warp(view, key.view))
            if warp.shift < STILL_SHIFT or not standing.changed.any():
                return location, standing
        return location, Difference.across(warp)

    def _memory(self, location: Location) -> _Memory:
        if location.world not in self._memories:
            self._memories[location.world] = _Memory(FloorMemory(), Identities(self._ids))
        return self._memories[location.world]

    def _carry(
        self, frame: Frame, mount: Mount, memory: _Memory, location: Location, warp: Warp
    ) -> Scene:
        key = memory.key
        assert key is not None
        location = key.location if warp.is_still else location
        stated = mount.holding(frame).unseen()
        if key.found.up is not None and stated.up is None and mount.camera_height is not None:
            stated = replace(stated, up=key.found.up @ _motion(warp)[:3, :3])
        stated = replace(stated, contradiction=key.found.contradiction)
        before = key.scene
        return Scene(
            frame,
            warp.pull(before.labels, frame.size).copy(),
            before.class_names,
            memory.floor.follow(stated, warp.view, location, mount),
            warp.pull_scores(before.scores, _size(before.scores)),
            before.finder if warp.is_still else _carried_objects(before, warp, frame),
            is_fresh=False,
        )

    def _run(
        self,
        frame: Frame,
        mount: Mount,
        memory: _Memory,
        view: View,
        location: Location,
        difference: Difference | None,
    ) -> Scene:
        model, key = self.model, memory.key
        prediction = self._predict(frame, mount, memory.floor.carried(location))
        floor = memory.floor.observe(prediction.floor, view, location, mount)
        scores, past = labels.group_scores(prediction.scores, model.classes), None
        rested = np.full(view.depth.shape, _SETTLED, np.uint8)
        if key and difference:
            warp = difference.warp
            is_changed = grown(difference.changed, 1) | ~warp.inside
            before = warp.pull(key.rested)
            rested = np.minimum(before + min(memory.age, _SETTLED), _SETTLED) * ~is_changed
            scores = _blended(scores, key.scene.probabilities, difference)
            if key.setting == _setting(frame, mount):
                carried = _carried_objects(key.scene, warp, frame)
                past = Past(
                    carried, is_changed, ~is_changed & (before > 0), memory.age, warp.is_still
                )
        scene = Scene(
            frame,
            labels.decide(scores, frame.size),
            model.class_names,
            floor,
            scores,
            model.finder,
            prediction.features,
            prediction.windows,
        )
        scene = scene.with_objects(memory.identities.update(scene, view, location.pose, past))
        changes = None
        if memory.shelf and past:
            changes = memory.shelf.update(scene, view, location, rested >= _SETTLED)
        if changes is None:
            memory.shelf = Shelf(scene, view, location)
        own = replace(scene, labels=scene.labels.copy(), scores=scores.copy(), features=None)
        memory.key = _Key(own, prediction.floor, view, location, rested, _setting(frame, mount))
        memory.age = 0
        return replace(scene, changes=changes or ())

    def _predict(self, frame: Frame, mount: Mount, carried: Floor | None) -> Prediction:
        """The model gets the picture as it was last upright, so that its search ends at once."""
        if mount.holding(frame).known_up is not None:
            return self.model.engine.predict([frame], mount)[0]
        turns = (
            self._turns if carried is None or carried.up is None else turns_to_upright(carried.up)
        )
        turned = turn_frame(frame, turns)
        prediction = self.model.engine.predict([turned], mount)[0]
        features = prediction.features
        self._turns = (turns + (features.quarter_turns if features else 0)) % 4
        prediction = prediction.turned_back(turns, turned.size)
        return replace(
            prediction, features=features and replace(features, quarter_turns=self._turns)
        )


def _still_holds(key: _Key, difference: Difference, age: int) -> bool:
    """Whether the key's results serve for this view."""
    if difference.changed.any() or difference.overlap < _LEAST_OVERLAP:
        return False
    if difference.light_change > _MOST_GAIN:
        return False
    if not difference.warp.is_still:
        return age < _MOST_MOVING
    return age < (_MOST_STANDING if key.rested.min() == _SETTLED else _SETTLED)


def _blended(scores: Array, earlier: Array, difference: Difference) -> Array:
    """Scores that take in the earlier probabilities, wherever the view is the same."""
    warp, size = difference.warp, _size(scores)
    is_same = warp.inside & ~grown(difference.changed, _AROUND_A_CHANGE)
    is_same &= ~(difference.nearer | difference.farther)
    weight = cv2.resize(is_same * np.float32(_PAST_WEIGHT), size)[..., None]
    chances = softmax(scores)
    chances += weight * (warp.pull_scores(earlier, size) - chances)
    return np.log(chances + np.float32(1e-12))


def _carried_objects(before: Scene, warp: Warp, frame: Frame) -> CarriedObjects:
    instances = warp.pull(before.instances, frame.size)
    return CarriedObjects(tuple(before.objects), instances, np.linalg.inv(_motion(warp)))


def _motion(warp: Warp) -> Array:
    return np.eye(4) if warp.earlier_from_view is None else warp.earlier_from_view


def _setting(frame: Frame, mount: Mount) -> tuple[object, ...]:
    up = None if mount.up is None else tuple(mount.up.tolist())
    return frame.size, frame.depth is None, frame.camera is None, mount.camera_height, up


def _size(image: Array) -> tuple[int, int]:
    return image.shape[1], image.shape[0]
