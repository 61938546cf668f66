"""NYU Depth V2 (Silberman, Hoiem, Kohli and Fergus, ECCV 2012): its camera and class sets.

The 40 classes, and the table to them from the 894 raw ones, are those of Gupta, Arbeláez and Malik
(CVPR 2013). Entry `i` of a table is the new id of class `i`; 0 is void.
"""

from depthsight.datasets.labelled import class_set, plain_name
from depthsight.frame import Camera
from depthsight.model.card import ClassSet

_NAMES_40 = """
    void, wall, floor, cabinet, bed, chair, sofa, table, door, window, bookshelf, picture, counter,
    blinds, desk, shelves, curtain, dresser, pillow, mirror, floor mat, clothes, ceiling, books,
    refrigerator, television, paper, towel, shower curtain, box, whiteboard, person, night stand,
    toilet, sink, lamp, bathtub, bag, otherstructure, otherfurniture, otherprop
"""
_NAMES_13 = "void bed books ceiling chair floor furniture objects picture sofa table tv wall window"
_NAMES_4 = "void floor structure furniture prop"
_FROM_40_TO_13 = """
    0 12 5 6 1 4 9 10 12 13 6 8 6 13 10 6 13 6 7 7 5 7 3 2 6 11 7 7 7 7 7 7 6 7 7 7 7 7 7 6 7
"""
_FROM_40_TO_4 = "0 2 1 3 3 3 3 3 2 2 3 4 2 2 3 3 2 3 4 4 4 4 2 4 3 4 4 4 2 4 2 4 3 3 4 4 3 4 2 3 4"
_FROM_RAW_TO_40 = """
    0 40 40 3 22 5 40 12 38 40 40 2 39 40 40 26 40 24 40 7 40 1 40 40 34 38 29 40 8 40 40 40 40 38
    40 40 14 40 38 40 40 40 15 39 40 30 40 40 39 40 39 38 40 38 40 37 40 38 38 9 40 40 38 40 11 38
    40 40 40 40 40 40 40 40 40 40 40 40 40 38 13 40 40 6 40 23 40 39 10 16 40 40 40 40 38 40 40 40
    40 40 40 40 40 40 38 40 39 40 40 40 40 39 38 40 40 40 40 40 40 18 40 40 19 28 33 40 40 40 40 40
    40 40 40 40 38 27 36 40 40 40 40 21 40 20 35 40 40 40 40 40 40 40 40 38 40 40 40 4 32 40 40 39
    40 39 40 40 40 40 40 17 40 40 25 40 39 40 40 40 40 40 40 40 40 39 40 40 40 40 40 40 40 40 40 40
    40 40 40 40 40 40 40 40 40 40 39 40 40 40 40 40 40 40 40 40 39 38 38 40 40 39 40 39 40 38 39 38
    40 40 40 40 40 40 40 40 40 40 39 40 38 40 40 38 38 40 40 40 40 40 40 40 40 40 40 40 40 40 38 40
    40 40 40 40 39 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 39 40 40 40 40 40 40 40 40 40 40 40
    40 39 40 40 40 38 40 40 39 40 40 38 40 40 40 40 40 40 40 40 40 40 40 39 40 40 40 40 40 40 40 40
    40 40 40 40 40 40 40 40 40 31 40 40 40 40 40 40 40 38 40 40 38 39 39 40 40 40 40 40 40 40 40 40
    38 40 39 40 40 39 40 40 40 38 40 40 40 40 40 40 40 40 38 39 40 40 40 40 40 40 38 40 40 40 40 40
    40 40 40 40 40 40 38 39 40 40 40 40 40 40 40 39 40 40 40 40 40 40 38 40 40 40 38 40 39 40 40 40
    39 39 40 40 40 40 40 40 40 40 40 40 39 40 40 40 40 40 40 40 40 40 40 40 40 39 39 40 40 39 39 40
    40 40 40 38 40 40 38 39 39 40 39 40 39 38 40 40 40 40 40 40 40 40 40 40 40 39 40 38 40 39 40 40
    40 40 40 39 39 40 40 40 40 40 40 39 39 40 40 38 39 39 40 40 40 40 40 40 40 40 40 39 39 40 40 40
    40 39 40 40 40 40 40 39 40 40 39 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 39 38 40 40 40 40
    40 40 40 39 38 39 40 38 39 40 39 40 39 40 40 40 40 40 40 40 40 38 40 40 40 40 40 38 40 40 39 40
    40 40 39 40 38 40 40 40 40 40 40 40 40 38 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 39 38
    40 40 38 40 40 38 40 40 40 40 40 40 40 40 40 39 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40
    38 40 40 38 40 40 40 40 40 40 40 40 40 40 40 38 38 38 40 40 40 38 40 40 40 38 38 40 40 40 40 40
    40 40 40 40 40 40 40 40 40 40 40 40 38 40 40 40 40 40 40 40 40 40 40 40 40 40 38 40 38 39 40 40
    40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 39 40 40 40
    40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40 40
    39 40 39 40 40 40 40 38 38 40 40 40 38 40 40 40 40 40 40 40 40 40 40 40 40 40 40 39 40 40 39 40
    40 39 39 40 40 40 40 40 40 40 40 39 39 39 40 40 40 40 39 40 40 40 40 40 40 40 40 39 40 40 40 40
    40 39 40 40 40 40 40 40 40 40 40 40 40 40 40 40 38 40 40 40 40 40 40 40 39 40 40 38 40 39 40 40
    40 40 38 40 40 40 40 40 38 40 40 40 40 40 40 40 39 40 40 40 40 40 40 40 40 40 39 40 40
"""


def _ids(table: str) -> tuple[int, ...]:
    return tuple(map(int, table.split()))


CAMERA = Camera(518.857901, 519.469611, 325.582449, 253.736166)
CLASSES_40 = class_set(name.strip() for name in _NAMES_40.split(","))
CLASSES_13 = ClassSet(tuple(_NAMES_13.split()), _ids(_FROM_40_TO_13))
CLASSES_4 = ClassSet(tuple(_NAMES_4.split()), _ids(_FROM_40_TO_4))
FROM_RAW = _ids(_FROM_RAW_TO_40)


def coarser_sets(classes: ClassSet) -> tuple[ClassSet, ...]:
    """The 13 and the 4 classes if `classes` are NYUv2's 40, and otherwise none."""
    same = list(map(plain_name, classes.names)) == list(map(plain_name, CLASSES_40.names))
    return (CLASSES_13, CLASSES_4) if same else ()
