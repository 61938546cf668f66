"""Measurements from true masks, and from masks as rough as a learned finder's."""

import gc
import math
import pickle
import weakref
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from masks import roughened, scene_with_masks
from rooms import FIRST_BOX, Box, render, turn

import depthsight as ds
from depthsight.objects.within import lie_within

NAMES = ("void", "wall", "table", "prop", "Shelves", "cabinet")
TABLE_CLASS, PROP, SHELVES, CABINET = 2, 3, 4, 5
TABLE = Box((0, 1.7), (1.2, 0.7, 0.75), yaw=6)
BOXES = (
    TABLE,
    Box((-0.35, 1.7), (0.18, 0.08, 0.25), 0.75, 30),
    Box((0.0, 1.6), (0.12, 0.07, 0.05), 0.75, -20),
    Box((0.3, 1.8), (0.15, 0.1, 0.14), 0.75, 70),
)
ON_FLOOR = Box((-0.7, 2.6), (0.5, 0.3, 0.4), yaw=25), Box((0.6, 2.9), (0.4, 0.25, 0.8), yaw=-50)
SKIRTS = pytest.mark.parametrize("skirt", [None, -1, 2], ids=["true", "short", "skirted"])


@cache
def room_of(boxes=BOXES, **camera):
    return render(boxes, **{"pitch": 32, **camera})


def scene_of(room, skirt=None, labels=None, parts=None, floor=None, **changes):
    """`parts` gives each box the number of its object, counted from 1."""
    ids = np.maximum(room.ids - FIRST_BOX + 1, 0)
    ids = np.uint8(ids if parts is None else np.array([0, *parts])[ids])
    labels = labels or [PROP] * ids.max()
    ids = ids if skirt is None else roughened(ids, skirt=skirt)
    floor = floor or ds.Floor(True, room.camera_height, room.up)
    return scene_with_masks(replace(room.frame, **changes), ids, labels, NAMES, floor)


def check_boxes(objects, room, boxes, elevations=True):
    for thing, box in zip(objects, boxes, strict=True):
        centre = room.in_camera((*box.centre, box.elevation + box.size[2] / 2))
        assert np.linalg.norm(thing.position - centre) < 0.02
        assert thing.size == pytest.approx((*sorted(box.size[:2])[::-1], box.size[2]), abs=0.02)
        assert thing.elevation == (pytest.approx(box.elevation, abs=0.02) if elevations else None)
        assert thing.up == pytest.approx(room.up, abs=0.01)


def in_world(room, points):
    return points @ room.world_from_camera.T + [0, 0, room.camera_height]


@SKIRTS
def test_a_table_and_what_stands_on_it(skirt):
    room = room_of()
    objects = scene_of(room, skirt).objects
    check_boxes(objects, room, BOXES)
    assert [math.degrees(thing.yaw) for thing in objects] == pytest.approx([6, 30, -20, 70], abs=4)
    assert [thing.rests_on for thing in objects] == ["floor", 0, 0, 0]
    assert [thing.id for thing in objects] == [None] * 4


@settings(max_examples=8)
@given(
    st.floats(1.1, 1.7),
    st.floats(18, 30),
    st.floats(-10, 10),
    st.floats(0, 90),
    st.sampled_from([None, -1, 2]),
)
def test_boxes_on_the_floor_are_measured_from_any_pose(height, pitch, roll, yaw, skirt):
    boxes = [replace(box, yaw=box.yaw + yaw) for box in ON_FLOOR]
    room = render(boxes, camera_height=height, pitch=pitch, roll=roll)
    objects = scene_of(room, skirt).objects
    check_boxes(objects, room, boxes)
    assert all(thing.rests_on == "floor" and abs(thing.yaw) < 1.571 for thing in objects)


@SKIRTS
def test_noise_and_scattered_holes_do_not_swell_a_box(skirt):
    room, rng = room_of(), np.random.default_rng(0)
    depth = room.frame.depth
    holes = (rng.random((80, 128)) < 0.1).repeat(6, 0).repeat(5, 1)
    noisy = (depth + rng.normal(0, 0.002, depth.shape) * depth**2) * ~holes
    check_boxes(scene_of(room, skirt, depth=noisy).objects, room, BOXES)


