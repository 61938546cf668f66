"""A pose file's text as rows of numbers."""

import re
from dataclasses import dataclass
from pathlib import Path

from depthsight.errors import InputError
from depthsight.io.calibration.files import with_decimal_points
from depthsight.io.limits import unreadable

REMEDY = (
    "Give lines of `time x y z qx qy qz qw`, or camera-to-world matrices of 12 or 16 numbers; "
    "the manual's page on poses lists the other formats."
)
_LOST = re.compile(r"1\.#(INF|IND|QNAN)\d*|nan\(\w*\)", re.IGNORECASE)  # as Windows prints them
_COMMENT = re.compile(r"(#(?![A-Z/0]+[!?]?[,;\t])|%|//).*")  # but not a spreadsheet's #N/A
_CELL = re.compile(r"[^\s,;|\"'\[\]]+")
_NUMERAL = re.compile(r"\W*(\d[\d\We]*|inf|nan)", re.IGNORECASE)
_SHORTEST_ROW = 3  # numbers, as before each matrix of a Redwood log
_ASIDE = re.compile(r"\[.*?\]|\(.*?\)|^.*:")  # units, and a word before the names
_ROTATION = re.compile(r"(?:.*[._ ])?(?:q|rot|ori).*([xyzw])")
_POSITION = re.compile(r"(?:.*[._ ]|t|p|pos|position|trans|translation)?([xyz])")
_STAMPS = (".*stamp.*", "t|.*time.*|sec.*")  # `rostopic echo -p` has both, and the first counts
_NUMBER = r"frame([_ ]?(index|number))?"


@dataclass(frozen=True)
class Table:
    """The lines of a file that hold numbers.

    Attributes:
        rows: under a heading, x, y, z, qx, qy, qz and qw, after the stamp if there is one.
        lines: the number of each row's line, from 1.
        is_numbered: the stamps are under the heading "frame".
    """

    rows: list[list[float]]
    lines: list[int]
    is_numbered: bool = False


def refusal(path: Path, cause: str) -> InputError:
    """The refusal of a file that holds no poses."""
    return unreadable(path, "poses", cause, REMEDY)


def read_table(path: Path, text: str) -> Table:
    """Words may stand above the numbers, and in named columns that are not needed."""
    lines = _LOST.sub("nan", text.replace("\N{MINUS SIGN}", "-")).splitlines()
    bare = [_COMMENT.sub("", line) for line in lines]
    first = next((index for index, line in enumerate(bare) if _is_row(line)), None)
    if first is None:
        raise refusal(path, "no line holds a row of numbers")
    body = with_decimal_points("\n".join(bare[first:])).split("\n")
    headings = (_cells(_ASIDE.sub("", line.lower()).lstrip("#%/ ")) for line in lines[:first][::-1])
    width = len(_cells(body[0]))  # a sentence that mentions the columns has more words
    names = next((x for x in headings if max(_columns(x), default=width) < width), [])
    table, columns = Table([], [], _first(names, _NUMBER) is not None), _columns(names)
    for number, line in enumerate(body, first + 1):
        if not (cells := _CELL.findall(line)):
            continue
        try:
            cells = [*map(_cells(line).__getitem__, columns)] if columns else cells
            table.rows.append(list(map(float, cells)))
        except (ValueError, IndexError):
            cause = f"line {number} lacks a number, or has a word: {line.strip()[:60]!r}"
            raise refusal(path, cause) from None
        table.lines.append(number)
    return table


def _is_row(line: str) -> bool:
    """Mostly numbers, so that a first row with a fault is not taken for a title."""
    cells = _CELL.findall(line)
    numbers = sum(bool(_NUMERAL.fullmatch(cell)) for cell in cells)
    return numbers >= _SHORTEST_ROW and 2 * numbers > len(cells)


def _cells(line: str) -> list[str]:
    """With the empty ones, which keep the others in their columns."""
    gap = next((gap for gap in ";\t,|" if gap in line), None)
    return [cell.strip("\"' ") for cell in line.split(gap)]


def _columns(names: list[str]) -> list[int]:
    """Where the parts of a row stand under a heading; nothing if it names no pose."""
    rotation, position = dict[str, int](), dict[str, int]()
    for column, name in enumerate(names):
        if found := _ROTATION.fullmatch(name):
            rotation.setdefault(found[1], column)
        elif found := _POSITION.fullmatch(name):
            position.setdefault(found[1], column)
    if len(rotation) < 4 or len(position) < 3:
        return []
    pose = [*(position[axis] for axis in "xyz"), *(rotation[axis] for axis in "xyzw")]
    stamp = _first(names, _NUMBER, *_STAMPS)
    return pose if stamp is None else [stamp, *pose]


def _first(names: list[str], *patterns: str) -> int | None:
    found = (i for pattern in patterns for i, x in enumerate(names) if re.fullmatch(pattern, x))
    return next(found, None)
