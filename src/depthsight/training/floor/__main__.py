"""Makes the floor's weights again.

    python -m depthsight.training.floor NYUV2 WORK [--out src/depthsight]

It writes the added units of `fast`'s probe, the judge of turns that reads them, and the judge of
floors, which all models share. WORK keeps the encoded views between runs.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import depthsight
from depthsight.datasets.open import open_dataset
from depthsight.files import whole_file
from depthsight.frame import Array
from depthsight.geometry import judge
from depthsight.model import turn_judge
from depthsight.model.folder import open_model
from depthsight.model.openvino.engine import OpenVinoEngine
from depthsight.model.probe import added_units_file
from depthsight.model.weights import ModelWeights
from depthsight.training.floor import encoded, recipe, scores
from depthsight.training.floor.judge import train_judge
from depthsight.training.floor.probe import train_probe

_PACKAGE = Path(depthsight.__file__).parent


def train(
    dataset_path: Path, work: Path, out: Path, threads: int | None, settings: recipe.FloorRecipe
) -> None:
    """Write the weights where they lie in the package, under `out`, and print validation scores."""
    dataset, weights = open_dataset(dataset_path), ModelWeights(*open_model("fast"))
    weights.added_units = None
    engine = OpenVinoEngine(weights, threads, int8=True)
    engine.tokens = settings.tokens or engine.tokens
    textures = recipe.draw_textures(dataset, settings)
    splits = recipe.encode_views(dataset, textures, engine, settings, work / "fast")
    seen, held = ([view for path in paths for view in encoded.read(path)] for paths in splits)

    units, turn_weights = train_probe(seen, settings.probe_epochs, settings.seed)
    tensors = {name: value.half().numpy() for name, value in units.state_dict().items()}
    _save(tensors, out / added_units_file(weights.encoder_identity()).relative_to(_PACKAGE))
    _save(turn_weights, out / turn_judge.WEIGHTS.relative_to(_PACKAGE))
    print(scores.turn_table(held, units, turn_weights))
    cases, held_cases = recipe.judge_cases(seen, held, units, textures, settings)
    tensors = train_judge(cases, settings.judge_epochs, settings.seed)
    _save(tensors, out / judge.WEIGHTS.relative_to(_PACKAGE))
    print(scores.floor_table(held_cases, tensors))


def _save(tensors: dict[str, Array], path: Path) -> None:
    with whole_file(path) as partial:
        save_file({name: np.ascontiguousarray(value) for name, value in tensors.items()}, partial)
        partial.chmod(0o644)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--out", type=Path, default=_PACKAGE)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    train(options.dataset, options.work, options.out, options.threads, recipe.FloorRecipe())
