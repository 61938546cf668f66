import sys
from itertools import islice

import numpy as np
import pytest
from map_scores import agreement
from sequences import true_floor

import depthsight as ds
from depthsight.cli.main import main
from depthsight.geometry.grid import FREE, OCCUPIED


@pytest.fixture(scope="module")
def kitchens(data, fast):
    """Maps of every second frame, and of the odd and the even ones among those."""
    rooms = ds.Map(), ds.Map(), ds.Map()
    frames = islice(ds.read_frames(data / "sequences" / "kitchen"), 0, None, 2)
    for number, scene in enumerate(fast.segment_many(frames)):
        rooms[0].add(scene)
        rooms[1 + number % 2].add(scene)
    return rooms


def of_class(room, name, things=None):
    return [thing for thing in things or room.objects if room.class_names[thing.label] == name]


def test_the_kitchen_has_one_table_with_five_chairs_around_it(kitchens, data):
    room, (up, _) = kitchens[0], true_floor(data / "sequences" / "kitchen")
    (table,) = of_class(room, "table")
    assert table.size == pytest.approx((2.1, 0.9, 0.74), abs=0.12) and table.elevation == 0
    assert np.dot(table.up, up) > np.cos(np.radians(2))
    chairs = [t for t in of_class(room, "chair") if table.box.contains(t.box.centre[None], 0.4)[0]]
    assert len(chairs) == 5 and max(thing.size[0] for thing in chairs) < 0.75
    cells = room.grid().cells
    assert room.grid().at(*(room.grid_from_world[:2, :3] @ table.position)) == OCCUPIED
    assert (cells == FREE).sum() * 0.05**2 > 1


def test_maps_of_the_odd_and_the_even_frames_agree(kitchens):
    labels, things, cells = agreement(*kitchens[1:])
    assert labels > 0.8 and things > 0.75 and cells > 0.95


def test_words_find_things_and_each_view_is_embedded_once(kitchens, tmp_path, monkeypatch, capsys):
    room = kitchens[1]
    found = room.find("something to sit on")
    assert len(found) == len(room.objects) and of_class(room, "chair", found[:2]) == found[:2]
    assert found[0].fits and found[0].score >= found[1].score > found[-1].score
    room.save(tmp_path)

    words = ds.Vocabulary(["dining table", "giraffe"])
    monkeypatch.setattr(type(words.siglip), "embed_crops", None)
    opened = ds.Map.open(tmp_path)
    names = [thing.name for thing in opened.name_objects(words)]
    assert of_class(opened, "table")[0].name == "dining table" and "giraffe" not in names
    opened.save(tmp_path)
    assert [thing.name for thing in ds.Map.open(tmp_path).objects] == names
    for text, start in (("something to sit on", f"#{found[0].id} "), ("a giraffe", "Nothing fits")):
        monkeypatch.setattr(sys, "argv", ["", "find", str(tmp_path), text])
        with pytest.raises(SystemExit):
            main()
        assert capsys.readouterr().out.startswith(start)
