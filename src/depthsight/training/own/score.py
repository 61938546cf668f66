"""The score that closes a run, with what it rests on and what it leaves out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from depthsight.datasets.labelled import StoredDataset
from depthsight.evaluation import report as reports
from depthsight.evaluation.segmentation import Evaluation, evaluate
from depthsight.model.loading import load
from depthsight.training.own.frames import TrainingFrames

_FEW_FRAMES = 30  # docs/own-data.md shows how far a score of fewer frames strays
_SPARSE = 0.25  # the share of unlabelled pixels from which it is worth saying


def score_model(
    folder: Path, dataset: StoredDataset, frames: TrainingFrames, backbone: str | Path | None
) -> str:
    """Score the model as users will run it, and put the scores in its card and its folder."""
    if not frames.validation:
        return "There is no score, since no frame could be held out; label more frames."
    model = load(folder, threads=torch.get_num_threads(), backbone=backbone)
    card, result = model.card, evaluate(model, dataset, frames.validation)
    reports.save_confusion_plots(result, folder, f"{card.name} on its validation frames")
    replace(card, scores={"validation": reports.as_record(result), **card.scores}).write(folder)
    heading = f"On {reports.count_of_frames(result.frames)} held out:"
    return "\n".join([heading, reports.as_text(result), *_doubts(result, dataset, frames)])


def _doubts(result: Evaluation, dataset: StoredDataset, frames: TrainingFrames) -> list[str]:
    """Each reason why other frames may score lower."""
    scores, doubts = result.sets[0], []
    iou = scores.confusion.iou[frames.pixels[1:] > 0]
    if np.isnan(iou).any():
        doubts.append(
            f"With the classes that were taught and not scored, mIoU could be as low as "
            f"{np.nansum(iou) / len(iou):.1f}."
        )
    if result.frames < _FEW_FRAMES:
        doubts.append(
            f"The score rests on only {reports.count_of_frames(result.frames)}, so it may be far "
            "off, and is too high if they show the scenes of training. For a real score, run "
            "`depthsight evaluate` on frames of another recording."
        )
    if (void := 1 - scores.confusion.pixels.sum() / result.pixels) > _SPARSE:
        doubts.append(f"Mistakes on the {void:.0%} of pixels that are unlabelled do not count.")
    if dataset.is_model_labelled:
        doubts.append("The frames are model-labelled, so this is agreement with those labels.")
    return doubts
