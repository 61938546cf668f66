"""Finds a scene's objects with the learned finder, and has them measured."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from depthsight.frame import Array, Camera, Frame
from depthsight.geometry.floor import Floor
from depthsight.geometry.points import Surface, resize_nearest
from depthsight.geometry.turns import turn_frame, turn_size
from depthsight.model import finder, inputs
from depthsight.model.cache import digest
from depthsight.model.folder import TENSORS
from depthsight.model.openvino.runtime import INT8_IS_NATIVE, Network, compile_graph
from depthsight.objects.masks import Proposals
from depthsight.objects.measuring import measure_objects
from depthsight.objects.roles import roles_of
from depthsight.objects.things import find_things
from depthsight.scene import Scene, SceneObject, id_map, softmax

_compiling = threading.Lock()  # or each thread's first frame would load a network of its own


@dataclass(frozen=True)
class Finder:
    """The `ObjectFinder` of every model. Its network runs where the scene's features are.

    Attributes:
        encoder: the identity of the encoder whose tokens the scenes hold.
        int8: whether the network may run in int8, on a CPU where that is quicker.
    """

    encoder: str = finder.NO_ENCODER
    threads: int | None = None
    int8: bool = True

    def find(self, scene: Scene) -> list[SceneObject]:
        proposals, roles = self.propose(scene), roles_of(tuple(scene.class_names))
        chances = on_seeds(scene, proposals)
        things = find_things(proposals, chances, roles, finder.judge_weights(), scene.frame.rgb)
        return measure_objects(scene, things, id_map(things, scene.labels.shape))

    def propose(self, scene: Scene) -> Proposals:
        """Run the network on the upright picture, and turn its maps back to the frame's."""
        tokens, cues = network_inputs(scene, self.encoder)
        maps: Sequence[Array]
        if isinstance(tokens, np.ndarray) and isinstance(cues, np.ndarray):
            given = [np.ascontiguousarray(x, np.float32) for x in (tokens, cues)]
            with _compiling:
                network = _network(self, tokens.shape, cues.shape)
            maps = network(*given)
        else:
            from depthsight.model.torch.engine import run_finder

            *maps, cues = run_finder(self.encoder, tokens, cues)
        return Proposals.of(maps, cues, scene.features.quarter_turns if scene.features else 0)


def network_inputs(scene: Scene, encoder: str) -> tuple[Array, Array]:
    """The graph's tokens and cues. The head's own cues serve if they have the finder's size."""
    features = scene.features
    turns = features.quarter_turns if features else 0
    size = inputs.cue_size(finder.finder_grid(turn_size(scene.frame.size, turns)))
    if features and features.cues.shape[:0:-1] == size:
        cues = features.cues
    else:
        cues = _cues(turn_frame(scene.frame, turns))
    tokens = finder.finder_tokens(features.tokens if features else None, encoder)
    return tokens, cues[None, : inputs.DEPTH_CUES]


def on_seeds(scene: Scene, proposals: Proposals) -> Array:
    """The scene's class probabilities on the grid of seeds."""
    rows, columns = proposals.quality.shape[:2]
    if scene.scores.shape[:2] == (rows, columns):
        return scene.probabilities
    return softmax(resize_nearest(scene.scores, (columns, rows)))


def _cues(frame: Frame) -> Array:
    grid, surface = finder.finder_grid(frame.size), None
    if frame.depth is not None:
        camera = frame.camera or Camera.usual(frame.size)
        surface = Surface.from_depth(frame.depth, camera, inputs.cue_size(grid))
    return inputs.cues(inputs.colour_input(frame.rgb, grid), surface, Floor(), None)


@lru_cache(maxsize=16)
def _network(which: Finder, tokens: tuple[int, ...], cues: tuple[int, ...]) -> Network:
    int8 = which.int8 and INT8_IS_NATIVE
    return compile_graph(
        finder.FOLDER / finder.FINDER_GRAPH,
        lambda: finder.finder_weights(which.encoder, int8=int8),
        {"tokens": tokens, "cues": cues},
        threads=which.threads,
        cache_key=digest(finder.FOLDER / TENSORS, which.encoder, int8),
    )
