"""Lists of class names and of frames, as people and spreadsheets save them."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from depthsight.datasets.labelled import plain_name
from depthsight.errors import InputError

MAX_CLASSES = 254

_VOID = {"void", "unlabeled", "unlabelled", "ignore", "ignored", "unannotated"}
_HEADER = re.compile(
    r"((class|label|category|file|frame|image)(e?s)?)?(names?|ids?|list)?|categories"
)
_ID_FIRST = re.compile(r"(\d+)(?:\.0+)?[\s:=.)-]+(\S.*)")
_ID_LAST = re.compile(r"(.*\S)\s*[:=]\s*(\d+)")
_QUANTITY = re.compile(  # a name that starts with a number, and no id
    r"\d+[ -](m?l|cl|lit(re|er)s?|k?g|[cm]?m|inch(es)?|ft|oz|lbs?|gallons?|pack|seater)\b", re.I
)
_SPACED_ID = re.compile(r"\d+ [^\W\d][^ ]* .*")  # before a name of several words
_NUMBER = re.compile(r"\d+(\.0+)?")


@dataclass(frozen=True)
class ClassList:
    """Names in the file's order, and the mask value and colour of each if the file states it."""

    path: Path
    names: tuple[str, ...]
    values: tuple[int, ...] | None = None
    colours: tuple[tuple[int, int, int], ...] | None = None

    @property
    def is_only_background(self) -> bool:
        """It is there only to make a class of what an export leaves unlabelled."""
        return len(self.names) == 1 and is_background(self.names[0])


def is_void(name: str) -> bool:
    """Whether a name stands for pixels without a label."""
    return plain_name(name) in _VOID


def is_background(name: str) -> bool:
    """Whether a name stands for a class of everything else."""
    return plain_name(name) == "background"


def read_text(path: Path) -> str:
    """A UTF-8 file's text."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason}); save it as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text (it holds zero bytes); save it as UTF-8.")
    return text


def read_frame_list(path: Path) -> list[str]:
    """The first cell of each row: a frame's name, or the path of its colour picture."""
    rows = _rows(path)
    names = rows[0] if len(rows) == 1 and "/" not in rows[0][0] else [row[0] for row in rows]
    return [re.sub(r"(\.(png|jpe?g))\s.*", r"\1", name, flags=re.I) for name in names]


def read_class_list(path: Path) -> ClassList:
    """The names of `read_listed_names`, if a model can have them as its classes."""
    listed = read_listed_names(path)
    check_names(path, [name for name in listed.names if not is_void(name)])
    return listed


def read_listed_names(path: Path) -> ClassList:
    """Names, one a row with or without ids, or as a JSON or YAML list or mapping."""
    structured = path.suffix.lower() in (".json", ".yaml", ".yml")
    rows = _structured_rows(path) if structured else _rows(path)
    if len(rows) == 1 and not any(_NUMBER.fullmatch(cell) for cell in rows[0]):
        rows = [[cell] for cell in rows[0]]
    if rows[:1] == [["__ignore__"]] and rows[1:] and is_background(rows[1][0]):
        del rows[0]  # LabelMe counts from -1
    pairs = [_numbered(row) for row in rows]
    if 2 * sum(pair is not None for pair in pairs) <= len(pairs):
        listed = ClassList(path, tuple(", ".join(row) for row in rows))
    else:
        start = next(index for index, pair in enumerate(pairs) if pair)
        for row, pair in zip(rows[start:], pairs[start:], strict=True):
            if pair is None:
                raise InputError(
                    f"{path}: {' '.join(row)!r} has no id, and other rows have; "
                    "give an id to every class or to none."
                )
        values, names = zip(*filter(None, pairs), strict=True)
        listed = ClassList(path, names, values)
        refuse_repeats(path, "the id", map(str, values))
        spaced = all(len(row) == 1 and _SPACED_ID.fullmatch(row[0]) for row in rows)
        if spaced and list(values) != sorted(values):
            raise InputError(
                f"{path}: cannot tell whether {rows[0][0]!r} starts with an id. If so, write "
                f'"{values[0]}: {names[0]}"; if not, put the ids before: "1: {rows[0][0]}".'
            )
    return listed


def check_names(path: Path, names: list[str]) -> None:
    """Refuse too few, too many or repeated class names."""
    if not 1 <= len(names) <= MAX_CLASSES:
        raise InputError(f"{path}: names {len(names)} classes; give from 1 to {MAX_CLASSES}.")
    refuse_repeats(path, "the class", map(plain_name, names))


def refuse_repeats(path: Path, what: str, items: Iterable[str]) -> None:
    """Raise if an item of a file comes more than once."""
    if repeats := [item for item, count in Counter(items).items() if count > 1]:
        raise InputError(f"{path}: lists {what} {', '.join(repeats)} more than once; keep one.")


def _rows(path: Path) -> list[list[str]]:
    """Cells without blanks, comments or a header."""
    lines = [f"{line.strip()}\n" for line in read_text(path).splitlines()]
    lines = [line for line in lines if not line.startswith(("#", "sep="))]
    delimiter = max(",;\t|", key="".join(lines).count)
    try:
        table = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path}: not a list ({error}); write one name a line.") from error
    rows = [[" ".join(cell.split()) for cell in row if cell.strip()] for row in table]
    rows = [row for row in rows if row]
    if rows and all(_HEADER.fullmatch(plain_name(cell)) for cell in rows[0]):
        return rows[1:]
    return rows


def _structured_rows(path: Path) -> list[list[str]]:
    text, is_json = read_text(path), path.suffix.lower() == ".json"
    try:
        entries = json.loads(text, parse_int=str) if is_json else yaml.load(text, yaml.BaseLoader)
        if isinstance(entries, dict):
            entries = entries.get("names") or entries.get("classes") or entries
        if isinstance(entries, dict):
            return [[key.strip(), value.strip()] for key, value in entries.items()]
        return [[name.strip()] for name in entries.copy()]
    except (yaml.YAMLError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path}: not a list of names, nor a mapping between ids and names; "
            'write it as ["floor", "pallet"].'
        ) from error


def _numbered(row: list[str]) -> tuple[int, str] | None:
    """The id and the name of a row that has both."""
    numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
    words = [cell for cell in row if cell not in numbers]
    if words and (len(numbers) == 1 or row[0] in numbers):
        return int(float(numbers[0])), words[0]
    if not _QUANTITY.match(row[0]) and (match := _ID_FIRST.fullmatch(", ".join(row))):
        return int(match[1]), match[2]
    if match := _ID_LAST.fullmatch(row[0]):
        return int(match[2]), match[1]
    return None
