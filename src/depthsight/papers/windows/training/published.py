"""What `depthsight train --recipe paper...` runs: one model, or the whole published table."""

import shutil
from functools import partial
from pathlib import Path

from depthsight.datasets.check import check_unit
from depthsight.datasets.labelled import StoredDataset
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.files import whole_file
from depthsight.io.read import CameraSpec
from depthsight.model.cache import digest
from depthsight.model.loading import load
from depthsight.papers.windows.training.network import WindowRecipe
from depthsight.papers.windows.training.recipes import WINDOW_RECIPES
from depthsight.papers.windows.training.table import PUBLISHED_CLASSES, score_model, table
from depthsight.papers.windows.training.trainer import WindowTrainer
from depthsight.training.loop import processes
from depthsight.training.publishing import refuse_existing

TABLE = "paper-table"
PAPER_RECIPES = (*WINDOW_RECIPES, TABLE)


def train_paper(
    dataset_path: str | Path,
    recipe: str,
    out: Path,
    *,
    device: str = "cpu",
    overwrite: bool = False,
    steps: int | None = None,
    classes: int | None = None,
    camera: CameraSpec = None,
    depth_unit: str | float | None = None,
    depth_kind: str | None = None,
) -> str:
    """Write the model of one recipe to `out`, or for "paper-table" all of them and `table.md`.

    By default the classes are the data's set of four if it has one, and otherwise its finest.
    Returns the table's text, if this process wrote one.
    """
    opened = partial(
        open_dataset, dataset_path, camera=camera, depth_unit=depth_unit, depth_kind=depth_kind
    )
    dataset = opened(classes)
    if classes is None and len(PUBLISHED_CLASSES) in map(len, dataset.coarser):
        dataset = opened(len(PUBLISHED_CLASSES))
    recipes = {name: r.lasting(steps) if steps else r for name, r in WINDOW_RECIPES.items()}
    check_unit(dataset, dataset.train, load("paper").engine)
    if recipe == TABLE:
        return _train_table(dataset, recipes, out, device, overwrite)
    refuse_existing(out, overwrite)
    WindowTrainer(dataset, device).train(recipe, recipes[recipe], out)
    return ""


def _train_table(
    dataset: StoredDataset,
    recipes: dict[str, WindowRecipe],
    out: Path,
    device: str,
    overwrite: bool,
) -> str:
    """Checkpoints last until the table is written, so no network is ever trained twice."""
    if sorted(dataset.classes.names[1:]) != sorted(PUBLISHED_CLASSES) or not dataset.test:
        raise InputError(
            f"{dataset.path}: the table needs test frames in the classes "
            f"{', '.join(PUBLISHED_CLASSES)}; give NYUv2, or the recipe of a single model."
        )
    checkpoints = {
        name: out / ".checkpoints" / f"{digest(repr(recipe.without_smoothing()))}.safetensors"
        for name, recipe in recipes.items()
    }
    for name, checkpoint in checkpoints.items():
        refuse_existing(out / name, overwrite or checkpoint.exists())
    trainer = WindowTrainer(dataset, device)
    for name, recipe in recipes.items():
        trainer.train(name, recipe, out / name, checkpoints[name])
        processes(device).wait_for_everyone()
    if not processes(device).is_main_process:
        return ""
    text = table(score_model(out / name, dataset, device) for name in recipes)
    with whole_file(out / "table.md") as path:
        path.write_text(text, "utf-8")
    shutil.rmtree(out / ".checkpoints")
    return text
