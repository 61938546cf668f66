"""The finder here is the truth of a rendered room, with faults that a test chooses."""

from dataclasses import replace

import numpy as np
import pytest
from following import look, painted_model, posed, true_objects
from rooms import FIRST_BOX, Box

import depthsight as ds

SIZE = (240, 180)
CRATE = Box((-0.4, 2.0), (0.5, 0.4, 0.4), yaw=20)
TIN = Box((-0.4, 2.0), (0.16, 0.14, 0.2), elevation=0.4, yaw=50, colour=(40, 90, 200))
CASE = Box((0.5, 2.1), (0.4, 0.3, 0.6), yaw=-25, colour=(200, 180, 40))
THINGS = (CRATE, TIN, CASE)


class Following:
    """A tracker, and the finder of its model."""

    def __init__(self):
        model = painted_model()
        model.finder = self
        self.tracker = ds.Tracker(model)

    def see(self, boxes=THINGS, renumber=None, label=3, has_pose=True, **view):
        """The scene, and for each box the object that has most of its pixels."""
        room = look(boxes=boxes, size=SIZE, **view)
        self.ids, self.label = room.ids.copy(), label
        for old, new in (renumber or {}).items():
            self.ids[room.ids == FIRST_BOX + old] = 0 if new is None else FIRST_BOX + new
        scene = self.tracker.segment(posed(room) if has_pose else room.frame)
        numbers = (scene.instances[room.ids == FIRST_BOX + n] for n in range(len(boxes)))
        best = (np.bincount(own, minlength=1).argmax() for own in numbers)
        self.room = room
        return scene, [scene.objects[number - 1] if number else None for number in best]

    def find(self, scene):
        return true_objects(scene, self.ids * (self.ids >= FIRST_BOX), self.label)


def ids(things):
    return [thing and thing.id for thing in things]


@pytest.mark.parametrize("has_pose", [True, False])
def test_objects_are_right_on_carried_frames(has_pose):
    following, carried = Following(), 0
    _, first = following.see(has_pose=has_pose)
    for step in range(1, 8):
        scene, things = following.see(yaw=0.7 * step, height=1.2 + 0.01 * step, has_pose=has_pose)
        room, carried = following.room, carried + (not scene.is_fresh)
        assert ids(things) == ids(first) == [1, 2, 3]
        assert scene.objects[things[1].rests_on] is things[0] and things[0].rests_on == "floor"
        for number, (thing, box) in enumerate(zip(things, THINGS, strict=True), FIRST_BOX):
            true = room.ids == number
            assert np.sum(thing.mask & true) > 0.85 * np.sum(thing.mask | true)
            centre = room.in_camera([*box.centre, box.elevation + box.size[2] / 2])
            np.testing.assert_allclose(thing.position, centre, atol=0.03)
            np.testing.assert_allclose(thing.size, box.size, atol=0.04)
            assert thing.elevation == pytest.approx(box.elevation, abs=0.03)
            assert np.degrees(thing.yaw) == pytest.approx(box.yaw - 0.7 * step, abs=5)
            assert len(thing.points) > 0.8 * true.sum()
            np.testing.assert_allclose(thing.tight_box.centre, centre, atol=0.03)
    assert carried >= 4


def test_id_class_and_size_last_through_an_occlusion():
    following = Following()
    _, first = following.see()
    for x in np.arange(-1.0, 1.1, 0.15):
        board = Box((x, 1.2), (0.5, 0.03, 1.1), colour=(30, 150, 60))
        _, things = following.see((*THINGS, board))
        for thing, before in zip(things, first, strict=False):
            if thing is not None:
                assert thing.id == before.id
                np.testing.assert_allclose(thing.size, before.size, atol=0.03)
                np.testing.assert_allclose(thing.position, before.position, atol=0.03)
    assert ids(following.see()[1]) == ids(first)


@pytest.mark.parametrize("stride", [0.02, 0.45])
def test_a_moving_thing_keeps_its_id_and_does_not_lag(stride):
    following = Following()
    for step in range(5):
        box = replace(CASE, centre=(-0.9 + stride * step, 2.1))
        _, (thing,) = following.see([box])
        assert thing.id == 1
        centre = following.room.in_camera([*box.centre, 0.3])
        np.testing.assert_allclose(thing.position, centre, atol=0.035)


@pytest.mark.parametrize("fault", [{"renumber": {2: None}}, {"renumber": {1: 0}}, {"label": 2}])
def test_one_fault_of_the_finder_does_not_show(fault):
    following = Following()
    for step in range(5):
        scene, things = following.see(yaw=5 * step - 10, **(fault if step == 3 else {}))
        assert scene.is_fresh
        assert [(thing.id, thing.label) for thing in things] == [(1, 3), (2, 3), (3, 3)]
        assert scene.objects[things[1].rests_on] is things[0]
        np.testing.assert_allclose(things[0].size, CRATE.size, atol=0.04)


def test_another_thing_in_the_same_place_gets_another_id():
    following = Following()
    following.see()
    assert ids(following.see((CRATE, TIN, replace(CASE, colour=(40, 160, 170))))[1]) == [1, 2, 4]


def test_a_twin_does_not_get_the_id_of_what_the_finder_misses():
    following = Following()
    following.see([CASE])
    _, things = following.see([CASE, replace(CASE, centre=(0.0, 2.1))], renumber={0: None})
    assert ids(things) == [1, 2]


def test_ids_are_not_given_again_after_a_reset():
    following = Following()
    following.see()
    following.tracker.reset()
    assert ids(following.see()[1]) == [4, 5, 6]
