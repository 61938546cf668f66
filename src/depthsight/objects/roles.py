"""What a class's name says about its pixels. A name that is not listed here is a kind of thing."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from depthsight.frame import Array

_BUILDING = {"void", "background", "floor", "ground", "wall", "ceiling", "structure"}
_BUILDING |= {"otherstructure", "window", "door", "blinds"}
_ANY_PROP = {"prop", "object", "otherprop"}
_FURNITURE = {"furniture", "otherfurniture", "cabinet", "table", "desk", "counter", "dresser"}
_FURNITURE |= {"bookshelf", "shelves", "shelf", "nightstand", "refrigerator"}
_FOLDED = {"bed", "chair", "sofa", "couch", "toilet", "bathtub", "sink", "person", "lamp"}
_FOLDED |= {"curtain", "showercurtain"}


@dataclass(frozen=True, eq=False)
class Roles:
    """One flag for each class id.

    Attributes:
        building: not an object, such as wall and floor.
        any_prop: the class of small things that have none of their own.
        furniture: large things.
        folded: furniture and people, whose own parts meet in hollows as two things would.
    """

    building: Array
    any_prop: Array
    furniture: Array
    folded: Array


@lru_cache(maxsize=8)
def roles_of(class_names: tuple[str, ...]) -> Roles:
    """Letter case, separators and a plural's s do not matter."""
    words = ["".join(filter(str.isalpha, name.casefold())) for name in class_names]

    def among(names: set[str]) -> Array:
        return np.array([word in names or word.removesuffix("s") in names for word in words])

    return Roles(among(_BUILDING), among(_ANY_PROP), among(_FURNITURE | _FOLDED), among(_FOLDED))
