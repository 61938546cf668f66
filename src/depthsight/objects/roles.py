"""What a class's name says about its pixels. A name that is not listed here is a kind of thing."""

from dataclasses import dataclass
from enum import IntEnum

from depthsight.frame import Array
from depthsight.objects.class_names import classes_among

_BUILDING = {"void", "background", "floor", "ground", "wall", "ceiling", "structure"}
_BUILDING |= {"otherstructure", "window", "door", "blinds"}
_ANY_PROP = {"prop", "object", "otherprop"}
_ANY_FURNITURE = {"furniture", "otherfurniture"}
_SIDE_BY_SIDE = {"chair", "stool", "person"}


class Kind(IntEnum):
    """What the finder takes a segment for, whatever the model's classes."""

    STRUCTURE = 0
    FURNITURE = 1
    PROP = 2


@dataclass(frozen=True, eq=False)
class Roles:
    """A flag for each class id.

    Attributes:
        building: not an object, such as wall and floor.
        any_prop, any_furniture: the classes of things that have none of their own.
        side_by_side: large things that often touch others of their class.
    """

    building: Array
    any_prop: Array
    any_furniture: Array
    side_by_side: Array


def roles_of(class_names: tuple[str, ...]) -> Roles:
    """The roles of a model's classes."""
    groups = _BUILDING, _ANY_PROP, _ANY_FURNITURE, _SIDE_BY_SIDE
    return Roles(*(classes_among(class_names, frozenset(words)) for words in groups))
