"""Finding out whether a camera lay on its side or upside down, where nothing says so.

The probe tells an upright picture from a turned one more surely than it tells left from right. So
its guess is checked on the turned picture, and only a frame that looks turned pays for that.
"""

import math

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import Surface
from depthsight.geometry.turns import upward_parts
from depthsight.model.probe import FACING, UP_X, UP_Y

LEAST_SIGN = 0.15
"""A shorter `apparent_up` starts no search. `training.floor` prints the trade."""

_DEPTH_WEIGHT = 3.0  # level surfaces fill about a third of a picture
_ROOM_METRES = 1.0  # a nearer view, as into a shelf's bin, shows less and less of what tells up
_PLAINLY_UPRIGHT = 0.7
_LEAST_SUPPORT = 0.45  # of an apparent up, along the normal of a floor that is reported
_CLEAR_LEAD = 0.7  # over all four turns; with less, the frame stays as it came
_ROLLED = math.tan(math.radians(32))  # the probe leans towards upright, so 45 would be too late
_SAME_WAY = math.cos(math.radians(37))
_STEEP = math.tan(math.radians(25))  # a view nearer to straight down is as good at any turn


def apparent_up(probe: Array, surface: Surface | None) -> Array:
    """Up in the camera's frame: about 1 long where it is plain, and short where it is not.

    It adds what the picture suggests to the normals of the surfaces that look level. The picture
    alone often takes a view down onto a table for one that is upside down.
    """
    up = np.array([probe[UP_X].mean(), probe[UP_Y].mean(), 0.0])
    if surface is not None:
        step = surface.depth.shape[0] // probe.shape[1]
        every = np.s_[..., step // 2 :: step, step // 2 :: step]
        normals, depth = surface.normals[every].reshape(3, -1), surface.depth[every]
        up += _DEPTH_WEIGHT / normals.shape[1] * (normals @ probe[FACING].ravel())
        if measured := np.count_nonzero(depth):
            up *= min(1, float(depth.sum()) / measured / _ROOM_METRES)
    return up


def looks_turned(up: Array, least_sign: float = LEAST_SIGN) -> bool:
    """Whether an `apparent_up` is worth another pass through the encoder."""
    parts = upward_parts(up)
    steep = math.hypot(up[0], up[1]) < _STEEP * abs(up[2])
    return bool(parts[1:].max() > max(_ROLLED * parts[0], least_sign) and not steep)


class TurnSearch:
    """One frame's search for its quarter turns; with `known` turns, one that is over.

    Attributes:
        turns: those at which the encoder is to see the frame next.
        unturned: the probe of the frame as it came, if the encoder has seen that.
    """

    def __init__(self, known: int | None = None) -> None:
        self.turns, self._over = known or 0, known is not None
        self._untried, self._evidence = {0, 1, 2, 3}, np.zeros(4)
        self._up: Array | None = None
        self.unturned: Array | None = None

    def accepts(self, probe: Array, surface: Surface | None) -> bool:
        """Whether the frame, after `turns`, is upright by its probe. If not, `turns` moves on."""
        if len(probe) <= FACING:
            return True
        self._up = apparent_up(probe, surface)
        if self.turns == 0:
            self.unturned = probe
        return self.accepts_up(self._up)

    def disputes(self, up: Array) -> bool:
        """Whether the picture that was accepted last does not bear out a floor with this normal.

        Where a turn was missed, a wall or the ceiling can look in every way like a floor.
        """
        if self._up is None:
            return False
        return bool(up @ self._up < max(_LEAST_SUPPORT, _SAME_WAY * np.linalg.norm(self._up)))

    def accepts_up(self, up: Array) -> bool:
        """The same, by its `apparent_up`."""
        shown = self.turns
        if self._over or (shown == 0 and not looks_turned(up)):
            return True
        self._untried.discard(shown)
        self._evidence += np.roll(upward_parts(up), shown)
        best = int(self._evidence.argmax())
        if best == shown and -up[1] > _PLAINLY_UPRIGHT:
            return True
        if self._untried:
            self.turns = max(self._untried, key=self._evidence.__getitem__)
        else:
            clear = self._evidence[best] - self._evidence[0] > _CLEAR_LEAD
            self.turns, self._over = best if clear else 0, True
        return self.turns == shown
