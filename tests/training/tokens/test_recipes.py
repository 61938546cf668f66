from dataclasses import asdict, replace

import numpy as np
import pytest

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.model.card import Card
from depthsight.model.folder import SHIPPED, read_tensors
from depthsight.model.preprocessing import NetShape
from depthsight.training.tokens import trainer
from depthsight.training.tokens.recipes import FAST, RECIPES


@pytest.mark.parametrize("name", ["fast", "best"])
def test_shipped_models_come_from_the_recipes(name):
    card, recipe = Card.read(SHIPPED / name), RECIPES[name]
    assert card.recipe["schedule"] == asdict(recipe.schedule)
    assert (card.recipe["rank"], card.recipe["teacher"]) == (recipe.rank, recipe.teacher)
    assert card.preprocessing == recipe.shape
    assert card.backbone == recipe.backbone


def test_a_miniature_recipe_learns_from_a_teacher_and_runs_in_int8(unpacked, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_CALIBRATION_BATCHES", 3)
    small = {"shape": NetShape(48, (1, 2)), "token_counts": (48,), "batch": 2, "validation": 0.1}
    recipe = replace(FAST.lasting(20), teacher="fast", **small)
    dataset = open_dataset(unpacked / "nyuv2")
    history = trainer.train_tokens(dataset, "mini", recipe, tmp_path)

    assert history[-1]["loss"] < history[0]["loss"]
    assert read_tensors(tmp_path)["encoder.vit.blocks.0.mlp.fc1.up"].any()
    frame = dataset.read(dataset.train[0]).frame
    int8, float32 = (ds.load(tmp_path, precision=p).segment(frame) for p in (None, "float32"))
    assert np.mean(int8.labels == float32.labels) > 0.95
    assert not np.array_equal(int8.confidence, float32.confidence)
    with pytest.raises(ds.InputError, match="already holds a model"):
        trainer.train_tokens(dataset, "mini", recipe, tmp_path)
