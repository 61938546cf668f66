"""Loading a model, and running it on frames."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path

from depthsight.errors import InputError, ModelError, needs_extra
from depthsight.frame import Array, Frame
from depthsight.geometry.floor import Mount
from depthsight.model import labels
from depthsight.model.card import Card, ClassSet, find_model
from depthsight.model.int8 import check_precision
from depthsight.model.prediction import BatchSegmenter, Prediction, Segmenter
from depthsight.scene import Scene, SceneObject

_BATCH_THREADS = 4


class Model:
    """A segmenter with a chosen set of classes. Get one from `load`."""

    def __init__(self, card: Card, segmenter: Segmenter, classes: ClassSet) -> None:
        self.card = card
        self.segmenter = segmenter
        self.classes = classes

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
    ) -> Scene:
        """Label one frame. `camera_height` (metres) and `up` override the floor estimate."""
        if not isinstance(frame, Frame):
            raise InputError(f"Got a {type(frame).__name__}; give Frame(rgb, depth, camera).")
        return self.scene(frame, self.segmenter.predict(frame, Mount.checked(camera_height, up)))

    def segment_many(
        self,
        frames: Iterable[Frame],
        *,
        camera_height: float | None = None,
        up: Sequence[float] | Array | None = None,
    ) -> Iterator[Scene]:
        """Label frames in order. On CUDA they go in batches, so it reads some frames ahead."""
        segmenter = self.segmenter
        if not isinstance(segmenter, BatchSegmenter) or segmenter.batch == 1:
            yield from (self.segment(frame, camera_height=camera_height, up=up) for frame in frames)
            return
        mount = Mount.checked(camera_height, up)
        with ThreadPoolExecutor(_BATCH_THREADS) as pool:
            for _, alike in groupby(frames, lambda frame: frame.size):
                while batch := list(islice(alike, segmenter.batch)):
                    yield from pool.map(
                        self.scene, batch, segmenter.predict_many(batch, mount, pool)
                    )

    def scene(self, frame: Frame, prediction: Prediction, classes: ClassSet | None = None) -> Scene:
        """The scene of a prediction, in this model's classes or in another of its card's sets."""
        classes = classes or self.classes
        scores = labels.group_scores(prediction.scores, classes)
        return Scene(
            frame,
            labels.decide(scores, frame.size),
            classes.names,
            prediction.floor,
            partial(labels.confidence, scores, frame.size),
            _find_objects,
            prediction.windows,
        )


def _find_objects(scene: Scene) -> list[SceneObject]:
    from depthsight.objects.instances import find_objects

    return find_objects(scene)


def load(
    model: str | Path = "fast",
    *,
    classes: int | None = None,
    device: str = "cpu",
    threads: int | None = None,
    precision: str | None = None,
    backbone: str | Path | None = None,
    tokens: int | None = None,
) -> Model:
    """Load a model.

    Args:
        model: a shipped model's name, or a model folder.
        classes: how many classes to tell apart (4, 13 or 40); by default, all that it has.
        device: "cpu" (OpenVINO) or "cuda" (PyTorch).
        threads: of the CPU; by default, one a core.
        precision: "float32" turns off int8 on the CPU and float16 on CUDA.
        backbone: a folder that holds the backbone's `model.safetensors`, in place of the hub.
        tokens: how many patches to cut a frame into, to trade accuracy against time.
    """
    if device != "cpu" and not device.startswith("cuda"):
        raise InputError(f'The device is {device!r}; give "cpu" or "cuda".')
    check_precision(precision)
    if threads is not None and threads < 1:
        raise InputError(f"Asked for {threads} threads; give 1 or more.")
    folder = find_model(model)
    card = Card.read(folder)
    class_set = card.class_set(classes)
    if tokens is not None:
        if "tokens" not in card.preprocessing or not 16 <= tokens <= 4096:
            raise InputError(f"Asked for {tokens} tokens; give 16 to 4096, to fast or best.")
        card = replace(card, preprocessing=card.preprocessing | {"tokens": tokens})
    if card.kind == "tokens":
        segmenter = _token_segmenter(folder, card, device, threads, precision, backbone)
    elif card.kind == "windows":
        segmenter = _window_segmenter(folder, card, device, threads)
    else:
        raise ModelError(f"{folder}: a model of {card.kind} cannot segment; name another model.")
    return Model(card, segmenter, class_set)


def _token_segmenter(
    folder: Path,
    card: Card,
    device: str,
    threads: int | None,
    precision: str | None,
    backbone: str | Path | None,
) -> Segmenter:
    from depthsight.model.openvino.engine import OpenVinoEngine
    from depthsight.model.tokens import TokenSegmenter
    from depthsight.model.weights import ModelWeights

    weights = ModelWeights(folder, card, backbone)
    if device == "cpu":
        return TokenSegmenter(card, OpenVinoEngine(weights, threads, precision is None))
    with needs_extra("train", "CUDA"):
        from depthsight.model.torch.engine import load_engine
    return TokenSegmenter(card, load_engine(weights, device, precision is None))


def _window_segmenter(folder: Path, card: Card, device: str, threads: int | None) -> Segmenter:
    from depthsight.papers.windows.engine import WindowSegmenter

    if device == "cpu":
        return WindowSegmenter(folder, card, threads=threads)
    with needs_extra("train", "CUDA"):
        from depthsight.papers.windows.network import torch_network
    return WindowSegmenter(folder, card, network=torch_network(folder, device))
