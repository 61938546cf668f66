"""A calibration file as nested names and values, whatever its syntax."""

import csv
import json
import math
import re
import zlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from depthsight.errors import InputError
from depthsight.io.limits import ARRAY_ERRORS, decoding, unreadable

SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".csv", ".xml", ".mat", ".npy", ".ini", ".pincam")
MAX_BYTES = 16 * 2**20
_MAX_YAML = 2**20  # its parser is a hundred times slower than JSON's
_MAX_ARRAY = 1024  # values; larger arrays in the same file are pictures or poses
_REMEDY = "Mend it, or give the four numbers fx,fy,cx,cy."
_REALSENSE_HEADING = re.compile(
    r'Intrinsic of "(\w[\w ]*)"\s*/\s*(\d+x\d+).*'
)  # of a device's dump
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(
    rf"^[ \t]*\[(?P<section>[A-Za-z][^\]\n]*)\]|\d+x\d+|(?P<number>{_NUMBER}|\b(?:nan|inf)\b)"
    r"|(?P<word>[^\W\d][\w.]*)",
    re.MULTILINE,
)


def numbers_in(text: str) -> list[float] | None:
    """The numbers of a text that holds nothing else but separators and brackets."""
    words = re.split(r"[\s,;\[\]()]+", text)
    try:
        return [float(word) for word in words if word]
    except ValueError:
        return None


def load_tree(path: Path) -> Any:
    """Dictionaries and lists whose leaves are numbers, arrays or text."""
    with _decoding(path), path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"MATLAB") or path.suffix.lower() == ".mat":
        return _load_matlab(path)
    _check_length(path, path.stat().st_size, MAX_BYTES)
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        return _load_numpy(path)
    with _decoding(path, UnicodeError):
        text = path.read_text("utf-8-sig")
    return _load_text(path, text)


def refusal(source: object, cause: str) -> InputError:
    """The refusal of something that is no calibration."""
    return unreadable(source, "a calibration", cause, _REMEDY)


def _decoding(path: Path, *errors: type[Exception]) -> AbstractContextManager[None]:
    return decoding(path, "a calibration", *errors, remedy=_REMEDY)


def _check_length(path: Path, length: int, limit: int) -> None:
    if length > limit:
        raise InputError(
            f"{path}: {length / 2**20:.1f} MB is past the limit of {limit // 2**20} MB for such "
            "a calibration; give a file that holds the camera alone."
        )


def _load_matlab(path: Path) -> Any:
    from scipy.io import loadmat, matlab, whosmat

    errors = matlab.MatReadError, zlib.error, ValueError, TypeError, LookupError, ArithmeticError
    with _decoding(path, *errors):
        if matlab.matfile_version(path)[0] == 2:
            raise InputError(f"{path}: this is a MATLAB 7.3 file; save it again with '-v7'.")
        small = [name for name, shape, _ in whosmat(path) if math.prod(shape) <= _MAX_ARRAY]
        return loadmat(path, variable_names=small, simplify_cells=True)


def _load_numpy(path: Path) -> Any:
    with _decoding(path, *ARRAY_ERRORS):
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return np.array(loaded)
        with loaded:
            small = [x.filename for x in loaded.zip.infolist() if x.file_size <= 8 * _MAX_ARRAY]
            return {name.removesuffix(".npy"): loaded[name] for name in small}


def _load_text(path: Path, text: str) -> Any:
    start = text.lstrip()
    if start.startswith("<"):
        from xml.etree import ElementTree

        with _decoding(path, ElementTree.ParseError, LookupError, ValueError):
            root = ElementTree.fromstring(start)
        return _from_xml(root)
    if re.match(r'\[?\s*\{\s*"', start):
        with _decoding(path, json.JSONDecodeError, RecursionError):
            return json.loads(text, parse_int=float)
    if _REALSENSE_HEADING.search(text):
        _check_length(path, len(text), _MAX_YAML)
        lenses = re.split(r"Extrinsic from|Motion Intrinsic", text)[0]
        return _load_labelled(_REALSENSE_HEADING.sub(r"[\1 \2]", lenses))
    if re.search(r"^[ \t]*['\"{]*[\w.]+['\"]?[ \t]*:", text, re.MULTILINE):
        tree = _load_yaml(path, text)
        if isinstance(tree, dict | list):
            return tree
    _check_length(path, len(text), _MAX_YAML)
    return _load_table(path, text) or _load_labelled(text)


def _from_xml(element: Any, levels: int = 16) -> Any:
    children = {child.tag: _from_xml(child, levels - 1) for child in element if levels}
    return children or element.text or ""


def _load_yaml(path: Path, text: str) -> Any:
    """The first document, with every value as text. None if this is no YAML after all."""
    import yaml

    text = re.sub(r"^%YAML.*", "", text, flags=re.MULTILINE).expandtabs(4)
    text = re.sub(r"^( *[\w.]+ *:)(?=[^\s:])", r"\1 ", text, flags=re.MULTILINE)  # OpenCV's way
    documents = re.split(r"^---.*", text, flags=re.MULTILINE)
    first = next((x for x in documents if re.search(r"^ *[^#\s].*:", x, re.MULTILINE)), "")
    _check_length(path, len(first), _MAX_YAML)
    try:
        return yaml.load(first, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        if path.suffix.lower() in (".yaml", ".yml"):
            raise refusal(path, str(error)) from error
        return None


def _load_table(path: Path, text: str) -> list[dict[str, str]]:
    """The rows under a header that names fx and cx, if there is one."""
    lines = [line.lstrip("# ") for line in text.splitlines()]
    for number, line in enumerate(lines):
        words = set(re.findall(r"\w+", line.lower()))
        if "fx" in words and words & {"cx", "ppx"} and not any(x[0].isdigit() for x in words):
            gap = next((gap for gap in ";\t,|" if gap in line), " ")
            with _decoding(path, csv.Error):
                header, *rows = csv.reader(lines[number:], delimiter=gap, skipinitialspace=True)
            point = str.maketrans({} if gap == "," else {",": "."})
            cells = ([cell.translate(point) for cell in row] for row in rows if any(row))
            return [dict(zip(header, row, strict=False)) for row in cells]
    return []


def _load_labelled(text: str) -> dict[str, Any]:
    """Bare matrices, `fx = 525` lines and INI files: numbers belong to the label before them."""
    text = with_decimal_points(re.sub(r"(#|%|//).*", "", text))
    tree: dict[str, dict[str, list[float]]] = {"": {}}
    fields, label = tree[""], ""
    for token in _TOKEN.finditer(text):
        if token["number"]:
            fields.setdefault(label, []).append(float(token["number"]))
        elif token["section"]:
            fields, label = tree.setdefault(token["section"], {}), ""
        elif token["word"]:
            label = token["word"]
    return tree


def with_decimal_points(text: str) -> str:
    """Commas are decimal where something else separates numbers and none has two of them."""
    if re.search(r"\d\.\d|,\d+,\d|\d, ", text) or not re.search(r"\d\"?[; \t]+\"?[-\d]", text):
        return text
    return re.sub(r"(?<=\d),(?=\d)", ".", text)
