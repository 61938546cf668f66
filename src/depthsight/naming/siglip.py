"""Embeds views of objects and texts in one space, with SigLIP 2 on OpenVINO."""

import threading
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from inspect import getfile
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from depthsight.errors import InputError, needs_extra
from depthsight.frame import Array
from depthsight.model.backbone import SIGLIP, TOKENISER_FILE
from depthsight.model.cache import cache_folder, digest, keep, recall
from depthsight.model.int8 import check_precision
from depthsight.model.openvino.runtime import INT8_IS_NATIVE, Network, compile_graph
from depthsight.model.siglip import (
    GRID,
    SIDE,
    TEXT_TOKENS,
    picture_weights,
    text_weights,
    token_rows,
)
from depthsight.naming.crops import Crop
from depthsight.progress import track

NETWORKS = Path(__file__).with_name("networks")
"""Holds each tower's graph without weights, and the input ranges of its int8 layers."""

_CONTEXT = 1.15  # the side that the network sees, in lengths of the object's longer side
_BACKGROUND_WEIGHT = 0.005  # in the pooling, of a patch that holds none of the object
_PROMPTS = ("{}", "a photo of a {}.")
_PROMPT_TOKENS = 6  # that the longest prompt and the end mark add to a text


class Siglip:
    """Each tower is loaded when it is first needed. Threads may share one.

    Args:
        threads: of the CPU; by default, one a core.
        backbone: a folder that holds SigLIP's two files, in place of the hub.
        precision: "float32" in place of int8.
    """

    def __init__(
        self,
        threads: int | None = None,
        backbone: str | Path | None = None,
        precision: str | None = None,
    ) -> None:
        check_precision(precision)
        self.threads, self.backbone_folder = threads, backbone
        self.int8 = INT8_IS_NATIVE and precision is None
        self._pictures: Network | None = None
        self._lock = threading.Lock()

    @cached_property
    def identity(self) -> str:
        """A name that changes whenever the embeddings would."""
        code = Path(__file__), Path(getfile(picture_weights))
        return digest(self._weights_identity, *code, *sorted(NETWORKS.glob("*.onnx")))

    def embed_crops(self, crops: Sequence[Crop]) -> Array:
        """(N, 768) float32 unit vectors, each of the object under its crop's mask."""
        rows = [self.picture_tower()(*picture_inputs(crop))[0] for crop in crops]
        return unit(np.array(rows, np.float32).reshape(-1, SIGLIP.width))

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """(N, 768) float32 unit vectors of names or phrases. Each is computed once a machine."""
        texts = [plain_text(text) for text in texts]
        files = {text: cache_folder() / "texts" / digest(self.identity, text) for text in texts}
        stored = {text: recall(file) for text, file in files.items()}
        if new := [text for text in stored if stored[text] is None]:
            prompts = dict(zip(new, tokenise(new, self.backbone_folder), strict=True))
            tower = self._compile("text", text_weights, rows=(1, TEXT_TOKENS, SIGLIP.width))
            for text in track(new, "Reading the names"):
                rows = [token_rows(ids, self.backbone_folder) for ids in prompts[text]]
                each = unit(np.concatenate([tower(prompt[None])[0] for prompt in rows]))
                stored[text] = content = unit(each.mean(0)).tobytes()
                keep(files[text], content)
        joined = bytearray().join(stored[text] or b"" for text in texts)
        return np.frombuffer(joined, np.float32).reshape(len(texts), SIGLIP.width)

    def picture_tower(self) -> Network:
        """The compiled network. Call this before a live run, to spare its first frame the wait."""
        with self._lock:
            if self._pictures is None:
                self._pictures = self._compile(
                    "picture", picture_weights, picture=(1, SIDE, SIDE, 3), focus=(1, GRID * GRID)
                )
            return self._pictures

    @cached_property
    def _weights_identity(self) -> str:
        ranges = sorted(NETWORKS.glob("*_ranges.safetensors")) if self.int8 else []
        return digest(SIGLIP, SIGLIP.source(self.backbone_folder), *ranges)

    def _compile(
        self,
        tower: str,
        read: Callable[[str | Path | None], dict[str, Array]],
        **shapes: tuple[int, ...],
    ) -> Network:
        def weights() -> dict[str, Array]:
            ranges = load_file(NETWORKS / f"{tower}_ranges.safetensors") if self.int8 else {}
            return read(self.backbone_folder) | ranges

        key = digest(self._weights_identity, Path(getfile(read)))
        graph = NETWORKS / f"{tower}.onnx"
        return compile_graph(graph, weights, shapes, threads=self.threads, cache_key=key)


def picture_inputs(crop: Crop) -> tuple[Array, Array]:
    """The picture tower's (1, 224, 224, 3) picture and (1, 196) focus.

    The network sees the surroundings, which tell much about a thing. But it pools the patches by
    how much of the object they hold, so that it describes the object and not its neighbour.
    """
    x, y, width, height = cv2.boundingRect(mask := crop.mask.astype(np.uint8))
    half = _CONTEXT * max(width, height) / 2
    window = tuple(
        slice(max(0, round(middle - half)), round(middle + half))
        for middle in (y + height / 2, x + width / 2)
    )
    picture = cv2.resize(crop.rgb[window], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    cover = cv2.resize(mask[window].astype(np.float32), (SIDE, SIDE))
    cover = cv2.resize(cover, (GRID, GRID), interpolation=cv2.INTER_AREA)
    return picture[None], np.log(cover.reshape(1, -1) + np.float32(_BACKGROUND_WEIGHT))


def plain_text(text: str) -> str:
    """A name or phrase as the network learnt them: in lower case, with spaces between words."""
    if not isinstance(text, str) or not text.replace("_", " ").strip():
        raise InputError(f"The name is {text!r}; give some text, such as 'coffee mug'.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The name {text!a} is not valid text; give it in UTF-8.") from error
    return " ".join(unicodedata.normalize("NFC", text).lower().replace("_", " ").split())


def tokenise(texts: Sequence[str], folder: str | Path | None = None) -> list[list[list[int]]]:
    """For each text, the 64 token ids of each of its prompts."""
    with needs_extra("names", "Naming by words"):
        from sentencepiece import SentencePieceProcessor
    path = SIGLIP.check(folder, TOKENISER_FILE)
    tokeniser = SentencePieceProcessor()
    try:
        tokeniser.load_from_serialized_proto(path.read_bytes())
    except RuntimeError as error:
        raise SIGLIP.damaged(path, error) from error

    def padded(text: str, prompt: str) -> list[int]:
        ids = [*tokeniser.encode(prompt.format(text)), tokeniser.eos_id()]
        if len(ids) > TEXT_TOKENS:
            raise InputError(
                f"{text[:40]!r}... is too long for a name; give at most "
                f"{TEXT_TOKENS - _PROMPT_TOKENS} tokens, which is about 40 words."
            )
        return ids + [tokeniser.pad_id()] * (TEXT_TOKENS - len(ids))

    return [[padded(text, prompt) for prompt in _PROMPTS] for text in texts]


def unit(vectors: Array) -> Array:
    """Vectors along the last axis, scaled to length 1."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
