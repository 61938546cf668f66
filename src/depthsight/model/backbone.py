"""The backbones: where their weights come from, and how DINOv2's fit a grid of patches."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors import SafetensorError, safe_open

from depthsight.errors import ModelError
from depthsight.frame import Array, Size
from depthsight.model.download import hub_file, hub_url

PATCH = 14
HEAD_WIDTH = 64
"""Channels of each head of attention."""
WEIGHTS_FILE = "model.safetensors"
TOKENISER_FILE = "tokenizer.model"


@dataclass(frozen=True)
class Backbone:
    """A vision transformer on the Hugging Face hub, at a pinned revision."""

    name: str
    revision: str
    width: int
    blocks: int
    registers: int = 0
    licence: str = "Apache-2.0"

    @staticmethod
    def named_folder(folder: str | Path | None) -> str | Path | None:
        """The folder that the user named in place of the hub, if any."""
        return folder or os.environ.get("DEPTHSIGHT_BACKBONE")

    def locate(self, folder: str | Path | None = None, file: str = WEIGHTS_FILE) -> Path:
        """One of its files: in `folder` or DEPTHSIGHT_BACKBONE, else from the hub, once."""
        if folder := self.named_folder(folder):
            for place in (Path(folder, self._subfolder), Path(folder)):
                if (place / file).is_file():
                    return place / file
            raise ModelError(f"{folder}: holds no {file}; {self._copy(file, folder)}.")
        remedy = (
            f"Run once while online; or copy {self._url(file)} into a folder and name that with "
            "--backbone or DEPTHSIGHT_BACKBONE"
        )
        other = "" if self == SIGLIP else "; or use --model paper, which needs no download"
        return hub_file(self.name, file, self.revision, f"{remedy}{other}.")

    def source(self, folder: str | Path | None = None) -> tuple[int, int] | None:
        """What changes with the weights in a user's folder; None for the hub's, which are fixed."""
        if not self.named_folder(folder):
            return None
        stat = self.locate(folder).stat()
        return stat.st_size, stat.st_mtime_ns

    def check(self, folder: str | Path | None = None, file: str = WEIGHTS_FILE) -> Path:
        """As `locate`, and a download is read whole to see that it is not damaged."""
        path = self.locate(folder, file)
        known = None if self.named_folder(folder) else _SHA256.get((self.revision, file))
        if known and _sha256(path) != known:
            raise ModelError(f"{path.resolve()}: damaged; delete it, and it is downloaded again.")
        return path

    @contextmanager
    def opened(self, path: Path) -> Iterator[Any]:
        """The weights file at `path`, from which only the tensors that are asked for are read."""
        try:
            with safe_open(path, "np") as file:
                yield file
        except SafetensorError as error:
            raise self.damaged(path, error) from error

    def read(self, folder: str | Path | None = None) -> dict[str, Array]:
        """DINOv2's tensors, with each linear layer shaped as a 1x1 convolution."""
        with self.opened(path := self.check(folder)) as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        registers = len(tensors.get("reg_token", [[]])[0])
        if tensors.get("cls_token", np.empty(0)).size != self.width or registers != self.registers:
            raise self.mistaken(path)
        return {k: v[..., None, None] if v.ndim == 2 else v for k, v in tensors.items()}

    def damaged(self, path: Path, cause: Exception) -> ModelError:
        """The error for one of its files that cannot be read."""
        return ModelError(f"{path}: damaged ({cause}); fetch {self._url(path.name)} again.")

    def mistaken(self, path: Path) -> ModelError:
        """The error for another network's file."""
        folder = path.parents[1] if path.parent.name == self._subfolder else path.parent
        return ModelError(f"{path}: is not {self.name}; {self._copy(path.name, folder)}.")

    @property
    def _subfolder(self) -> str:
        return self.name.split("/")[-1]

    def _url(self, file: str) -> str:
        return hub_url(self.name, file, self.revision)

    def _copy(self, file: str, folder: str | Path) -> str:
        return f"copy {self._url(file)} into {Path(folder, self._subfolder)}"


def _sha256(path: Path) -> str:
    state = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


SMALL = Backbone(
    "timm/vit_small_patch14_dinov2.lvd142m", "4610ca143709d58a633b6397a74412c2c3842454", 384, 12
)
LARGE = Backbone(
    "timm/vit_large_patch14_reg4_dinov2.lvd142m",
    "f3c408e77602bb412aa65fb03dfa0d5f95cb3832",
    1024,
    24,
    registers=4,
)
SIGLIP = Backbone(
    "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", 768, 12
)
# A safetensors file has no checksum, so one with a damaged stretch would load and be wrong.
_SHA256 = {
    (SMALL.revision, WEIGHTS_FILE): (
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081"
    ),
    (LARGE.revision, WEIGHTS_FILE): (
        "c893d72294d4c327e631ff92f428dbc14c4f93cb5581b6c5f9d89bb5d17def27"
    ),
    (SIGLIP.revision, WEIGHTS_FILE): (
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b"
    ),
    (SIGLIP.revision, TOKENISER_FILE): (
        "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2"
    ),
}


def positions(table: Array, grid: Size) -> Array:
    """The hub's `pos_embed` resampled to a grid of patches: (1, width, rows, columns)."""
    side = int(np.sqrt(table.shape[1]))
    square = table[0, -side * side :].T.reshape(-1, side, side)
    across, down = (
        cv2.resize(np.eye(side, dtype=np.float32), (side, n), interpolation=cv2.INTER_AREA)
        for n in grid
    )
    return np.ascontiguousarray((down @ square.astype(np.float64) @ across.T)[None], np.float32)


def prefix_tokens(tensors: dict[str, Array]) -> Array:
    """The class token and the registers that stand before the patches: (1, count, width)."""
    if "reg_token" in tensors:
        return np.concatenate([tensors["cls_token"], tensors["reg_token"]], 1)
    return tensors["cls_token"] + tensors["pos_embed"][:, :1]
