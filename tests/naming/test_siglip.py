import sys

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from skimage import data as photos

import depthsight as ds
from depthsight.model.backbone import SIGLIP, TOKENISER_FILE, WEIGHTS_FILE, Backbone
from depthsight.naming import siglip as module
from depthsight.naming.crops import Crop
from depthsight.naming.search import EVERYDAY
from depthsight.naming.siglip import Siglip
from depthsight.training.words.everyday import EVERYDAY_NAMES

# The first numbers of the unit embeddings that transformers 5.27.1 gives in float32.
ASTRONAUT = [-0.02323, -0.05414, -0.02679, 0.00518, 0.04604, -0.00872]
EXTINGUISHER = [0.00232, -0.05017, -0.0089, 0.00215, 0.30648, -0.00869]


def whole(rgb):
    return Crop(rgb, np.ones(rgb.shape[:2], bool))


def test_float32_gives_the_reference_embeddings_and_int8_is_close(monkeypatch, tmp_path):
    astronaut = whole(cv2.resize(photos.astronaut(), (224, 224), interpolation=cv2.INTER_AREA))
    crops, texts = [astronaut, whole(photos.coffee())], ["fire extinguisher", "Gabelstapler"]
    int8 = Siglip().embed_crops(crops), Siglip().embed_texts(texts)
    (tmp_path / "file").touch()
    monkeypatch.setenv("DEPTHSIGHT_CACHE", str(tmp_path / "file"))  # which cannot be written
    exact = Siglip(precision="float32")
    pictures = exact.embed_crops(crops)
    assert pictures[0, :6] == pytest.approx(ASTRONAUT, abs=2e-5)
    assert (pictures * int8[0]).sum(1).min() > 0.95
    monkeypatch.setattr(module, "_PROMPTS", ("{}",))
    rows = exact.embed_texts([*texts, *(f"A photo of a {text}." for text in texts)])
    assert rows[2, :6] == pytest.approx(EXTINGUISHER, abs=2e-5)
    assert (module.unit(rows[:2] + rows[2:]) * int8[1]).sum(1).min() > 0.99


def test_a_known_text_needs_neither_the_network_nor_the_tokeniser(monkeypatch):
    first = Siglip().embed_texts(["fire extinguisher"])
    monkeypatch.setattr(Backbone, "locate", None)
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    again = Siglip().embed_texts(["Fire_Extinguisher", " fire  extinguisher"])
    assert np.array_equal(again, first[[0, 0]])
    assert Siglip().embed_texts([]).shape == Siglip().embed_crops([]).shape == (0, 768)
    with pytest.raises(ds.MissingExtraError, match=r"\[names\]"):
        Siglip().embed_texts(["a text that is never embedded"])


def test_the_shipped_everyday_embeddings_are_those_of_their_names():
    shipped = load_file(EVERYDAY)["embeddings"]
    assert len(shipped) == len(set(EVERYDAY_NAMES)) == len(EVERYDAY_NAMES)
    fresh = Siglip().embed_texts([EVERYDAY_NAMES[0], EVERYDAY_NAMES[-1]])
    assert (fresh * shipped[[0, -1]]).sum(1).min() > 0.995


def test_the_mask_decides_which_of_two_things_is_described():
    cat, cup = (cv2.resize(photo, (112, 112)) for photo in (photos.chelsea(), photos.coffee()))
    rgb = np.vstack([np.hstack([cat, cup]), np.hstack([cup, cat])])
    on_cats = np.kron(np.eye(2), np.ones((112, 112))).astype(bool)
    views = Siglip().embed_crops([Crop(rgb, on_cats), Crop(rgb, ~on_cats)])
    assert (views @ Siglip().embed_texts(["cat", "cup"]).T).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(" _ ", "give some text"), (7, "give some text"), ("\udc80", "UTF-8"), ("red " * 70, "long")],
)
def test_bad_texts_are_refused(text, cause):
    with pytest.raises(ds.InputError, match=cause):
        Siglip().embed_texts([text])


def test_a_folder_stands_in_for_the_hub(tmp_path, monkeypatch):
    expected = Siglip().embed_texts(["cup"])
    own = tmp_path / "siglip2-base-patch16-224"
    own.mkdir()
    for file in (WEIGHTS_FILE, TOKENISER_FILE):
        (own / file).symlink_to(SIGLIP.locate(file=file))
    save_file({"cls_token": np.zeros(384, np.float32)}, tmp_path / WEIGHTS_FILE)
    monkeypatch.setattr("depthsight.model.backbone.hub_file", None)
    assert np.allclose(Siglip(backbone=tmp_path).embed_texts(["cup"]), expected, atol=1e-5)

    (own / WEIGHTS_FILE).unlink()  # which leaves the other backbone's file of that name
    with pytest.raises(ds.ModelError, match=f"is not google/siglip2.* into {own}"):
        Siglip(backbone=tmp_path).embed_texts(["cup"])
    (own / WEIGHTS_FILE).write_bytes(b"half a download")
    with pytest.raises(ds.ModelError, match=r"model\.safetensors: damaged"):
        Siglip(backbone=tmp_path).embed_crops([whole(photos.coffee())])
    (own / TOKENISER_FILE).unlink()
    with pytest.raises(ds.ModelError, match=r"holds no tokenizer\.model"):
        Siglip(backbone=tmp_path).embed_texts(["cup"])
    for content in (b"<html>", b""):
        (own / TOKENISER_FILE).write_bytes(content)
        with pytest.raises(ds.ModelError, match=r"tokenizer\.model: damaged"):
            Siglip(backbone=tmp_path).embed_texts(["cup"])
