import subprocess
import sys

import numpy as np
import pytest
from skimage import data as photos

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.datasets.regions import named_regions
from depthsight.geometry.turns import turn_frame
from depthsight.naming.crops import crop_of
from depthsight.naming.name_files import MAX_NAMES, read_names
from depthsight.naming.search import rank

CAT, COFFEE, ROCKET = (
    ds.Frame(rgb) for rgb in (photos.chelsea(), photos.coffee(), photos.rocket())
)
NAMES = ["Coffee_Cup", "cat", "fire extinguisher"]


@pytest.fixture(scope="module")
def words():
    return ds.Vocabulary(NAMES)


def test_a_picture_gets_the_name_as_it_was_spelt_or_none(words):
    cup = words.recognise(COFFEE, box=(160, 10, 420, 310))
    assert (cup.name, cup.nearest, cup.box) == ("Coffee_Cup", "Coffee_Cup", (160, 10, 420, 310))
    assert words.recognise(CAT).name == "cat"
    rocket = words.recognise(ROCKET)
    assert rocket.name is None
    assert rocket.nearest in NAMES
    assert rocket.distance > words.max_distance > cup.distance > 0


def test_one_name_alone_is_judged_as_in_a_long_list(words):
    alone = ds.Vocabulary(["cat"])
    assert alone.recognise(COFFEE).name is None
    assert alone.recognise(CAT) == words.recognise(CAT)
    assert ds.Vocabulary(["cat"], max_distance=float("inf")).recognise(COFFEE).name == "cat"


def test_a_phrase_ranks_things_and_may_fit_none(words):
    crops = [
        crop_of(frame.rgb, (0, 0, *frame.size), np.ones(frame.size[::-1], bool))
        for frame in (CAT, COFFEE)
    ]
    cat, coffee = words.siglip.embed_crops(crops)
    things = [np.empty((0, 768)), np.stack([cat, cat]), coffee[None]]
    found = rank("something to drink from", things, words.siglip)
    assert [(place.index, place.fits) for place in found] == [(2, True), (1, False), (0, False)]
    assert 1 > found[0].score > found[1].score > found[2].score == 0
    assert not any(place.fits for place in rank("fire extinguisher", things, words.siglip))
    assert words.name_of(things[0]).nearest is None
    with pytest.raises(ds.InputError, match="768"):
        words.name_of(cat)


def test_real_regions_get_their_fine_names(data, unpacked):
    names = ["bottle", "garbage bin", "monitor", "plant", "printer", "microwave", "cup", "book"]
    words, dataset = ds.Vocabulary(names), open_dataset(unpacked / "nyuv2", 40)
    regions = named_regions(data / "nyuv2" / "regions.zip", dataset.train)
    right = []
    for region in [region for region in regions if region.name in names][:12]:
        rgb = dataset.read(region.frame_name).frame.rgb
        views = words.siglip.embed_crops([crop_of(rgb, region.box, region.box_mask)])
        right.append(words.name_of(views).nearest == region.name)
    assert sum(right) >= 9


def test_a_scenes_objects_are_named_whichever_way_the_camera_is_turned(fast, data):
    frame = next(iter(ds.read_frames(data / "sequences" / "kitchen")))
    words = ds.Vocabulary(["chair", "fire extinguisher"])
    for turns in (0, 2):
        scene = fast.segment(turn_frame(frame, turns))
        chairs = [t for t in scene.objects if scene.class_names[t.label] == "chair"]
        chair = max(chairs, key=lambda t: t.box_mask.shape[0])  # the others show only their backs
        other = next(t for t in scene.objects if scene.class_names[t.label] == "otherprop")
        named = words.name_objects(scene.with_objects([chair, other]))
        assert [(t.box, t.name) for t in named] == [(chair.box, "chair"), (other.box, None)]
    assert words.name_objects(scene.with_objects([])) == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("names.txt", "mug\nfire extinguisher\n"),
        ("names.txt", "\ufeff# ours\r\n mug \r\n\r\nfire extinguisher"),
        ("names.txt", "mug, fire extinguisher"),
        ("names.txt", "__background__\nmug\nfire extinguisher\n"),
        ("names.csv", "id;name\n1;mug\n2;fire extinguisher\n;\n"),
        ("names.json", '["mug", "fire extinguisher"]'),
        ("data.yaml", "names:\n  0: mug\n  1: fire extinguisher\n"),
    ],
)
def test_names_files_as_they_are_saved(tmp_path, file, text):
    (tmp_path / file).write_bytes(text.encode())
    assert read_names(tmp_path / file) == ["mug", "fire extinguisher"]


@pytest.mark.parametrize(
    ("text", "cause"), [("id,name\n1,\n2,\n", "only numbers"), ("\n", "0 names")]
)
def test_a_file_without_names_is_refused(tmp_path, text, cause):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(ds.InputError, match=f"names.csv: .*{cause}"):
        read_names(tmp_path / "names.csv")


def test_a_name_counts_once():
    assert ds.Vocabulary(name for name in ["Cat", "cat ", "cup"]).names() == ["Cat", "cup"]


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ([], {}, "Got 0 names"),
        ("mug", {}, "a list of names"),
        (["mug", None], {}, "give some text"),
        (map(str, range(MAX_NAMES + 1)), {}, f"from 1 to {MAX_NAMES}"),
        (["mug"], {"max_distance": 0}, "over 0"),
    ],
)
def test_bad_vocabularies_are_refused(names, options, cause):
    with pytest.raises(ds.InputError, match=cause):
        ds.Vocabulary(names, **options)


def test_naming_needs_no_pytorch(words):
    code = (
        "import sys; sys.modules['torch'] = None; import depthsight as ds;"
        "from skimage import data;"
        "print(ds.Vocabulary(['cat']).recognise(ds.Frame(data.chelsea())).name)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout == "cat\n", done.stderr