@pytest.mark.parametrize("size", [(320, 240), (848, 600), (1283, 961)])
def test_any_frame_size(size):
    room = render(BOXES, pitch=32, size=size)
    check_boxes(scene_of(room, 1).objects, room, BOXES)


@pytest.mark.parametrize(
    ("box", "height"),
    [(Box((0.2, 3.2), (0.7, 3, 0.75)), 1.4), (Box((0, 2.5), (0.5, 0.6, 0.5), yaw=3), 0.85)],
)
def test_a_top_at_a_grazing_angle_is_measured_to_its_far_end(box, height):
    (thing,) = scene_of(render([box], height, pitch=18), 0).objects
    # There, one pixel spans several centimetres.
    assert thing.size == pytest.approx((box.size[1], box.size[0], box.size[2]), abs=0.06)


@SKIRTS
def test_a_table_reaches_the_floor_by_its_legs(skirt):
    top = Box((0, 1.9), (1.2, 0.7, 0.04), 0.71)
    legs = [Box((x, y), (0.05, 0.05, 0.71)) for x in (-0.55, 0.55) for y in (1.6, 2.2)]
    room = room_of((top, *legs, Box((0.1, 1.75), (0.2, 0.15, 0.25), yaw=20)))
    table, under = scene_of(room, skirt, parts=[1] * 5 + [2]).objects
    assert table.size == pytest.approx((1.2, 0.7, 0.75), abs=0.02)
    assert table.rests_on == under.rests_on == "floor"


@SKIRTS
def test_stacks_against_a_wall_are_stock_that_rests_on_stock(skirt):
    stepped = Box((0, 2.3), (0.6, 0.4, 0.4)), Box((0.1, 2.3), (0.2, 0.15, 0.2), 0.4, 15)
    flush = Box((-0.8, 2), (0.4, 0.3, 0.3), 0, -15), Box((-0.8, 2), (0.4, 0.3, 0.25), 0.3, -15)
    room = room_of((*stepped, *flush), pitch=28, walls=(3, 2.5))
    objects = scene_of(room, skirt, [PROP, PROP, CABINET, CABINET]).objects
    check_boxes(objects, room, [*stepped, *flush])
    assert [thing.rests_on for thing in objects] == ["floor", 0, "floor", 2]
    assert not any(thing.is_support for thing in objects[1:])


@SKIRTS
def test_packs_side_by_side_rest_on_their_shelves_without_a_floor(skirt):
    packs = [Box((x, 1.0), (0.1, 0.08, 0.16), z) for x in (-0.1, 0, 0.1) for z in (0.62, 1.02)]
    shelves = [Box((0, 1.0), (0.9, 0.3, 0.02), z) for z in (0.6, 1.0)]
    room = room_of((*packs, *shelves), camera_height=1.3, pitch=24, walls=(3, 1.15))
    objects = scene_of(room, skirt, [PROP] * 7 + [SHELVES], floor=ds.Floor()).objects
    check_boxes(objects[:6], room, packs, elevations=False)
    assert [thing.rests_on for thing in objects] == [6, 7] * 3 + [None] * 2
    assert [thing.is_support for thing in objects] == [False] * 6 + [True] * 2


@pytest.mark.parametrize(("pitch", "roll"), [(55, 0), (80, 0), (90, 0), (65, 120)])
def test_from_above_the_table_gives_up_and_the_heights(pitch, roll):
    ahead = 0.7 / math.tan(math.radians(pitch))
    boxes = (
        Box((-0.15, ahead), (0.15, 0.08, 0.06), yaw=30),
        Box((0, ahead), (0.08, 0.06, 0.15)),
        Box((0.15, ahead), (0.1, 0.07, 0.12), yaw=-10),
    )
    room = render(boxes, camera_height=0.7, pitch=pitch, roll=roll)
    objects = scene_of(room, 1, floor=ds.Floor()).objects
    check_boxes(objects, room, boxes, elevations=False)
    heights = [thing.height_above_support for thing in objects]
    assert heights == pytest.approx([0.06, 0.15, 0.12], abs=0.005)
    assert [thing.rests_on for thing in objects] == [None] * 3


@SKIRTS
def test_twenty_low_boxes_from_a_metre_above(skirt):
    places = [(0.14 * (i - 2), 0.11 * (j - 1.5)) for i in range(5) for j in range(4)]
    boxes = tuple(Box(place, (0.1, 0.07, 0.05)) for place in places)
    room = room_of(boxes, camera_height=1, pitch=90)
    check_boxes(scene_of(room, skirt, floor=ds.Floor()).objects, room, boxes, elevations=False)


