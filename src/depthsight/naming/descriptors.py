"""What a view is compared by: its patches, its whole, two colour histograms and its size."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import unproject
from depthsight.model.backbone import SMALL
from depthsight.naming.cutout import Cutout
from depthsight.naming.embedder import Embedder
from depthsight.naming.patches import CODE_WIDTH, codes_of, tokens_on

VERSION = 2
"""Raise it whenever a description would change; galleries then describe their views again."""

_LEVELS, _HUES = 5, 11
BINS = _LEVELS * _HUES**2
_EXPOSURES = 0.7, 0.84, 1.0, 1.2, 1.43  # about a quarter of a stop apart
_TURNS = 4
_COLOURS = 1000
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)
_NUMBERS = (
    2 * BINS + _TURNS * SMALL.width + 1
)  # that stand before the codes in a stored description


@dataclass(frozen=True, eq=False)
class Description:
    """An enrolled view.

    Attributes:
        codes: (N, CODE_WIDTH) int8, of its patches at each quarter turn.
        wholes: (4, 384) unit vectors, its class token at each quarter turn.
        balanced: (BINS,) unit vector, its colours after white balance.
        as_seen: the same without it.
        log_size: as the function gives it.
    """

    codes: Array
    wholes: Array
    balanced: Array
    as_seen: Array
    log_size: float

    @classmethod
    def of(cls, cutout: Cutout, embedder: Embedder) -> "Description":
        """Runs the backbone at every quarter turn, so that a query needs only one."""
        colours, (wholes, patches) = _colours(cutout), tokens_on(cutout, embedder, _TURNS)
        histograms = _histogram(_balanced(colours)), _histogram(colours)
        return cls(codes_of(patches), wholes, *histograms, log_size(cutout))

    def to_bytes(self) -> bytes:
        """The tokens, the histograms and the size as float16, and then the codes."""
        numbers = np.concatenate([*self.wholes, self.balanced, self.as_seen, [self.log_size]])
        return numbers.astype("<f2").tobytes() + self.codes.tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Description":
        """Its arrays are views of `stored`."""
        numbers = np.frombuffer(stored, "<f2", _NUMBERS)
        codes = np.frombuffer(stored, np.int8, offset=numbers.nbytes).reshape(-1, CODE_WIDTH)
        wholes = numbers[: _TURNS * SMALL.width].reshape(_TURNS, SMALL.width)
        balanced, as_seen = numbers[wholes.size : -1].reshape(2, BINS)
        return cls(codes, wholes, balanced, as_seen, float(numbers[-1]))

    @staticmethod
    def is_complete(stored: bytes) -> bool:
        """Whether `from_bytes` can read it."""
        codes = len(stored) - 2 * _NUMBERS
        return codes > 0 and codes % CODE_WIDTH == 0


@dataclass(frozen=True, eq=False)
class Query:
    """A view that is to be named.

    Attributes:
        codes: (N, CODE_WIDTH) int8, of its patches as they stand.
        whole: (384,) unit vector, its class token.
        balanced: as in a `Description`.
        exposed: (exposures, BINS), its `as_seen` under less light, as it is, and under more.
        log_size: as the function gives it.
        hidden: the share of its outline where something hides it.
    """

    codes: Array
    whole: Array
    balanced: Array
    exposed: Array
    log_size: float
    hidden: float = 0.0

    @classmethod
    def of(cls, cutout: Cutout, embedder: Embedder, hidden: float = 0.0) -> "Query":
        """Runs the backbone once."""
        colours, (wholes, patches) = _colours(cutout), tokens_on(cutout, embedder)
        exposed = np.array([_histogram(colours * np.float32(gain)) for gain in _EXPOSURES])
        balanced = _histogram(_balanced(colours))
        return cls(codes_of(patches), wholes[0], balanced, exposed, log_size(cutout), hidden)

    @property
    def as_seen(self) -> Array:
        """As in a `Description`."""
        return np.asarray(self.exposed[_EXPOSURES.index(1.0)])


def log_size(cutout: Cutout) -> float:
    """The log of the diagonal in metres, from the points' spread: it hardly changes in a turn."""
    if cutout.depth_mm is None or cutout.camera is None or not cutout.depth_mm.any():
        return np.nan
    depth = cutout.depth_mm / np.float32(1000)
    inner = np.sort(depth[_inner(cutout.depth_mm > 0)])
    near, middle, far = inner[[len(inner) // 10, len(inner) // 2, -1 - len(inner) // 10]]
    # A mask's rim holds holes and bits of background.
    slack = 0.3 * (far - near) + 3 * middle / cutout.camera.fx
    depth = np.where((depth > max(near - slack, 0)) & (depth < far + slack), depth, middle)
    points = unproject(depth, cutout.camera).reshape(3, -1).compress(cutout.mask.ravel(), 1)
    return float(np.log(np.sqrt(12 * points.var(1).sum()) + 0.002))


def _inner(mask: Array) -> Array:
    """The mask without its rim, unless it is little more than a rim."""
    inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    return inner if np.count_nonzero(inner) > 0.3 * np.count_nonzero(mask) else mask


def _colours(cutout: Cutout) -> Array:
    """(3, N) from 0 to 1, a sample of the object's pixels."""
    colours = cutout.rgb[_inner(cutout.mask)]
    return np.asarray(colours[:: len(colours) // _COLOURS + 1].T / np.float32(255))


def _balanced(colours: Array) -> Array:
    """Dividing by a bright mean cancels the light, but also what tells beige from white."""
    white = np.sqrt(np.sqrt(np.square(colours * colours).mean(1))) + 0.016
    return np.asarray(colours * (0.63 / white[:, None]))


def _histogram(colours: Array) -> Array:
    """Square roots of the shares of (3, N) colours in soft bins, which are finer near grey."""
    opponent = _OPPONENT @ np.minimum(colours, 1)
    hue = np.sign(opponent[1:]) * (np.sqrt(np.abs(opponent[1:]) + 0.01) - 0.1)
    light = _soft_bins((opponent[0] - 0.1) / 0.9, _LEVELS)
    red, blue = (_soft_bins(axis / 1.2 + 0.5, _HUES) for axis in hue)
    return np.sqrt((light[:, None] * red) @ blue.T / colours.shape[1]).ravel()


def _soft_bins(values: Array, count: int) -> Array:
    """(count, N): each value from 0 to 1 is shared between its two nearest bins."""
    place = np.clip(values, 0, 1) * (count - 1)
    return np.maximum(1 - np.abs(place - np.arange(count, dtype=np.float32)[:, None]), 0)
