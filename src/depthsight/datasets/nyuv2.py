"""NYUv2's class sets.

The 40 classes are those of Gupta, Arbeláez and Malik (CVPR 2013); the tables from them to 13 and to
4 classes are the ones in common use.
"""

from depthsight.models.card import ClassSet


def _class_set(names: str, from_model: str) -> ClassSet:
    return ClassSet(tuple(names.split()), tuple(map(int, from_model.split())))


CLASSES_40 = _class_set(
    """
    void wall floor cabinet bed chair sofa table door window bookshelf picture counter blinds
    desk shelves curtain dresser pillow mirror floor mat clothes ceiling books refrigerator
    television paper towel shower curtain box whiteboard person night stand toilet sink lamp
    bathtub bag otherstructure otherfurniture otherprop
    """,
    " ".join(map(str, range(41))),
)
CLASSES_13 = _class_set(
    "void bed books ceiling chair floor furniture objects picture sofa table tv wall window",
    """
    0 12 5 6 1 4 9 10 12 13 6 8 6 13 10 6 13 6 7 7 5 7 3 2 6 11 7 7 7 7 7 7 6 7 7 7 7 7 7 6 7
    """,
)
CLASSES_4 = _class_set(
    "void floor structure furniture prop",
    "0 2 1 3 3 3 3 3 2 2 3 4 2 2 3 3 2 3 4 4 4 4 2 4 3 4 4 4 2 4 2 4 3 3 4 4 3 4 2 3 4",
)


def coarser_sets(classes: ClassSet) -> tuple[ClassSet, ...]:
    """The 13 and the 4 classes if `classes` are NYUv2's 40, and otherwise none."""
    return (CLASSES_13, CLASSES_4) if classes.names == CLASSES_40.names else ()