def test_a_tray_is_not_stock_but_a_carton_under_a_cup_is():
    rims = [Box((-0.2 + d * 0.15, 0.6), (0.01, 0.3, 0.04)) for d in (-1, 1)]
    rims += [Box((-0.2, 0.6 + d * 0.15), (0.3, 0.01, 0.04)) for d in (-1, 1)]
    tray = *rims, Box((-0.2, 0.6), (0.3, 0.3, 0.005))
    cups = Box((-0.2, 0.6), (0.07, 0.07, 0.1), 0.005), Box((0.2, 0.6), (0.07, 0.07, 0.1), 0.03)
    room = render([*tray, Box((0.2, 0.6), (0.3, 0.3, 0.03)), *cups], camera_height=0.6, pitch=45)
    objects = scene_of(room, 1, parts=[1] * 5 + [2, 3, 4], floor=ds.Floor()).objects
    assert [thing.rests_on for thing in objects] == [None, None, 0, 1]
    assert [thing.is_support for thing in objects] == [True, False, False, False]


def test_a_poster_hangs_and_a_sheet_lies():
    poster, sheet = Box((0, 2.999), (0.8, 0.002, 0.6), 0.9), Box((0, 1.6), (0.3, 0.2, 0.001), 0.75)
    room = render([poster, TABLE, sheet], pitch=15, walls=(3, 3))
    poster, _, sheet = scene_of(room, 0).objects
    assert poster.size == pytest.approx((0.8, 0, 0.6), abs=0.02)
    assert (poster.rests_on, poster.height_above_support, sheet.rests_on) == (None, None, 1)
    assert sheet.size[2] < 0.005 and len(sheet.points) > 0.8 * sheet.mask.sum()


def test_a_wide_fringe_on_the_wall_does_not_drag_a_person_back():
    room = render([Box((0, 2.5), (0.5, 0.25, 1.7), yaw=20)], pitch=15, walls=(3, 3.6))
    (person,) = scene_of(room, 12).objects
    assert person.position[2] == pytest.approx(room.in_camera((0, 2.5, 0.85))[2], abs=0.1)
    assert in_world(room, person.points)[:, 1].max() < 2.9


def test_points_leave_out_the_skirt():
    room = room_of()
    for index, thing in enumerate(scene_of(room, 2).objects[1:], 1):
        box = BOXES[index]
        centre = *box.centre, box.elevation + box.size[2] / 2
        local = (in_world(room, thing.points) - centre) @ turn(box.yaw, 0, 1)
        assert (np.abs(local) < np.array(box.size) / 2 + 0.005).all()
        assert len(local) > 0.85 * np.sum(room.ids == FIRST_BOX + index)


@pytest.mark.parametrize("lean", [0, 20, 45])
def test_the_tight_box_leans_with_its_object(lean):
    box = Box((0, 1.0), (0.3, 0.08, 0.2), 0.7, yaw=35)
    room = room_of((box,))
    # The same picture, of a world in which the box leans.
    floor = ds.Floor(False, None, turn(lean, 0, 1) @ room.up)
    tight = scene_of(room, 1, floor=floor).objects[0].tight_box
    assert tight.size == pytest.approx([0.3, 0.2, 0.08], abs=0.012)
    assert tight.centre == pytest.approx(room.in_camera((0, 1, 0.8)), abs=0.01)
    true_axes = turn(35, 0, 1).T[[0, 2, 1]] @ room.world_from_camera
    assert np.abs(tight.axes @ true_axes.T) == pytest.approx(np.eye(3), abs=0.05)
    assert np.linalg.det(tight.axes) == pytest.approx(1)


@pytest.mark.parametrize(
    "changes", [{"camera": None}, {"depth": None}, {"depth": np.zeros((480, 640))}]
)
def test_nothing_is_measured_without_depth_or_a_camera(changes):
    labels = [TABLE_CLASS, PROP, PROP, PROP]
    objects = scene_of(room_of(), None, labels, floor=ds.Floor(), **changes).objects
    for thing in objects:
        assert thing.position is thing.size is thing.up is thing.yaw is thing.elevation is None
        assert thing.points is thing.tight_box is thing.rests_on is None
    assert [thing.is_support for thing in objects] == [True, False, False, False]


