"""A pose file's text as rows of numbers, with the names of its columns if it has any."""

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
_COMMENT = re.compile(r"(#|%|//).*")
_UNIT = re.compile(r"\[.*?\]|\(.*?\)")
_CELL = re.compile(r"[^\s,;|\"'\[\]()]+")


@dataclass(frozen=True)
class Table:
    """The lines of a file that hold numbers.

    Attributes:
        lines: the number of each row's line, from 1.
        headings: the names in each line above the first row, in lower case and without units.
    """

    rows: list[list[float]]
    lines: list[int]
    headings: list[list[str]]


def refusal(path: Path, cause: str) -> InputError:
    """The refusal of a file that holds no poses."""
    return unreadable(path, "poses", cause, REMEDY)


def read_table(path: Path, text: str) -> Table:
    """Numbers may be parted by spaces, commas or semicolons. Words may only stand above them."""
    lines = _LOST.sub("nan", text).splitlines()
    bare = [_COMMENT.sub("", line) for line in lines]
    first = next((i for i, x in enumerate(bare) if len(_numbers(x) or ()) > 1), len(lines))
    table = Table([], [], [_names(line) for line in lines[:first]])
    body = with_decimal_points("\n".join(bare[first:])).split("\n")
    for number, line in enumerate(body, first + 1):
        if (row := _numbers(line)) is None:
            raise refusal(path, f"line {number} is {line.strip()[:40]!r}")
        if row:
            table.rows.append(row)
            table.lines.append(number)
    if not table.rows:
        raise refusal(path, "no line holds only numbers")
    return table


def _numbers(line: str) -> list[float] | None:
    try:
        return list(map(float, _CELL.findall(line)))
    except ValueError:
        return None


def _names(line: str) -> list[str]:
    line = _UNIT.sub("", line.lower()).strip("#%/ ")
    gap = next((gap for gap in ";\t,|" if gap in line), None)
    return [name for cell in line.split(gap) if (name := cell.strip("\"' "))]
