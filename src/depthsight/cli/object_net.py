"""`depthsight objects train | evaluate | inspect`: the published 32x32 object network."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from depthsight.cli import options
from depthsight.errors import needs_extra

_PREFERRED = "preferred_inputs.png"

DatasetArgument = Annotated[
    Path, typer.Argument(help="The UW RGB-D Object layout, or one folder for each object.")
]
NetworkOption = Annotated[
    str, typer.Option("--model", metavar="DIR", help="A folder that `objects train` wrote.")
]
ProtocolOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="leave-sequence-out, alternating, category, every-fifth (the paper's), arc or all. "
        "Default: the model's own; to train, leave-sequence-out for UW and otherwise arc.",
    ),
]
TrialOption = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Which trial of the category or alternating protocol."),
]
TrialsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="UW's testinstance_ids.txt, for the category protocol."),
]


def train(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    inputs: Annotated[
        str, typer.Option(metavar="rgbd|rgb", help="With depth or without.")
    ] = "rgbd",
    protocol: ProtocolOption = None,
    trial: TrialOption = None,
    trials: TrialsOption = None,
    epochs: Annotated[int, typer.Option(metavar="N", min=1, help="The paper's is 200.")] = 200,
    steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Train for N steps, in place of epochs.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**31)] = 0,
    device: options.DeviceOption = "cpu",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a model.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Train the published 32x32 network on views of objects, and keep its best epoch."""
    with needs_extra("train", "Training"):
        from depthsight.papers.object_net.training import ObjectRecipe, train_objects

    recipe = ObjectRecipe(inputs.lower().replace("-", ""), epochs, seed, steps=steps)
    card = train_objects(
        dataset, out, recipe, protocol, trial or 1, trials, device=device, overwrite=overwrite
    )
    if card is None:
        return
    if not as_json:
        print(f"Wrote {out}: {len(card.class_names) - 1} classes, {card.recipe['views']} views.")
    _report(card.recipe["protocol"]["name"], recipe.inputs, card.scores.get("test"), as_json)


def evaluate(
    dataset: DatasetArgument,
    model: NetworkOption,
    protocol: ProtocolOption = None,
    trial: TrialOption = None,
    trials: TrialsOption = None,
    threads: options.ThreadsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score a trained 32x32 network on views that it was not trained on."""
    from depthsight.objects.classifier import ObjectClassifier
    from depthsight.papers.object_net.scores import score, unseen_examples

    classifier = ObjectClassifier(model, threads=threads)
    used, examples = unseen_examples(classifier, dataset, protocol, trial, trials)
    scores = score(classifier.probabilities(examples.pixels), examples.labels, classifier.names)
    _report(used.name, classifier.inputs, scores, as_json)


def inspect(
    model: NetworkOption,
    dataset: Annotated[
        Path | None, typer.Argument(help="Views for the top-five bars; without it, none are drawn.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pictures go.")] = Path("out"),
    count: Annotated[
        int, typer.Option(metavar="N", min=1, max=300, help="How many views and classes to draw.")
    ] = 12,
    protocol: ProtocolOption = None,
    threads: options.ThreadsOption = None,
    overwrite: options.OverwritePlotsOption = False,
) -> None:
    """Draw a 32x32 network's top-five bars, filters, filter norms and preferred inputs."""
    from depthsight.objects.classifier import ObjectClassifier
    from depthsight.papers.object_net import probes
    from depthsight.papers.object_net.scores import evenly, unseen_examples
    from depthsight.viz.plot_folder import PlotFolder

    classifier = ObjectClassifier(model, threads=threads)
    folder = PlotFolder(out, classifier.folder, overwrite)
    names, filters = classifier.names, classifier.tensors["conv1.weight"]
    plots = {}
    if dataset is not None:
        _, shown = unseen_examples(classifier, dataset, protocol, at_most=count)
        chances = classifier.probabilities(shown.pixels)
        plots["top_five.png"] = probes.top_five_picture(shown.pixels, chances, shown.labels, names)
    plots["filters.png"] = probes.filter_picture(filters)
    plots["filter_norms.png"] = probes.norm_picture(filters)
    folder.check([_PREFERRED])
    print(*folder.save(plots), sep="\n")  # these need no PyTorch
    with needs_extra("train", "Drawing the preferred inputs"):
        from depthsight.papers.object_net.network import ObjectNet, preferred_inputs

    preferred = preferred_inputs(
        ObjectNet.read(classifier.folder), evenly(range(len(names)), count)
    )
    print(*folder.save({_PREFERRED: probes.preferred_picture(preferred, evenly(names, count))}))


def _report(protocol: str, inputs: str, scores: dict[str, Any] | None, as_json: bool) -> None:
    if as_json:
        untested: dict[str, Any] = {"views": 0, "top1": None, "top5": None, "classes": {}}
        print(json.dumps({"protocol": protocol, "inputs": inputs} | (scores or untested)))
    elif scores is not None:
        print(
            f"{protocol}, {inputs}, {scores['views']} test views: "
            f"top-1 {scores['top1']:.1f}%, top-5 {scores['top5']:.1f}%"
        )
        for name in sorted(scores["classes"], key=scores["classes"].get)[:10]:
            if scores["classes"][name] < 100:
                print(f"{scores['classes'][name]:7.1f}%  {name}")
