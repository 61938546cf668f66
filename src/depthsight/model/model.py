"""Running a loaded model on frames."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from itertools import chain, groupby
from operator import attrgetter

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor, Mount
from depthsight.model import labels
from depthsight.model.card import Card, ClassSet
from depthsight.model.engine import Engine, Prediction
from depthsight.objects.finder import Finder
from depthsight.scene import ObjectFinder, Scene
from depthsight.threads import batches, core_each, each


class MountWarning(UserWarning):
    """A frame shows a large floor that the stated mount does not fit."""


class Model:
    """An engine with a chosen set of classes. Get one from `load`."""

    def __init__(
        self,
        card: Card,
        engine: Engine,
        classes: ClassSet,
        finder: ObjectFinder | None = None,
        threads: int | None = None,
    ) -> None:
        self.card, self.engine, self.classes = card, engine, classes
        self.finder, self._threads = finder or Finder(), threads

    @property
    def class_names(self) -> tuple[str, ...]:
        """`class_names[id]` names a class; entry 0 is "void"."""
        return self.classes.names

    @property
    def cores(self) -> int | None:
        """For `core_each`. An engine that takes batches is given one at a time."""
        return self._threads if self.engine.batch == 1 else 1

    def segment(
        self,
        frame: Frame,
        *,
        camera_height: float | None = None,
        up: Sequence[float] | Array | None = None,
        copy: bool = True,
    ) -> Scene:
        """Label one frame. `camera_height` (metres) and `up` state the camera's mount.

        A scene computes much only when it is read, so it keeps a copy of the frame. A caller that
        never writes to the frame's arrays again can save that with `copy=False`.
        """
        frame, mount = checked_frame(frame), Mount.checked(camera_height, up)
        return _warned(self._scenes([deepcopy(frame) if copy else frame], mount)[0])

    def segment_many(
        self,
        frames: Iterable[Frame],
        *,
        camera_height: float | None = None,
        up: Sequence[float] | Array | None = None,
        copy: bool = True,
    ) -> Iterator[Scene]:
        """Label frames in order, as `segment` does, and several at once: it reads a few ahead.

        Once a scene's objects have been read, those of the next scenes are found ahead too.
        """
        mount, wants_objects = Mount.checked(camera_height, up), False

        def work(batch: list[Frame]) -> list[Scene]:
            scenes = self._scenes(batch, mount)
            if wants_objects:
                each(attrgetter("objects"), scenes)
            return scenes

        groups = (
            batch
            for _, alike in groupby(map(checked_frame, frames), attrgetter("size"))
            for batch in batches(map(deepcopy, alike) if copy else alike, self.engine.batch)
        )
        with closing(core_each(work, groups, self.cores)) as results:
            for scene in chain.from_iterable(results):
                yield _warned(scene)
                wants_objects = "objects" in vars(scene)

    def _scenes(self, frames: list[Frame], mount: Mount) -> list[Scene]:
        return each(self.scene, frames, self.engine.predict(frames, mount))

    def scene(self, frame: Frame, prediction: Prediction, classes: ClassSet | None = None) -> Scene:
        """The scene of a prediction, in this model's classes or in another of its card's sets."""
        classes = classes or self.classes
        scores = labels.group_scores(prediction.scores, classes)
        decider = prediction.decider if labels.enlarges(scores, frame.size) else None
        return Scene(
            frame,
            decider(classes, frame.size) if decider else labels.decide(scores, frame.size),
            classes.names,
            prediction.floor,
            scores,
            self.finder,
            prediction.features,
            prediction.windows,
        )


def _warned(scene: Scene) -> Scene:
    if scene.floor.contradiction is not None:
        warnings.warn(describe_contradiction(scene.floor), MountWarning, 3)
    return scene


def describe_contradiction(floor: Floor) -> str:
    """What the frame shows against the mount, rounded so that Python warns of it only once."""
    seen = floor.contradiction
    assert seen is not None and seen.up is not None
    up = ",".join(f"{round(part, 1) + 0:g}" for part in seen.up.tolist())
    return (
        f"The floor shows {seen.camera_height:.1f} m below the camera, with up along {up}. That "
        "does not fit the stated mount, which is kept. Check --camera-height and --up "
        "(camera_height= and up= in Python) or the recording's transforms, or leave them out."
    )


def checked_frame(frame: Frame) -> Frame:
    """What a caller gave as a frame, if it is one."""
    if not isinstance(frame, Frame):
        raise InputError(f"Got a {type(frame).__name__}; give Frame(rgb, depth, camera).")
    return frame
