"""The token segmenter: colour votes for the floor, geometry fits it, and the head joins both."""

import cv2
import numpy as np

from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Floor, Mount, find_floor
from depthsight.geometry.points import Surface
from depthsight.models import inputs
from depthsight.models.card import Card
from depthsight.models.engine import Engine
from depthsight.models.prediction import Prediction
from depthsight.models.units import check_units


class TokenSegmenter:
    """Runs `fast`, `best` and the models that are trained from them."""

    def __init__(self, card: Card, engine: Engine) -> None:
        self.tokens: int = card.preprocessing["tokens"]
        self.engine = engine

    def picture(self, frame: Frame) -> Array:
        """The backbone's input for a frame."""
        return inputs.colour_input(frame.rgb, inputs.choose_grid(frame.size, self.tokens))

    def predict(self, frame: Frame, mount: Mount) -> Prediction:
        picture = self.picture(frame)
        tokens, probe = self.engine.encode(picture[None])
        cues, floor = observe(frame, picture, probe[0], mount)
        return Prediction(self.engine.decode(tokens, cues[None])[0], floor)


def observe(frame: Frame, picture: Array, probe: Array, mount: Mount) -> tuple[Array, Floor]:
    """The head's cues and the floor to report, given the encoder's probe for `picture`."""
    if frame.depth is None:
        return inputs.cues(picture, None, Floor(), None), mount.unseen()
    size = inputs.cue_size((probe.shape[2] // 2, probe.shape[1] // 2))
    surface = Surface.from_depth(frame.depth, frame.camera or inputs.usual_camera(frame.size), size)
    vote = cv2.resize(0.5 + 0.5 * np.tanh(probe[0] / 2), size)
    floor, up = find_floor(surface, vote, mount)
    expected = cv2.resize(np.exp(probe[1]) * inputs.magnification(surface.camera, size), size)
    check_units(frame, surface.depth, expected, floor)
    return inputs.cues(picture, surface, floor, up), floor if frame.camera else mount.unseen()
