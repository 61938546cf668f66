"""The floor in real frames: a sample of the posed recordings, and a robot's mount."""

from collections import Counter

import numpy as np
import pytest
from rooms import Box, render
from sequences import ROOMS, turned, verdict, with_true_heights

import depthsight as ds


def test_recordings_and_turned_copies_get_no_wrong_floor(data, fast):
    counts = Counter()
    for name in ROOMS:
        for frame, height, up in with_true_heights(data / "sequences", name, 12):
            turns = sum(counts.values()) % 4
            counts[verdict(fast.segment(turned(frame, turns)).floor, height, up, turns)] += 1
    assert counts["wrong"] == 0
    assert counts["right"] > 0.45 * counts.total()


@pytest.mark.parametrize("degrees", [-1, 1])
def test_a_robots_mount_that_is_a_degree_off_gives_way_to_the_floor(sensors, fast, degrees):
    frame = next(ds.read_frames(sensors / "rtabmap"))
    true = fast.segment(frame).floor
    stated = true.up + np.radians(degrees) * np.array([0, 0, 1])
    floor = fast.segment(frame, camera_height=0.43, up=stated).floor
    assert floor.source == "seen"
    assert floor.up == pytest.approx(true.up, abs=np.radians(0.2))
    assert floor.camera_height == pytest.approx(true.camera_height, abs=0.01)


@pytest.mark.parametrize("pitch", [32, 45, 60])
def test_a_simulators_bare_floor_is_found_though_colour_does_not_know_it(fast, pitch):
    table = Box((0, 1.7), (1.2, 0.7, 0.75), yaw=6, colour=(120, 80, 50))
    room = render([table, Box((0, 1.7), (0.2, 0.1, 0.25), elevation=0.75)], 1.4, pitch)
    assert fast.segment(room.frame).floor.camera_height == pytest.approx(1.4, abs=0.02)
