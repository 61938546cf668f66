"""Finding out whether a camera lay on its side or upside down, where nothing says so.

An upright picture is told from a turned one more surely than left is told from right. So a guess is
checked on the turned picture, and only a frame that looks turned pays for that.
"""

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.points import Surface
from depthsight.model.probe import MAPS
from depthsight.model.turn_judge import ANY_TURN, right_turns, turn_chances

LOOKS_TURNED = 0.4
"""The chance of a turn from which a search starts. `training.floor` prints the trade."""

_PER_STEEP = 2.0  # a view that may be from straight above has little to gain, and needs more
_PLAINLY_UPRIGHT = 0.6  # if no turn makes the picture so, it stays as it came
_BORNE_OUT = 0.2  # low, since most cameras are upright, and a search has found no better turn
_MAY_BE_CEILING = 0.25  # the chance of upside down, in which a ceiling has all that a floor has
_NEARLY_LEVEL = 0.25  # the sine of the pitch


def looks_turned(chances: Array, least: float = LOOKS_TURNED) -> bool:
    """Whether a picture with these `turn_chances` is worth another pass through the encoder."""
    return bool(chances[1:ANY_TURN].sum() > least + _PER_STEEP * chances[ANY_TURN])


def bears_out(chances: Array, up: Array) -> bool:
    """Whether a picture with these `turn_chances` is upright, with a floor of this normal in it.

    Where a turn was missed, a wall or the ceiling can look in every way like a floor.
    """
    suits = right_turns(up)[[0, ANY_TURN]] > 0.01
    # A view down onto a table looks upside down too, but few cameras look as steeply up.
    may_be_ceiling = chances[2] > _MAY_BE_CEILING and -up[2] < _NEARLY_LEVEL
    return bool(chances[[0, ANY_TURN]] @ suits > _BORNE_OUT and not may_be_ceiling)


class TurnSearch:
    """One frame's search for its quarter turns; with `known` turns, one that is over.

    Attributes:
        turns: those at which the encoder is to see the frame next.
    """

    def __init__(self, known: int | None = None) -> None:
        self.turns, self._over = known or 0, known is not None
        self._open, self._evidence = {1, 2, 3}, np.zeros(4)
        self._chances: Array | None = None

    def accepts(self, probe: Array, surface: Surface | None) -> bool:
        """Whether the frame, after `turns`, is upright by its probe. If not, `turns` moves on."""
        return len(probe) < len(MAPS) or self.accepts_chances(turn_chances(probe, surface))

    def accepts_chances(self, chances: Array) -> bool:
        """The same, by its `turn_chances`."""
        self._chances, shown = chances, self.turns
        if self._over or (chances[0] > _PLAINLY_UPRIGHT if shown else not looks_turned(chances)):
            return True
        self._evidence += np.roll(chances[:ANY_TURN], shown)
        # After one other turn, it may end where it began: once that is the likeliest that is left.
        self._open = self._open - {shown} | {0} if shown else self._open
        self.turns = max(self._open, key=self._evidence.__getitem__)
        self._over = self.turns == 0
        return False

    def disputes(self, up: Array) -> bool:
        """Whether the picture that was accepted does not bear out a floor with this normal."""
        return self._chances is not None and not bears_out(self._chances, up)
