from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from following import look, motion, painted_model, posed
from rooms import Box

import depthsight as ds
from depthsight.model.model import MountWarning


@cache
def looking_up():
    """From the floor up to the wall, while the camera rises by 24 cm."""
    return [look(22 - 3 * step, 1.2 + 0.02 * step) for step in range(13)]


def floors(frames, alter=None, **mount):
    tracker = ds.Tracker(painted_model(alter))
    return [tracker.segment(frame, **mount).floor for frame in frames]


def assert_true(floor, room, metres=0.02):
    assert floor.camera_height == pytest.approx(room.camera_height, abs=metres)
    assert floor.up @ room.up > np.cos(np.radians(1.5))


@pytest.mark.parametrize("turn", [(0, 0, 0), (90, 0, 0), (180, 0, 0), (40, -70, 20)])
def test_poses_carry_the_floor_whichever_axis_is_up(turn):
    rooms = looking_up()
    found = floors(posed(room, motion(turn, (5, -3, 2))) for room in rooms)
    assert (found[0].source, found[-1].source, found[-1].seen) == ("seen", "carried", False)
    for floor, room in zip(found, rooms, strict=True):
        assert_true(floor, room)


def test_heights_come_from_the_carried_floor():
    tracker = ds.Tracker(painted_model())
    for room in looking_up():
        scene = tracker.segment(posed(room))
    assert scene.floor.source == "carried"
    assert np.abs(scene.height - room.height).max() < 0.03


@pytest.mark.parametrize("lost", [range(13), range(9, 12), range(7), range(1, 13, 2)])
def test_alignment_stands_in_for_lost_poses(lost):
    rooms = looking_up()
    found = floors(x.frame if n in lost else posed(x) for n, x in enumerate(rooms))
    assert found[-1].source == "carried"
    for floor, room in zip(found, rooms, strict=True):
        assert_true(floor, room, 0.05)


@pytest.mark.parametrize("jump", [motion(shift=(0, 0, 0.3)), motion((20, 0, 90), (8, 1, -2))])
@pytest.mark.parametrize("frames", [range(11, 13), range(11, 12)])
def test_a_jump_of_the_poses_does_not_move_the_floor(jump, frames):
    rooms = looking_up()
    found = floors(posed(x, jump if n in frames else None) for n, x in enumerate(rooms))
    for floor, room in zip(found, rooms, strict=True):
        assert_true(floor, room, 0.05)


def test_poses_that_creep_while_the_picture_stands_do_not_move_the_floor():
    rooms = looking_up()
    lift = [posed(rooms[-1], motion(shift=(0, 0, 0.02 * step))) for step in range(30)]
    for floor in floors([*map(posed, rooms), *lift])[13:]:
        assert_true(floor, rooms[-1], 0.07)


def elsewhere():
    return look(-25, 0.6, [Box((0, 1.2), (0.6, 0.4, 2.5), yaw=40)], yaw=10)


def test_no_floor_is_carried_across_a_cut():
    assert floors([looking_up()[0].frame, elsewhere().frame])[1].source is None


@pytest.mark.parametrize("other", [{"timestamp": 1.0}, {"timestamp": 9.0, "world": "map"}])
def test_no_floor_is_carried_into_another_recording(other):
    first = replace(posed(looking_up()[0]), timestamp=8.0, world="odom")
    second = replace(posed(elsewhere(), motion(shift=(0, 0, 1))), **{"world": "odom", **other})
    assert floors([first, second])[1].source is None


def test_a_clock_that_jumps_back_within_one_view_loses_nothing():
    rooms = looking_up()
    found = floors(replace(posed(x), timestamp=n % 11 / 30) for n, x in enumerate(rooms))
    assert_true(found[-1], rooms[-1])


def test_a_floor_is_given_up_when_alignment_may_have_drifted():
    bare = [look(22 - 3 * step, 1.2, ()).frame for step in range(11)]
    bare += [look(-8, 1.2 + 0.03 * step, (), yaw=step % 2 * 5).frame for step in range(25)]
    assert floors(bare)[-1].source is None


@pytest.mark.parametrize("wrong", [{1}, {2}, {4}, {4, 5}])
def test_a_table_that_was_taken_for_the_floor_does_not_last(wrong):
    def table(count, prediction):
        if count not in wrong:
            return prediction
        floor = replace(prediction.floor, camera_height=prediction.floor.camera_height - 0.7)
        return replace(prediction, floor=floor)

    rooms = looking_up()
    for floor, room in list(zip(floors(map(posed, rooms), table), rooms, strict=True))[1:]:
        assert_true(floor, room)


def test_a_well_seen_floor_wins_after_a_lift():
    below = [posed(look(25, 1.2, yaw=4 * step)) for step in range(8)]
    upstairs = motion(shift=(9, 0, 1.5))
    above = [look(25, 1.2, (), yaw=180), look(-20, 1.2, (), yaw=180)]
    found = floors([*below, *(posed(room, upstairs) for room in above)])
    assert [floor.source for floor in found[-2:]] == ["seen", "carried"]
    assert_true(found[-1], above[-1])


def test_a_stated_mount_comes_before_a_carried_floor():
    rooms = [look(22 - 3 * step) for step in range(13)]
    found = floors(map(posed, rooms), camera_height=1.2)
    assert [found[0].source, found[-1].source] == ["seen", "carried"]
    room = rooms[-1]
    found = floors([posed(room)] * 3, camera_height=1.25, up=room.up)
    assert {(floor.source, floor.camera_height) for floor in found} == {("mount", 1.25)}


def test_a_mount_that_does_not_fit_is_kept_and_warned_of():
    room = looking_up()[0]
    with pytest.warns(MountWarning):
        found = floors([room.frame] * 3, camera_height=0.5, up=room.up)
    for floor in found:
        assert (floor.source, floor.camera_height) == ("mount", 0.5)
        assert_true(floor.contradiction, room)
