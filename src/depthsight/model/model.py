"""Running a loaded model on frames."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import groupby

from depthsight.errors import InputError
from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor, Mount
from depthsight.model import labels
from depthsight.model.card import Card, ClassSet
from depthsight.model.engine import Engine, Prediction
from depthsight.objects.finder import Finder
from depthsight.scene import ObjectFinder, Scene
from depthsight.threads import batches, each


class MountWarning(UserWarning):
    """A frame shows a large floor that the stated mount does not fit."""


class Model:
    """An engine with a chosen set of classes. Get one from `load`."""

    def __init__(
        self, card: Card, engine: Engine, classes: ClassSet, finder: ObjectFinder | None = None
    ) -> None:
        self.card, self.engine, self.classes = card, engine, classes
        self.finder = finder or Finder()

    @property
    def class_names(self) -> tuple[str, ...]:
        """`class_names[id]` names a class; entry 0 is "void"."""
        return self.classes.names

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
        return next(self.segment_many([frame], camera_height=camera_height, up=up, copy=copy))

    def segment_many(
        self,
        frames: Iterable[Frame],
        *,
        camera_height: float | None = None,
        up: Sequence[float] | Array | None = None,
        copy: bool = True,
    ) -> Iterator[Scene]:
        """Label frames in order. On CUDA they go in batches, so it reads some frames ahead."""
        mount = Mount.checked(camera_height, up)
        for _, alike in groupby(frames, _size):
            for batch in batches(map(deepcopy, alike) if copy else alike, self.engine.batch):
                for scene in each(self.scene, batch, self.engine.predict(batch, mount)):
                    if scene.floor.contradiction is not None:
                        warnings.warn(describe_contradiction(scene.floor), MountWarning, 2)
                    yield scene

    def scene(self, frame: Frame, prediction: Prediction, classes: ClassSet | None = None) -> Scene:
        """The scene of a prediction, in this model's classes or in another of its card's sets."""
        classes = classes or self.classes
        scores = labels.group_scores(prediction.scores, classes)
        return Scene(
            frame,
            labels.decide(scores, frame.size),
            classes.names,
            prediction.floor,
            scores,
            self.finder,
            prediction.features,
            prediction.windows,
        )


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


def _size(frame: Frame) -> tuple[int, int]:
    if not isinstance(frame, Frame):
        raise InputError(f"Got a {type(frame).__name__}; give Frame(rgb, depth, camera).")
    return frame.size
