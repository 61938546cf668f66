"""Tells goods from the tables, shelves, carts and trays that hold them."""

import numpy as np

from depthsight.frame import Array
from depthsight.geometry.boxes import UprightBoxes
from depthsight.objects.supports import NOTHING, Footing

_HAND_HELD = 0.6  # metres
_DWARFS = 2.5  # times as long as its load
_BOARD = 0.1  # of its length, that a board is thick at most
_RIM = 0.01  # metres that a tray's rim rises over the base of what stands in it
_ROOMY = 1.3  # times as long as what stands in it
_ALL_ROUND = 0.8  # of a tray's extent each way, that its rim spans
CARRYING = frozenset({"furniture", "otherfurniture", "cabinet", "table", "desk", "counter"})
CARRYING |= {"bookshelf", "shelves", "shelf", "nightstand", "rack", "bench", "workbench"}
CARRYING |= {"cart", "trolley", "pallet", "conveyor", "tray", "tote", "dresser"}
"""The classes on which goods are put."""


def holds_goods(is_furniture: Array, points: Array, boxes: UprightBoxes, footing: Footing) -> Array:
    """Which objects are what goods stand on or in, and not goods themselves.

    The class alone cannot tell, as a carton is often called a cabinet, and nor can carrying, as
    goods are stacked. So furniture has to be too large for a hand, or a board with a load. Anything
    else has to be large and dwarf its load, or have a rim all round it.

    Args:
        points: (3, objects, samples) in level axes.
    """
    length, _, height = boxes.high - boxes.low
    holds = is_furniture & ~(np.maximum(length, height) <= _HAND_HELD)
    load = np.flatnonzero(footing.owner != NOTHING)
    carrier = footing.owner[load]
    is_board = is_furniture[carrier] & (height[carrier] < _BOARD * length[carrier])
    dwarfs = length[carrier] > np.maximum(_HAND_HELD, _DWARFS * length[load])
    rim = boxes.low[2, load] + _RIM + footing.tolerance[load]
    plan = points[:2, carrier]
    raised = np.where(points[2, carrier] > rim[:, None], plan, np.nan)
    has_rim = (_spans(raised) > _ALL_ROUND * _spans(plan)).all(0)
    has_rim &= length[carrier] > _ROOMY * length[load]
    holds[carrier[is_board | dwarfs | has_rim]] = True
    return np.asarray(holds)


def _spans(plan: Array) -> Array:
    return np.asarray(np.fmax.reduce(plan, 2) - np.fmin.reduce(plan, 2))
