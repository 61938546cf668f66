"""`depthsight evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthsight.cli import options

if TYPE_CHECKING:
    from depthsight.datasets.labelled import StoredDataset
    from depthsight.frame import Array
    from depthsight.model.card import Card
    from depthsight.scene import Scene


def evaluate(
    dataset: Annotated[
        Path, typer.Argument(help="A labelled folder, or NYUv2's nyu_depth_v2_labeled.mat.")
    ],
    model: options.ModelOption = "fast",
    classes: options.ClassesOption = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="train|validation|test|all",
            help="Default: test. Without test.txt, the frames that the model held out, or all.",
        ),
    ] = None,
    every: Annotated[int, typer.Option(metavar="N", min=1, help="Score every Nth frame.")] = 1,
    degrade: Annotated[
        str | None,
        typer.Option(
            metavar="holes|roll|wide|no-depth",
            help="Score in a harder condition, beside the same pixels unchanged.",
        ),
    ] = None,
    camera: options.CameraOption = None,
    depth_unit: options.DepthUnitOption = None,
    depth_kind: options.DepthKindOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the plots go.")] = Path("out"),
    overwrite: options.OverwritePlotsOption = False,
    precision: Annotated[
        str | None, typer.Option(metavar="float32", help="Run in float32, without int8.")
    ] = None,
    device: options.DeviceOption = "cpu",
    threads: options.ThreadsOption = None,
    backbone: options.BackboneOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score a model's labels, floor and objects on labelled frames."""
    from depthsight.datasets.open import open_dataset
    from depthsight.evaluation import report, segmentation
    from depthsight.model.loading import load
    from depthsight.viz.plot_folder import PlotFolder

    data = open_dataset(
        dataset, classes, camera=camera, depth_unit=depth_unit, depth_kind=depth_kind
    )
    loaded = load(
        model,
        classes=classes,
        device=device,
        threads=threads,
        precision=precision,
        backbone=backbone,
    )
    split, names = _choose_frames(data, loaded.card, split)
    names = names[::every]
    out.mkdir(parents=True, exist_ok=True)
    for note in data.notes:
        typer.echo(note, err=True)
    plots: dict[str, Array] = {}

    def draw_first(scene: "Scene", truth: "Array") -> None:
        if scene.windows is not None and not plots:
            from depthsight.viz.paper_figure import paper_figure

            plots["paper-figure.png"] = paper_figure(scene, truth)

    result = segmentation.evaluate(loaded, data, names, degrade=degrade, on_scene=draw_first)
    title = f"{loaded.card.name} on {len(names)} frames of {dataset.resolve().name} ({split})"
    title += f", {degrade}" if degrade else ""
    plots |= report.confusion_plots(result, title)
    files: list[str] = []
    try:
        files += map(str, PlotFolder(out, dataset, overwrite).save(plots))
    finally:  # the scores took long, so they are printed even if the plots are refused
        if as_json:
            run = {"model": loaded.card.name, "split": split, "degrade": degrade}
            typer.echo(json.dumps(run | report.as_record(result) | {"files": files}))
        else:
            saved = f"\nSaved {', '.join(files)}" if files else ""
            typer.echo(f"{title}\n\n{report.as_text(result)}{saved}")


def _choose_frames(data: "StoredDataset", card: "Card", split: str | None) -> tuple[str, list[str]]:
    """The split's name and frames. A model that was trained on this data knows what it held out."""
    held = None
    if "held_out" in card.recipe and card.recipe["dataset"] == data.identity:
        held = set(card.recipe["held_out"])
    if split is None:
        has_validation = held is not None or data.listed_validation
        split = "test" if data.test else "validation" if has_validation else "all"
    if held is None or split not in ("train", "validation"):
        return split, list(data.split(split))
    names = data.train + data.listed_validation
    return split, [name for name in names if (name in held) == (split == "validation")]
