"""What a class's name says about its pixels. A name that is not listed here is a kind of thing."""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from depthsight.frame import Array

_BUILDING = {"void", "background", "floor", "ground", "wall", "ceiling", "structure"}
_BUILDING |= {"otherstructure", "window", "door", "blinds"}
_ANY_PROP = {"prop", "object", "otherprop"}
_FURNITURE = {"furniture", "otherfurniture", "cabinet", "table", "desk", "counter", "dresser"}
_FURNITURE |= {"bookshelf", "shelves", "shelf", "nightstand", "refrigerator"}
_SEATS = {"bed", "chair", "sofa", "couch"}
_FOLDED = _SEATS | {"toilet", "bathtub", "sink", "person", "lamp", "curtain", "showercurtain"}


class Kind(IntEnum):
    """What the finder takes a segment for, whatever the model's classes."""

    STRUCTURE = 0
    FURNITURE = 1
    PROP = 2


@dataclass(frozen=True, eq=False)
class Roles:
    """One entry for each class id.

    Attributes:
        building: not an object, such as wall and floor.
        any_prop: the class of small things that have none of their own.
        furniture: large things.
        folded: furniture and people, whose own parts meet in hollows as two things would.
        family: 0, or a number shared by classes that models waver between on one thing.
    """

    building: Array
    any_prop: Array
    furniture: Array
    folded: Array
    family: Array

    @property
    def named(self) -> Array:
        """Small things that have a class of their own."""
        return ~(self.building | self.any_prop | self.furniture)


@lru_cache(maxsize=8)
def roles_of(class_names: tuple[str, ...]) -> Roles:
    """Letter case, separators and a plural's s do not matter."""
    words = ["".join(filter(str.isalpha, name.casefold())) for name in class_names]

    def among(names: set[str]) -> Array:
        return np.array([word in names or word.removesuffix("s") in names for word in words])

    flags = map(among, (_BUILDING, _ANY_PROP, _FURNITURE | _FOLDED, _FOLDED))
    building, any_prop, furniture, folded = flags
    return Roles(building, any_prop, furniture, folded, among(_SEATS) + 2 * among(_FURNITURE))
