"""An object's print and texture, as one short code for each patch that lies on it."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from depthsight.frame import Array
from depthsight.naming.cutout import Cutout, shrink
from depthsight.naming.embedder import CROP, GRID, Embedder

PROJECTION = Path(__file__).with_name("projection.safetensors")
"""From tokens to codes; `training.patch_projection` makes it."""
CODE_WIDTH = 64
CODE_NORM = 127
"""The length of a code, so that it fits int8."""

_GREY = 124
_MARGIN = 2
_ON_OBJECT = 0.4  # of the best covered patch; a thin object fills none
_BLOCK_ROWS = 64  # so few that BLAS starts no threads, which would spin on and slow the network


def tokens_on(cutout: Cutout, embedder: Embedder, turns: int = 1) -> tuple[Array, Array]:
    """At each of the first quarter `turns`: the unit class token, and the object's patches."""
    picture, cover = _picture(cutout)
    on_object = cover >= _ON_OBJECT * cover.max()
    tokens = embedder.embed(np.array([np.rot90(picture, turn) for turn in range(turns)]))
    wholes, patches = tokens[:, 0], tokens[:, 1:]
    kept = np.array([np.rot90(on_object, turn).ravel() for turn in range(turns)])
    return wholes / np.linalg.norm(wholes, axis=1)[:, None], patches[kept]


def codes_of(tokens: Array) -> Array:
    """(N, CODE_WIDTH) int8."""
    mean, axes = _projection()
    codes = np.einsum("nt,ct->nc", tokens - mean, axes)
    return np.asarray(np.rint(CODE_NORM * codes / np.linalg.norm(codes, axis=1)[:, None]), np.int8)


def best_cosines(codes: Array, views: list[Array]) -> Array:
    """(views, codes): how like each of `codes` the likest code of each view is."""
    known = np.concatenate(views)
    blocks = np.resize(known, (-(-len(known) // _BLOCK_ROWS), _BLOCK_ROWS, CODE_WIDTH))
    products = blocks.astype(np.float32) @ np.ascontiguousarray(codes.T, np.float32)
    starts = np.cumsum([0, *map(len, views[:-1])])
    best = np.maximum.reduceat(products.reshape(-1, len(codes))[: len(known)], starts)
    return np.asarray(best / CODE_NORM**2)


def variety(codes: Array) -> float:
    """The mean cosine distance from a code to the likest other one: small on a plain object."""
    products = np.einsum("ac,bc->ab", codes, codes, dtype=np.float32) / CODE_NORM**2
    np.fill_diagonal(products, 0)
    return float(1 - products.max(1).mean())


@cache
def _projection() -> tuple[Array, Array]:
    tensors = load_file(PROJECTION)
    return tensors["mean"].astype(np.float32), tensors["axes"].astype(np.float32)


def _picture(cutout: Cutout) -> tuple[Array, Array]:
    """The object on grey, filling a square without being stretched; and its share of each patch."""
    rgb, mask = cutout.rgb, cutout.mask
    scale = (CROP - 2 * _MARGIN) / max(mask.shape)
    width, height = (max(1, round(side * scale)) for side in mask.shape[::-1])
    if scale < 1:
        rgb, mask = shrink(rgb, mask, (width, height))
    on_grey = cv2.copyTo(rgb, mask.view(np.uint8), np.full_like(rgb, _GREY))
    picture, cover = np.full((CROP, CROP, 3), _GREY, np.uint8), np.zeros((CROP, CROP), np.float32)
    x, y = (CROP - width) // 2, (CROP - height) // 2
    window = np.s_[y : y + height, x : x + width]
    picture[window] = cv2.resize(on_grey, (width, height), interpolation=cv2.INTER_CUBIC)
    cover[window] = cv2.resize(mask.astype(np.float32), (width, height))
    return picture, cv2.resize(cover, (GRID, GRID), interpolation=cv2.INTER_AREA)
