"""The floor in real frames: the `faults` that are about it, and a sample of the recordings."""

import json
from collections import Counter

import numpy as np
import pytest
from sequences import ROOMS, turned, verdict, with_true_heights

import depthsight as ds

FAULTS = (
    *("low_robot_1", "low_robot_2", "low_robot_3", "floor_sliver", "sofa_seat", "step_down"),
    *("ceiling_as_floor", "sideways_pair", "upside_down"),
)


@pytest.mark.parametrize("name", FAULTS)
def test_hard_floors(data, fast, name):
    case = next(
        x for x in json.loads((data / "faults/cases.json").read_text()) if x["name"] == name
    )
    folder, stated = data / "faults" / name, case["args"][case["args"].index("--camera") + 1]
    camera = tuple(map(float, stated.split(","))) if "," in stated else folder / stated
    if case["args"][0] == ".":
        frame = next(ds.read_frames(folder, camera=camera))
    else:
        frame = ds.read_frame(*(folder / x for x in case["args"][:2]), camera, depth_unit="mm")
    floor = fast.segment(frame).floor
    if floor.seen or not case.get("may_be_unseen"):
        assert floor.camera_height == pytest.approx(case["camera_height_m"], abs=0.08)


def test_recordings_and_turned_copies_get_no_wrong_floor(data, fast):
    counts = Counter()
    for name in ROOMS:
        for frame, height, up in with_true_heights(data / "sequences", name, 12):
            turns = sum(counts.values()) % 4
            counts[verdict(fast.segment(turned(frame, turns)).floor, height, up, turns)] += 1
    assert counts["wrong"] == 0
    assert counts["right"] > 1.5 * counts["unseen"]


@pytest.mark.parametrize("degrees", [-1, 1])
def test_a_robots_mount_that_is_a_degree_off_gives_way_to_the_floor(sensors, fast, degrees):
    frame = next(ds.read_frames(sensors / "rtabmap"))
    true = fast.segment(frame).floor
    stated = true.up + np.radians(degrees) * np.array([0, 0, 1])
    floor = fast.segment(frame, camera_height=0.43, up=stated).floor
    assert floor.source == "seen"
    assert floor.up == pytest.approx(true.up, abs=np.radians(0.2))
    assert floor.camera_height == pytest.approx(true.camera_height, abs=0.01)
