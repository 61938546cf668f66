"""The finder here is the truth of the rendered shelf; benchmarks/tracking.py uses the real one."""

from dataclasses import replace

import numpy as np
import pytest
from following import painted_model, true_objects

import depthsight as ds

shop = pytest.importorskip("shop", reason="the ray caster needs Numba")
SHOP = shop.Shop(0)
STORIES = SHOP.stories()


class TrueFinder:
    """`number_of` gives each solid of a take the number of its object, or 0 for none."""

    def __init__(self, number_of):
        self.number_of = number_of

    def find(self, scene):
        ids = SHOP.solids_shown(self.take)
        ids = np.array([0, *(self.number_of(*x) for x in enumerate(self.take.solids))])[ids]
        return true_objects(scene, ids)


def changes_in(takes, number_of=lambda index, _: index + 1, period=1 / 30):
    model = painted_model()
    model.finder = TrueFinder(number_of)
    tracker, changes = ds.Tracker(model), []
    of_frames = [take for take in takes for _ in range(take.frames)]
    for model.finder.take, frame in zip(of_frames, SHOP.frames(takes, period), strict=True):
        changes += tracker.segment(frame).changes
    return changes


@pytest.mark.parametrize("name", STORIES)
def test_it_tells_what_was_put_and_taken(name):
    takes, expected = STORIES[name]
    assert SHOP.tells(changes_in(takes), expected)


def test_a_thing_that_is_put_back_or_moved_keeps_its_id():
    moved_in_plain_view = [STORIES["moved"][0][index] for index in (0, -1)]
    for takes in STORIES["put back"][0], moved_in_plain_view:
        taken, put = changes_in(takes)
        assert taken.thing.id == put.thing.id


@pytest.mark.parametrize("name", ["taken from a row", "taken from the front", "put back"])
def test_it_tells_one_of_several_that_the_finder_joins(name):
    takes, expected = STORIES[name]
    assert SHOP.tells(changes_in(takes, lambda _, solid: solid.look.texture + 1), expected)


def test_it_tells_a_thing_that_the_finder_misses():
    takes, ((_, new),) = STORIES["put"]
    (change,) = changes_in(takes, lambda index, solid: 0 if solid is new else index + 1)
    assert SHOP.tells([change], [("put", new)]) and change.thing.id is None


def test_a_thing_that_is_pushed_a_little_is_no_change():
    first = STORIES["put"][0][0]
    *others, tin = first.solids
    pushed = shop.Take((*others, tin.moved(np.eye(3), (-0.025, 0.01, 0))))
    assert not changes_in([first, pushed])


def test_pictures_that_are_seconds_apart_settle_sooner():
    takes, expected = STORIES["both taken in turn"]
    takes = [replace(take, frames=3) for take in takes]
    assert SHOP.tells(changes_in(takes, period=2.0), expected)


@pytest.mark.parametrize(("upper_colour", "count"), [((0.9, 0.8, 0.1), 1), ((0.1, 0.2, 0.8), 2)])
def test_bands_that_come_and_go_together_are_one_thing_unless_they_are_alike(upper_colour, count):
    first = STORIES["put"][0][0]
    lower = replace(
        SHOP.product(0, -0.05, -0.13, (0.08, 0.08, 0.07)), look=shop.Look(0, (0.1, 0.2, 0.8))
    )
    upper = replace(lower.moved(np.eye(3), (0, 0, 0.07)), look=shop.Look(0, upper_colour))
    changes = changes_in([first, shop.Take((*first.solids, lower, upper)), shop.Take(first.solids)])
    assert [change.kind for change in changes] == ["put"] * count + ["taken"] * count
    assert [x.thing.size[2] for x in changes] == pytest.approx([0.14 / count] * 2 * count, abs=0.02)
