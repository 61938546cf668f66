"""The recipe of the projection from the backbone's tokens to the gallery's patch codes.

python -m depthsight.training.patch_projection NYUV2 REGIONS.zip OUT.safetensors

Small things of NYUv2's training frames are each shown twice: tilted, relit, roughly cut and partly
hidden. The projection keeps the directions in which patches differ most, measured against how much
one patch differs between its two showings. That is linear discriminant analysis.
"""

import argparse
import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from safetensors.numpy import save_file
from scipy import linalg, ndimage

from depthsight.datasets.open import open_dataset
from depthsight.frame import Array, Frame
from depthsight.naming.cutout import Cutout
from depthsight.naming.embedder import Embedder
from depthsight.naming.patches import CODE_WIDTH, tokens_on
from depthsight.progress import track

_SMALL_THINGS = "otherprop box books bag lamp picture paper pillow towel clothes".split()  # noqa: SIM905
_PIXELS = 1500, 40_000
_FILL, _SLENDERNESS = 0.45, 3.5  # of its box; other regions are seldom one whole thing
_PER_FRAME = 2
_CONTEXT = 4  # pixels around a thing, that a rough outline may take in
_TILT, _SQUEEZE, _SCALE = 0.5, (0.6, 1.0), (0.7, 1.1)  # radians and factors
_EXPOSURE, _TINT = (0.65, 1.25), (0.92, 1.08)
_COVER_SIDE, _LEFT_IN_SIGHT = (0.4, 0.9), 0.4  # of the thing's side, and of its pixels
_PAIRING_WIDTH = 128
_RIDGE = 0.05  # of the mean variance


def fit_projection(pairs: Sequence[tuple[Array, Array]], width: int) -> tuple[Array, Array]:
    """The mean token and the (width, tokens' width) axes, from two showings of each thing."""
    tokens = np.concatenate([first for first, _ in pairs])
    mean, spread = tokens.mean(0), np.cov(tokens.T)
    variances, directions = linalg.eigh(spread)
    whitening = directions[:, -_PAIRING_WIDTH:] / np.sqrt(variances[-_PAIRING_WIDTH:])
    changes = []
    for first, second in pairs:
        one, other = ((tokens - mean) @ whitening for tokens in (first, second))
        likeness = one @ other.T / np.outer(linalg.norm(one, axis=1), linalg.norm(other, axis=1))
        partner = likeness.argmax(1)
        is_mutual = likeness.argmax(0)[partner] == np.arange(len(first))
        changes.append(first[is_mutual] - second[partner[is_mutual]])
    noise = np.cov(np.concatenate(changes).T)
    noise += _RIDGE * noise.diagonal().mean() * np.eye(len(noise))
    return mean, linalg.eigh(spread, noise)[1].T[::-1][:width]


def _things(nyuv2: Path, regions: Path, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """The picture and mask of a few small things in each training frame."""
    dataset = open_dataset(nyuv2, 40)
    wanted = [dataset.classes.names.index(name) for name in _SMALL_THINGS]
    with zipfile.ZipFile(regions) as archive:
        for name in track(dataset.train, "Things"):
            sample, things = dataset.read(name), []
            ids = np.asarray(Image.open(archive.open(f"{name}.webp")).convert("L"))
            for number, box in enumerate(ndimage.find_objects(ids), 1):
                if box is None:
                    continue
                mask = ids[box] == number
                is_compact = mask.mean() > _FILL and max(mask.shape) < _SLENDERNESS * min(
                    mask.shape
                )
                is_small = _PIXELS[0] < mask.sum() < _PIXELS[1]
                if is_compact and is_small and sample.labels[box][mask][0] in wanted:
                    around = tuple(
                        slice(max(s.start - _CONTEXT, 0), s.stop + _CONTEXT) for s in box
                    )
                    things.append((sample.frame.rgb[around], ids[around] == number))
            yield from (things[index] for index in rng.permutation(len(things))[:_PER_FRAME])


def _showing(rgb: Array, mask: Array, quarter_turns: int, rng: np.random.Generator) -> Cutout:
    """The thing as another frame and a rough finder might give it."""
    side = round(1.7 * max(mask.shape))
    squeeze = _rotation(rng.uniform(0, math.pi))
    linear = _rotation(quarter_turns * math.pi / 2 + rng.uniform(-_TILT, _TILT))
    linear = linear @ squeeze @ np.diag([1, rng.uniform(*_SQUEEZE)]) @ squeeze.T
    linear *= rng.uniform(*_SCALE)
    warp = np.c_[linear, side / 2 - linear @ mask.shape[::-1] / 2]
    rgb, soft = (cv2.warpAffine(part, warp, (side, side)) for part in (rgb, mask.astype("f4")))
    wobble = cv2.resize(rng.normal(0, 0.15, (side // 5, side // 5)), (side, side)).clip(-0.4, 0.4)
    mask = cv2.GaussianBlur(soft, (0, 0), 1.5) + wobble > 0.5
    if rng.random() < 0.5:
        mask = _partly_hidden(mask, rng)
    gain = rng.uniform(*_EXPOSURE) * rng.uniform(*_TINT, 3)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    frame, box = Frame(np.minimum(rgb * gain, 255).astype(np.uint8)), (x, y, x + width, y + height)
    return Cutout.of(frame, box, mask[y : y + height, x : x + width])


def _partly_hidden(mask: Array, rng: np.random.Generator) -> Array:
    """Behind a turned rectangle that stands over its edge."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    across, down = 0.5 + 0.45 * _rotation(rng.uniform(0, math.tau))[0]
    sides = rng.uniform(*_COVER_SIDE, 2) * math.sqrt(width * height)
    cover = (x + across * width, y + down * height), tuple(sides), rng.uniform(0, 90)
    left = cv2.fillConvexPoly(mask.astype(np.uint8), cv2.boxPoints(cover).astype(np.int32), (0,))
    return left.view(bool) if left.sum() > _LEFT_IN_SIGHT * mask.sum() else mask


def _rotation(angle: float) -> Array:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def main() -> None:
    """Fit the projection and save it."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "nyuv2", "regions", "out":
        parser.add_argument(name, type=Path)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    embedder, rng, pairs = Embedder(options.threads), np.random.default_rng(0), []
    for rgb, mask in _things(options.nyuv2, options.regions, rng):
        turns = int(rng.integers(4)) if rng.random() < 0.5 else 0
        first, second = (tokens_on(_showing(rgb, mask, turns, rng), embedder)[1] for _ in range(2))
        pairs.append((first, second))
    mean, axes = fit_projection(pairs, CODE_WIDTH)
    save_file({"mean": mean, "axes": np.ascontiguousarray(axes, np.float16)}, options.out)


if __name__ == "__main__":
    main()
