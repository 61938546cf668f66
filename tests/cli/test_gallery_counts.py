import shutil
from dataclasses import replace
from pathlib import Path

import painted
import pytest
from rooms import FIRST_BOX, Box, render

from depthsight import Gallery

CARTON = Box((-0.35, 1.0), (0.12, 0.12, 0.25))
CRATE = Box((0, 1.5), (0.45, 0.3, 0.5))
NAME = 'oat "milk" [red]\n\x1b[2J'


@pytest.fixture
def shelf(model):
    """Two cartons and a crate, of which the cartons are enrolled."""
    room = render([CARTON, replace(CARTON, centre=(0.35, 1.0)), CRATE], 0.8, 30, size=(480, 360))
    pair = painted.write_pair(Path("frames"), 0, room)
    gallery = Gallery("shelf", threads=1)
    for index in (0, 1):
        gallery.enrol(NAME, room.frame, mask=room.ids == FIRST_BOX + index)
    camera = ",".join(map(str, vars(room.frame.camera).values()))
    return gallery, room, (*pair, "--camera", camera, "--gallery", "shelf", "--threads", 1)


def test_objects_are_counted_by_name_and_a_changed_gallery_counts_again(segment, shelf):
    gallery, room, arguments = shelf
    [record] = segment(*arguments, "--json").records
    assert (record["counts"], record["unknown_objects"]) == ({NAME: 2}, 1)
    assert [x["size"][2] < 0.3 for x in record["objects"] if x["name"] == NAME] == [True, True]

    again = segment(*arguments)
    assert again.computed == [] and r'2 x oat "milk" [red]\n\x1b[2J, 1 unknown' in again.stdout

    gallery.enrol("crate", room.frame, mask=room.ids == FIRST_BOX + 2)
    [record] = segment(*arguments, "--json").records
    assert (record["counts"], record["unknown_objects"]) == ({NAME: 2, "crate": 1}, 0)


def test_a_folder_that_is_no_gallery_is_refused_and_left_alone(segment, frames):
    shutil.copytree(frames, "photos")
    run = segment(frames, "--gallery", "photos")
    assert run.status == 2 and "no such gallery" in run.stderr
    assert len(list(Path("photos").iterdir())) == 3
