"""An evaluation as JSON, as text and as plots."""

import math
from itertools import compress
from pathlib import Path
from typing import TypedDict

from depthsight.evaluation.segmentation import Evaluation, ObjectScores, SetScores
from depthsight.frame import Array
from depthsight.viz.pictures import save_picture

_CLASSES_NOT_SCORED = "Classes are not scored: the data has none, or some that the model lacks."
_MEANS = {"miou": "mIoU", "pixel_accuracy": "pixel accuracy", "class_accuracy": "class accuracy"}


class ClassRecord(TypedDict):
    iou: float | None
    accuracy: float | None
    pixels: int
    frames: int


class SetRecord(TypedDict):
    classes: int
    miou: float | None
    pixel_accuracy: float | None
    class_accuracy: float | None
    per_class: dict[str, ClassRecord]


class FloorScoresRecord(TypedDict):
    frames: int
    within_5cm: float | None
    not_seen: int
    missed: list[str]


class ObjectScoresRecord(TypedDict):
    f: float | None
    found: float | None
    panoptic_quality: float | None
    per_class: dict[str, float | None]


class EvaluationRecord(SetRecord, total=False):
    frames: int
    class_sets: dict[str, SetRecord]
    floor: FloorScoresRecord
    objects: ObjectScoresRecord
    clean: "EvaluationRecord"


_NO_CLASSES = SetRecord(
    classes=0, miou=None, pixel_accuracy=None, class_accuracy=None, per_class={}
)


def as_record(result: Evaluation) -> EvaluationRecord:
    """Per cent, with None for what is undefined. The finest class set is also at the top."""
    floor = result.floor
    record: EvaluationRecord = {
        "frames": result.frames,
        **(_set_record(result.sets[0]) if result.sets else _NO_CLASSES),
        "class_sets": {str(len(s.classes)): _set_record(s) for s in result.sets},
        "floor": {
            "frames": len(floor.errors),
            "within_5cm": _number(floor.within),
            "not_seen": sum(map(math.isinf, floor.errors.values())),
            "missed": floor.missed,
        },
    }
    if result.objects:
        record["objects"] = _objects_record(result.objects)
    if result.clean:
        record["clean"] = as_record(result.clean)
    return record


def as_text(result: Evaluation) -> str:
    """A table of the finest classes, a line of means for each class set, the floor, objects."""
    lines = [class_table(result.sets[0]), ""] if result.sets else [_CLASSES_NOT_SCORED]
    for index, scores in enumerate(result.sets):
        lines.append(f"{_scored_classes(scores):>3} classes: {means_line(scores)}")
        if result.clean:
            lines.append(f"{'unchanged':>11}: {means_line(result.clean.sets[index])}")
    if result.sets and not (finest := result.sets[0]).frames.all():
        unscored = compress(finest.classes.names[1:], finest.frames == 0)
        lines.append(f"Not scored, since none of these frames shows them: {', '.join(unscored)}.")
    if result.floor.errors:
        lines.append(
            f"Floor within 5 cm on {result.floor.within:.1f}% of the {len(result.floor.errors)} "
            "frames that are over 3% floor."
        )
    for title, scored in ("Objects", result), ("Unchanged", result.clean):
        if scored and scored.objects:
            lines.append(f"{title}: {_objects_line(scored.objects)}")
    return "\n".join(lines)


def class_table(scores: SetScores) -> str:
    """Each class's IoU and accuracy, and how many frames show it."""
    names, confusion = scores.classes.names[1:], scores.confusion
    columns = map(_text, confusion.iou), map(_text, confusion.accuracy), map(str, scores.frames)
    rows = [("class", "IoU", "accuracy", "frames"), *zip(names, *columns, strict=True)]
    width = max(len(row[0]) for row in rows)
    return "\n".join(f"{x:<{width}}  {iou:>9}  {right:>9}  {n:>6}" for x, iou, right, n in rows)


def means_line(scores: SetScores) -> str:
    """mIoU, pixel accuracy and class accuracy."""
    return ", ".join(f"{_MEANS[key]} {_text(getattr(scores.confusion, key))}" for key in _MEANS)


def count_of_frames(count: int) -> str:
    """Such as "1 frame"."""
    return f"{count} frame{'s' * (count != 1)}"


def confusion_plots(result: Evaluation, title: str) -> dict[str, Array]:
    """By its file's name, `confusion-N.png`, the picture of each set of N classes."""
    from depthsight.viz.plots import confusion_plot  # matplotlib is slow to import

    return {
        f"confusion-{len(x.classes)}.png": confusion_plot(
            x.confusion.matrix, x.classes.names[1:], title
        )
        for x in result.sets
    }


def save_confusion_plots(result: Evaluation, folder: Path, title: str) -> None:
    """Write them into a folder that holds nothing of the user's."""
    for name, plot in confusion_plots(result, title).items():
        save_picture(folder / name, plot)


def _set_record(scores: SetScores) -> SetRecord:
    confusion = scores.confusion
    counts = confusion.pixels.tolist(), scores.frames.tolist()
    columns = scores.classes.names[1:], confusion.iou, confusion.accuracy, *counts
    return {
        "classes": len(scores.classes),
        "miou": _number(confusion.miou),
        "pixel_accuracy": _number(confusion.pixel_accuracy),
        "class_accuracy": _number(confusion.class_accuracy),
        "per_class": {
            name: {
                "iou": _number(iou),
                "accuracy": _number(accuracy),
                "pixels": pixels,
                "frames": frames,
            }
            for name, iou, accuracy, pixels, frames in zip(*columns, strict=True)
        },
    }


def _scored_classes(scores: SetScores) -> str:
    scored, every = int((scores.frames > 0).sum()), len(scores.classes)
    return f"{every}" if scored == every else f"{scored} of {every}"


def _objects_record(scores: ObjectScores) -> ObjectScoresRecord:
    quality, per_class = None, {}
    if scores.panoptic and scores.classes:
        quality = _number(scores.panoptic.quality)
        columns = scores.classes.classes.names, scores.panoptic.by_class, scores.panoptic.is_object
        per_class = {
            name: _number(value) for name, value, flag in zip(*columns, strict=True) if flag
        }
    f, found = _number(scores.overlap.f), _number(scores.overlap.found)
    return {"f": f, "found": found, "panoptic_quality": quality, "per_class": per_class}


def _objects_line(scores: ObjectScores) -> str:
    line = f"F {_text(scores.overlap.f)}, per cent found {_text(scores.overlap.found)}"
    return line + (
        f", panoptic quality {_text(scores.panoptic.quality)}" if scores.panoptic else ""
    )


def _number(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 3)


def _text(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.1f}"
