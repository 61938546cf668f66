"""The 2015 method as an `Engine`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from depthsight.errors import ModelError
from depthsight.frame import Array, Frame, Size
from depthsight.geometry.floor import Mount
from depthsight.geometry.turns import turn_frame
from depthsight.model.card import Card
from depthsight.model.engine import Prediction
from depthsight.model.folder import read_tensors
from depthsight.model.openvino.runtime import compile_graph
from depthsight.model.preprocessing import MAPS, WindowSettings
from depthsight.model.units import check_units
from depthsight.papers.windows.covering import WindowNetwork, window_probabilities
from depthsight.papers.windows.maps import frame_maps
from depthsight.papers.windows.settings import GRAPH, INPUT_SIDE
from depthsight.papers.windows.smoothing import Smoother
from depthsight.papers.windows.superpixels import superpixel_graph


class WindowEngine:
    """Scores a frame by covering windows. `network` takes the place of the folder's graph."""

    batch = 1

    def __init__(
        self,
        folder: Path,
        card: Card,
        threads: int | None = None,
        network: WindowNetwork | None = None,
    ) -> None:
        tensors = read_tensors(folder)
        self.settings = card.needs(WindowSettings)
        try:
            self.bias, self.sharpness = tensors["class_bias"], tensors["sharpness"]
            smooths = self.settings.smoothing != "none"
            self.smoother = Smoother.from_tensors(tensors) if smooths else None
        except KeyError as error:
            raise ModelError(
                f"{folder}: its card and tensors do not match ({error}); copy the model again."
            ) from error
        self.network = network or _openvino_network(folder, tensors, self.settings, threads)

    def predict(self, frames: Sequence[Frame], mount: Mount) -> list[Prediction]:
        return [self._predict(frame, mount.holding(frame)) for frame in frames]

    def _predict(self, frame: Frame, mount: Mount) -> Prediction:
        turns = mount.quarter_turns or 0
        upright = turn_frame(frame, turns)
        return self._upright(upright, mount.turned(turns)).turned_back(turns, upright.size)

    def _upright(self, frame: Frame, mount: Mount) -> Prediction:
        maps = frame_maps(frame, self.settings.height, mount)
        if maps.measured is not None:
            check_units(frame, maps.measured, None, maps.floor)
        probabilities, windows = window_probabilities(maps, self.settings, self.network)
        if self.smoother is None:
            scores = self.sharpness * (log_odds(probabilities) + self.bias)
        else:
            segments, graph = superpixel_graph(maps, probabilities)
            scores = (self.sharpness * self.smoother.scores(graph, self.bias)).take(segments, 0)
        return Prediction(scores, maps.floor, windows=_in_frame(windows, maps.size, frame.size))


def log_odds(probabilities: Array) -> Array:
    """Logarithms that stay finite."""
    return np.log(probabilities + np.float32(1e-12))


def _in_frame(windows: Array, working: Size, size: Size) -> Array:
    """Centre x, centre y and side, in the frame's pixels."""
    zoom = np.divide(size, working)
    centres = (windows[:, :2] + windows[:, 2:] / 2) * zoom - 0.5
    return np.hstack([centres, windows[:, 2:] * zoom[0]], dtype=np.float32)


def _openvino_network(
    folder: Path, tensors: dict[str, Array], settings: WindowSettings, threads: int | None
) -> WindowNetwork:
    shape = (-1, len(settings.scales), INPUT_SIDE, INPUT_SIDE, MAPS)
    network = compile_graph(folder / GRAPH, lambda: tensors, {"windows": shape}, threads=threads)
    return lambda windows: network(windows)[0]
