from dataclasses import replace

import numpy as np
import painted
import pytest
from rooms import Box, render

import depthsight as ds
from depthsight.geometry.grid import FREE, OCCUPIED, UNKNOWN
from depthsight.geometry.region import Region, as_regions
from depthsight.geometry.registration import rigid
from depthsight.model.model import Model

FRAME = ds.Frame(np.zeros((2, 2, 3), np.uint8), frame_id="eye")


def test_every_spelling_is_one_box():
    box = Region((0, 1, 2, 3, 4, 5))
    assert as_regions(["0,1,2, 3 4 5", np.arange(6), [[0, 1, 2], [3, 4, 5]], box]) == (box,) * 4
    assert as_regions((0, 1, 2, 3, 4, 5)) == as_regions(box) == (box,)
    assert Region.parse(" /robot:1/base :0,1,2,3,4,5").frame == "robot:1/base"


@pytest.mark.parametrize("text", ["", "1,2,3", "0,0,0,1,1,one", "0,0,0,1,0,1", "0,0,0,1,1,nan"])
def test_what_is_no_box_is_refused(text):
    with pytest.raises(ds.InputError, match=r"--ignore is .*x0,y0,z0"):
        Region.parse(text, "--ignore")


def test_a_box_lies_in_its_own_frame():
    far = rigid(np.eye(3), np.array([4e6, 0, 0]))
    frame = replace(FRAME, pose=far, world="map", links={"base": rigid(np.eye(3), [1, 0, 0])})
    points = np.array([[0.05, 0, 0], [-0.95, 0, 0], [0.11, 0, 0], [np.nan, 0, 0]], np.float32)
    for text, inside in {"0.1": 0, "eye:0.1": 0, "base:0.1": 1, "map:4000000.1": 0}.items():
        low = float(text.rpartition(":")[2]) - 0.1
        region = Region.parse(f"{text},-inf,-1,{low},inf,1")
        assert np.flatnonzero(region.holds(points, frame)).tolist() == [inside]
    with pytest.raises(ds.InputError, match="nothing links the camera to odom"):
        Region.parse("odom:0,0,0,1,1,1").holds(points, frame)


def test_the_grid_leaves_out_the_robots_body_and_does_not_free_what_it_hides():
    arm, crate = Box((-0.4, 1.5), (0.3, 0.3, 0.4)), Box((0.5, 2.0), (0.4, 0.4, 0.4))
    room = render([arm, crate], camera_height=1.2, pitch=30, size=(320, 240))
    frame = replace(room.frame, links={"base": rigid(room.world_from_camera, [0, 0, 1.2])})
    scene = Model(painted.CARD, painted.Painted(), painted.CARD.class_set(None)).segment(frame)
    plain = ds.occupancy_grid(scene)
    grid = ds.occupancy_grid(scene, ignore=[Region((-0.6, 1.3, 0, -0.2, 1.7, 0.5), "base")])
    assert (plain.at(1.5, 0.4), grid.at(1.5, 0.4)) == (OCCUPIED, UNKNOWN)
    assert (grid.at(2.0, -0.5), grid.at(1.5, 0)) == (OCCUPIED, FREE)
    ahead, left = grid.centres()
    assert OCCUPIED not in grid.cells[(ahead < 4) & (left > 0) & (left < 2)]
    assert not ((grid.cells == FREE) & (plain.cells != FREE)).any()