def test_a_small_object_pickles_and_lives_on_without_its_frame():
    room = room_of()
    scene = scene_of(room, depth=room.frame.depth.copy())
    thing, depth = scene.objects[1], weakref.ref(scene.frame.depth)
    assert not {"points", "tight_box"} & vars(thing).keys()
    del scene
    gc.collect()
    assert depth() is None
    stored = pickle.dumps(replace(thing, name="oats"))
    assert len(stored) < 50_000
    assert np.array_equal(pickle.loads(stored).points, thing.points)


def test_keeping_what_lies_within_a_box_renumbers():
    room = room_of()
    scene = scene_of(room)
    assert np.array_equal(scene.instances, scene.finder.ids)
    world_from_camera = np.eye(4)
    world_from_camera[:3] = np.c_[room.world_from_camera, [0, 0, room.camera_height]]
    flags = lie_within(scene.objects, (1, 3, 2), (-0.1, 0, 0.76), world_from_camera)
    assert flags.tolist() == [False, False, True, True]
    kept = pickle.loads(pickle.dumps(scene.keeping(flags)))
    assert np.array_equal(kept.instances, np.array([0, 0, 0, 1, 2])[scene.instances])
    assert [thing.rests_on for thing in kept.objects] == [None, None]

    table_last = scene_of(room, parts=[4, 1, 2, 3]).keeping([False, True, False, True])
    assert [thing.rests_on for thing in table_last.objects] == [1, "floor"]
    with pytest.raises(ds.InputError, match="1 flags for 4 objects"):
        scene.keeping([True])


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(
    st.sampled_from([1, 2, 9, 40, 200]),
    st.sampled_from([1, 3, 40, 900]),
    st.integers(0, 999),
    st.sampled_from([0, 0.5, 0.99, 1]),
)
def test_noise_of_any_shape_gives_well_formed_objects(height, width, seed, holes):
    rng, shape = np.random.default_rng(seed), (height, width)
    depth = (1 + rng.random(shape) * rng.choice([0, 0.01, 50])) * (rng.random(shape) >= holes)
    camera = ds.Camera(max(shape), max(shape), (width - 1) / 2, (height - 1) / 2)
    frame = ds.Frame(np.zeros((*shape, 3), np.uint8), depth, camera)
    block = rng.choice([1, 7, 60])
    ids = rng.integers(6, size=shape)[np.ix_(np.arange(height) // block, np.arange(width) // block)]
    ids = np.uint8(np.unique(ids, return_inverse=True)[1].reshape(shape) + 1)
    floor = ds.Floor(True, 1.0, np.array([0, -1.0, 0])) if seed % 2 else ds.Floor()
    objects = scene_with_masks(frame, ids, [PROP] * ids.max(), NAMES, floor).objects
    for thing in objects:
        if thing.size is not None:
            assert np.isfinite([*thing.position, *thing.size, *thing.up, thing.yaw]).all()
            assert min(thing.size) >= 0 and min(thing.tight_box.size) >= 0
            assert np.isfinite(thing.points).all()
        for _ in objects:  # following `rests_on` never leads round in a circle
            thing = objects[thing.rests_on] if isinstance(thing.rests_on, int) else thing
        assert not isinstance(thing.rests_on, int)


def test_nothing_rests_on_a_thing_far_in_front_whose_mask_spills_around_it():
    near, far = Box((0, 1.5), (0.4, 0.2, 0.5)), Box((0, 3), (0.3, 0.2, 0.3), 0.2)
    room = render([near, far, Box((0, 3), (1, 0.6, 0.2))], camera_height=1.2, pitch=25)
    is_far = np.uint8(room.ids == FIRST_BOX + 1)
    spill = cv2.dilate(is_far, np.ones((21, 21), np.uint8)) * (room.ids == FIRST_BOX + 2)
    ids = np.uint8((room.ids == FIRST_BOX) + spill + 2 * is_far)
    floor = ds.Floor(True, room.camera_height, room.up)
    front, back = scene_with_masks(room.frame, ids, [PROP, PROP], NAMES, floor).objects
    assert front.size[0] < 0.5
    assert back.rests_on is None
    assert back.height_above_support == pytest.approx(0.3, abs=0.03)
