"""A frame through a token model: the encoder, then the floor's geometry, then the head."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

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


class _Look(NamedTuple):
    """A frame after some quarter turns, and what tells whether it is upright then."""

    frame: Frame
    picture: Array
    surface: Surface | None
    probe: Array


class _Pass(NamedTuple):
    """One run of the encoder: the looks by their frames' numbers, and the tokens in that order."""

    looks: dict[int, _Look]
    tokens: Any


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
        unturned: _Pass | None = None  # kept, as a search may end where it began
        while waiting:
            turns = next(iter(waiting.values())).turns
            group = [index for index, search in waiting.items() if search.turns == turns]
            members = {index: frames[index] for index in group}
            if turns:
                looks, tokens = self._encoded(members, turns)
            else:
                unturned = unturned or self._encoded(members, 0)
                looks, tokens = unturned
            upright = [i for i in group if waiting[i].accepts(looks[i].probe, looks[i].surface)]
            if not upright:
                continue
            if len(upright) < len(looks):
                tokens = tokens[[list(looks).index(index) for index in upright]]
            searches = [waiting.pop(index) for index in upright]
            found = self._decoded([looks[index] for index in upright], tokens, searches, mount)
            done.update(zip(upright, found, strict=True))
        return [done[index] for index in range(len(frames))]

    def upright_turns(self, frame: Frame) -> int:
        """The quarter turns that `predict` gives a frame."""
        search = TurnSearch(Mount().holding(frame).quarter_turns)
        while True:
            look = self._encoded({0: frame}, search.turns).looks[0]
            if search.accepts(look.probe, look.surface):
                return search.turns

    def _encoded(self, frames: Mapping[int, Frame], turns: int) -> _Pass:
        def prepare(frame: Frame) -> tuple[Frame, Array, Surface | None]:
            picture = self.picture(turned := turn_frame(frame, turns))
            return turned, picture, _surface(turned, picture)

        turned, pictures, surfaces = zip(*each(prepare, list(frames.values())), strict=True)
        tokens, probes = self.encode(np.stack(pictures))
        looks = map(_Look, turned, pictures, surfaces, probes)
        return _Pass(dict(zip(frames, looks, strict=True)), tokens)

    def _decoded(
        self, looks: Sequence[_Look], tokens: Tokens, searches: Sequence[TurnSearch], mount: Mount
    ) -> list[Prediction]:
        """The predictions of frames that are upright after one number of turns."""
        turns = searches[0].turns

        def observe_row(look: _Look, search: TurnSearch) -> tuple[Sight, Floor]:
            own = mount.turned(turns).holding(look.frame)
            sight = observe(look.frame, look.picture, look.probe, own, look.surface)
            floor = sight.floor if sight.surface and look.frame.camera else own.unseen()
            unaided = floor.seen and own.camera_height is None and own.up is None
            disputed = unaided and floor.up is not None and search.disputes(floor.up)
            return sight, own.unseen() if disputed else floor

        sights, floors = zip(*each(observe_row, looks, searches), strict=True)
        cues = self.cues(sights)
        scores = self.decode(tokens, cues)
        columns = cast(Any, (self.as_array(scores), floors, tokens, cues, scores))
        predictions = (
            Prediction(array, floor, Features(*features), decider=self.decider(own))
            for array, floor, *features, own in zip(*columns, strict=True)
        )
        return [
            prediction.turned_back(turns, look.frame.size)
            for look, prediction in zip(looks, predictions, strict=True)
        ]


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
