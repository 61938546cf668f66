"""A frame through a token model: the encoder, then the floor's geometry, then the head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar, cast

import cv2
import numpy as np

from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.floor import Floor, Mount, find_floor
from depthsight.geometry.points import Surface
from depthsight.geometry.turns import turn_frame
from depthsight.model import inputs
from depthsight.model.backbone import PATCH
from depthsight.model.engine import Decider, Prediction
from depthsight.model.inputs import Sight
from depthsight.model.probe import FLOOR_LOGIT, LOG_METRES
from depthsight.model.turning import TurnSearch
from depthsight.model.units import check_units
from depthsight.scene import Features
from depthsight.threads import each

Tokens = TypeVar("Tokens")


class TokenEngine(ABC, Generic[Tokens]):
    """Runs `fast`, `best` and the models trained from them. `Tokens` are a device's own arrays."""

    batch = 1

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens

    @abstractmethod
    def encode(self, pictures: Array) -> tuple[Tokens, Array]:
        """From (N, h, w, 3) uint8 to tokens, (N, rows, columns, width), and the probe.

        The probe is (N, maps, 2 * rows, 2 * columns); `model.probe` names its maps.
        """

    @abstractmethod
    def cues(self, sights: Sequence[Sight]) -> Tokens:
        """(N, len(CUES), 8 * rows, 8 * columns), each as `inputs.cues` gives them."""

    @abstractmethod
    def decode(self, tokens: Tokens, cues: Tokens) -> Tokens:
        """(N, 4 * rows, 4 * columns, classes) scores."""

    @abstractmethod
    def as_array(self, values: Tokens) -> Array:
        """The same in main memory."""

    def decider(self, scores: Tokens) -> Decider | None:
        """What decides the labels of one frame's scores where they are, if not the CPU."""
        return None

    def picture(self, frame: Frame) -> Array:
        """The backbone's input for a frame."""
        return inputs.colour_input(frame.rgb, inputs.choose_grid(frame.size, self.tokens))

    def predict(self, frames: Sequence[Frame], mount: Mount) -> list[Prediction]:
        """Frames go through the encoder in groups of one turn, until each has been seen upright."""
        waiting = {i: TurnSearch(mount.holding(x).quarter_turns) for i, x in enumerate(frames)}
        done: dict[int, Prediction] = {}
        while waiting:
            turns = next(iter(waiting.values())).turns
            group = [index for index, search in waiting.items() if search.turns == turns]
            searches = [waiting[index] for index in group]
            found = self._attempt([frames[index] for index in group], searches, mount)
            done |= {group[row]: prediction for row, prediction in found.items()}
            waiting = {index: search for index, search in waiting.items() if index not in done}
        return [done[index] for index in range(len(frames))]

    def upright_turns(self, frame: Frame) -> int:
        """The quarter turns that `predict` gives a frame."""
        search = TurnSearch(Mount().holding(frame).quarter_turns)
        while True:
            _, picture, surface = self._prepare(frame, search)
            if search.accepts(self.encode(picture[None])[1][0], surface):
                return search.turns

    def _prepare(self, frame: Frame, search: TurnSearch) -> tuple[Frame, Array, Surface | None]:
        turned = turn_frame(frame, search.turns)
        picture = self.picture(turned)
        return turned, picture, _surface(turned, picture)

    def _attempt(
        self, frames: Sequence[Frame], searches: Sequence[TurnSearch], mount: Mount
    ) -> dict[int, Prediction]:
        """By its place in `frames`, the prediction of each that is upright at its search's turn."""
        turns = searches[0].turns
        turned, pictures, surfaces = zip(*each(self._prepare, frames, searches), strict=True)
        tokens, probes = self.encode(np.stack(pictures))
        rows = [i for i, search in enumerate(searches) if search.accepts(probes[i], surfaces[i])]
        if not rows:
            return {}
        if len(rows) < len(frames):
            tokens = cast(Any, tokens)[rows]

        def observe_row(i: int) -> tuple[Sight, Floor]:
            own = mount.turned(turns).holding(turned[i])
            sight = observe(turned[i], pictures[i], probes[i], own, surfaces[i])
            floor = sight.floor if sight.surface and turned[i].camera else own.unseen()
            unaided = floor.seen and own.camera_height is None and own.up is None
            disputed = unaided and floor.up is not None and searches[i].disputes(floor.up)
            return sight, own.unseen() if disputed else floor

        sights, floors = zip(*each(observe_row, rows), strict=True)
        cues = self.cues(sights)
        scores = self.decode(tokens, cues)
        columns = cast(Any, (self.as_array(scores), floors, tokens, cues, scores))
        predictions = (
            Prediction(array, floor, Features(*features), decider=self.decider(own))
            for array, floor, *features, own in zip(*columns, strict=True)
        )
        return {
            i: prediction.turned_back(turns, turned[i].size)
            for i, prediction in zip(rows, predictions, strict=True)
        }


def observe(
    frame: Frame,
    picture: Array,
    probe: Array,
    mount: Mount,
    surface: Surface | None = None,
) -> Sight:
    """What the head's cues are made of, given the encoder's probe for `picture`.

    `surface` is the frame's at the size of the cues, if the caller has it already.
    """
    surface = surface or _surface(frame, picture)
    if surface is None:
        return Sight(picture, None, Floor(), None)
    size = surface.depth.shape[1], surface.depth.shape[0]
    vote = cv2.resize(0.5 + 0.5 * np.tanh(probe[FLOOR_LOGIT] / 2), size)
    floor, up = find_floor(surface, vote, mount)
    metres = np.exp(probe[LOG_METRES]) * inputs.magnification(surface.camera, size)
    check_units(frame, surface.depth, cv2.resize(metres, size), floor)
    return Sight(picture, surface, floor, up)


def _surface(frame: Frame, picture: Array) -> Surface | None:
    if frame.depth is None:
        return None
    size = inputs.cue_size((picture.shape[1] // PATCH, picture.shape[0] // PATCH))
    return Surface.from_depth(frame.depth, frame.camera or Camera.usual(frame.size), size)
