"""`depthsight train`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from depthsight.cli import options
from depthsight.errors import InputError, needs_extra
from depthsight.progress import bar_or_lines, displayed


def train(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="A labelled data set.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Train as a shipped model was: fast, best, paper and others. "
            "Default: teach the head of --start your classes.",
        ),
    ] = None,
    start: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="The model to start from, without --recipe.")
    ] = "fast",
    classes: Annotated[
        int | None, typer.Option(metavar="N", help="Which label set, if there are several.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Train for this many steps.")
    ] = None,
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    depth_kind: options.DepthKindOption = None,
    backbone: options.BackboneOption = None,
    device: options.DeviceOption = "cpu",
    threads: options.ThreadsOption = None,
    workers: Annotated[
        int, typer.Option(metavar="N", min=0, help="Processes that prepare a recipe's batches.")
    ] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a model in DIR.")] = False,
) -> None:
    """Train a model. Run the same command again to resume."""
    with needs_extra("train", "Training"):
        from depthsight.datasets.open import open_dataset
        from depthsight.papers.windows.training.published import PAPER_RECIPES, train_paper
        from depthsight.training.loop import thread_limit
        from depthsight.training.own import train_own
        from depthsight.training.tokens.recipes import RECIPES
        from depthsight.training.tokens.trainer import train_tokens

    run: dict[str, Any] = {"device": device, "overwrite": overwrite}
    reading: dict[str, Any] = {"classes": classes, "camera": camera, "depth_unit": depth_unit}
    reading["depth_kind"] = depth_kind
    say = partial(typer.echo, err=True)
    if recipe not in (None, *RECIPES, *PAPER_RECIPES):
        known = ", ".join([*RECIPES, *PAPER_RECIPES])
        raise InputError(f"There is no recipe {recipe!r}; choose one of: {known}.")
    with thread_limit(threads), displayed(bar_or_lines):
        if recipe is None:
            run |= {"backbone": backbone, "report": say, "progress": bar_or_lines}
            train_own(dataset, out, start=start, steps=steps, **reading, **run)
        elif recipe in RECIPES:
            chosen = RECIPES[recipe].lasting(steps) if steps else RECIPES[recipe]
            data = open_dataset(dataset, **reading)
            train_tokens(data, recipe, chosen, out, workers=workers, backbone=backbone, **run)
        else:
            typer.echo(train_paper(dataset, recipe, out, steps=steps, **reading, **run), nl=False)
    say(f"Wrote {out}")
