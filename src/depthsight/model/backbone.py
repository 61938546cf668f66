"""The DINOv2 backbones: where their weights come from, and how they fit a grid of patches."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from safetensors import SafetensorError, safe_open

from depthsight.errors import ModelError
from depthsight.frame import Array, Size
from depthsight.model.download import hub_file, hub_url

PATCH = 14
WEIGHTS_FILE = "model.safetensors"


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

    def locate(self, folder: str | Path | None = None) -> Path:
        """The weights file: in `folder` or DEPTHSIGHT_BACKBONE, else from the hub, once."""
        if folder := self.named_folder(folder):
            for place in (Path(folder, self.name.split("/")[-1]), Path(folder)):
                if (place / WEIGHTS_FILE).is_file():
                    return place / WEIGHTS_FILE
            raise ModelError(f"{folder}: holds no {WEIGHTS_FILE}; copy {self._url} into it.")
        remedy = (
            f"Run once while online; or copy {self._url} into a folder and name that with "
            "--backbone or DEPTHSIGHT_BACKBONE; or use --model paper, which needs no download."
        )
        return hub_file(self.name, WEIGHTS_FILE, self.revision, remedy)

    def read(self, folder: str | Path | None = None) -> dict[str, Array]:
        """The hub's tensors, with each linear layer shaped as a 1x1 convolution."""
        path = self.locate(folder)
        known = None if self.named_folder(folder) else _SHA256.get(self.revision)
        if known and _sha256(path) != known:
            raise ModelError(f"{path.resolve()}: damaged; delete it, and it is downloaded again.")
        try:
            with safe_open(path, "np") as file:
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise ModelError(f"{path}: damaged ({error}); fetch {self._url} again.") from error
        registers = len(tensors.get("reg_token", [[]])[0])
        if tensors.get("cls_token", np.empty(0)).size != self.width or registers != self.registers:
            raise ModelError(f"{path}: is not {self.name}; use {self._url}.")
        return {k: v[..., None, None] if v.ndim == 2 else v for k, v in tensors.items()}

    @property
    def _url(self) -> str:
        return hub_url(self.name, WEIGHTS_FILE, self.revision)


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
# A safetensors file has no checksum, so one with a damaged stretch would load and be wrong.
_SHA256 = {
    SMALL.revision: "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    LARGE.revision: "c893d72294d4c327e631ff92f428dbc14c4f93cb5581b6c5f9d89bb5d17def27",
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
