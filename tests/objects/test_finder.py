import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rooms import FIRST_BOX, Box, render
from scenes import scene_with

import depthsight as ds
from depthsight.evaluation.objects import OverlapScores
from depthsight.objects import finder

NAMES = ("void", "floor", "structure", "furniture", "prop")
FLOOR, STRUCTURE, FURNITURE, PROP = 1, 2, 3, 4
TABLE = Box((0, 1.7), (1.2, 0.7, 0.75), yaw=6, colour=(120, 80, 50))
ON_TABLE = (
    Box((-0.35, 1.7), (0.18, 0.08, 0.25), 0.75, 30, (200, 40, 40)),
    Box((0.0, 1.6), (0.12, 0.07, 0.05), 0.75, -20, (40, 160, 60)),
    Box((0.3, 1.8), (0.15, 0.1, 0.14), 0.75, 70, (40, 60, 200)),
)
ON_FLOOR = (
    Box((-0.7, 2.6), (0.5, 0.3, 0.4), yaw=25),
    Box((0.6, 2.9), (0.4, 0.25, 0.8), yaw=-50, colour=(40, 60, 200)),
)
BOXES = (TABLE, *ON_TABLE)
default_model = cache(ds.load)


@cache
def room_of(boxes=BOXES, **camera):
    return render(boxes, **{"pitch": 32, **camera})


def scene_of(room, labels=None, sure=0.9, names=NAMES, floor=None, **changes):
    if labels is None:
        labels = np.array([FLOOR, STRUCTURE, FURNITURE, *[PROP] * 20])[room.ids]
    labels = np.broadcast_to(labels, room.ids.shape).astype(np.uint8)
    floor = floor or ds.Floor(True, room.camera_height, room.up)
    frame = replace(room.frame, **changes)
    return scene_with(frame, labels, names, floor, sure, default_model())


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def matched(objects, room, count, overlap=0.85):
    assert len(objects) == count
    masks = [room.ids == FIRST_BOX + index for index in range(count)]
    found = [max(objects, key=lambda thing, mask=mask: iou(thing.mask, mask)) for mask in masks]
    assert min(iou(thing.mask, mask) for thing, mask in zip(found, masks, strict=True)) > overlap
    return found


def check_boxes(objects, room, boxes, elevations=True):
    for thing, box in zip(matched(objects, room, len(boxes)), boxes, strict=True):
        centre = room.in_camera((*box.centre, box.elevation + box.size[2] / 2))
        assert np.linalg.norm(thing.position - centre) < 0.02
        assert thing.size == pytest.approx((*sorted(box.size[:2])[::-1], box.size[2]), abs=0.02)
        assert thing.elevation == (pytest.approx(box.elevation, abs=0.02) if elevations else None)


def test_things_come_apart_from_their_table_with_class_yaw_and_tight_box():
    room = room_of()
    objects = scene_of(room).objects
    check_boxes(objects, room, BOXES)
    found = matched(objects, room, 4)
    assert [thing.label for thing in found] == [FURNITURE, PROP, PROP, PROP]
    assert np.sum([thing.mask for thing in objects], 0).max() == 1
    for thing, box in zip(found, BOXES, strict=True):
        y, x = np.nonzero(thing.mask)
        assert thing.box == (x.min(), y.min(), x.max() + 1, y.max() + 1)
        assert thing.confidence == pytest.approx(0.9, abs=0.1)
        assert math.degrees(thing.yaw) == pytest.approx(box.yaw, abs=4)


@pytest.mark.parametrize("label", [FLOOR, STRUCTURE, FURNITURE, PROP])
def test_shape_carries_the_separation_when_one_label_covers_everything(label):
    room = room_of()
    check_boxes(scene_of(room, label, sure=0.55).objects, room, BOXES)


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_change_within_a_plain_face_split_nothing(seed):
    room = room_of()
    blotches = np.random.default_rng(seed).integers(1, 5, (6, 8)).repeat(80, 0).repeat(80, 1)
    check_boxes(scene_of(room, blotches, sure=0.6).objects, room, BOXES)


def test_the_shipped_models_labels_do_as_well(fast):
    room = room_of()
    check_boxes(fast.segment(room.frame).objects, room, BOXES)


def test_twenty_low_boxes_from_a_metre_above_are_twenty(fast):
    places = [(0.14 * (i - 2), 0.11 * (j - 1.5)) for i in range(5) for j in range(4)]
    boxes = tuple(Box(place, (0.1, 0.07, 0.05)) for place in places)
    room = room_of(boxes, camera_height=1, pitch=90)
    matched(fast.segment(room.frame).objects, room, 20)


@pytest.mark.parametrize(("columns", "rows"), [(12, 8), (18, 12)])
def test_hundreds_of_small_boxes_are_found_one_by_one(fast, columns, rows):
    rng, pitch = np.random.default_rng(5), np.array([1.05 / columns, 0.75 / rows])
    boxes = [
        Box(place * pitch, (*(0.64 * pitch), 0.05), colour=tuple(rng.integers(30, 255, 3)))
        for place in np.argwhere(np.ones((columns, rows))) - ((columns - 1) / 2, (rows - 1) / 2)
    ]
    room = render(boxes, camera_height=1, pitch=90, size=(320, 240))
    scene, scores = fast.segment(room.frame), OverlapScores()
    scores.add(np.maximum(room.ids + 1 - FIRST_BOX, 0), scene.instances)
    assert len(scene.objects) == pytest.approx(len(boxes), rel=0.05) and scores.f > 75


def test_a_large_carton_from_above_is_an_object(fast):
    carton = Box((0, 0), (0.45, 0.35, 0.3), yaw=-20, colour=(180, 140, 90))
    room = render([carton], camera_height=0.95, pitch=88)
    matched(fast.segment(room.frame).objects, room, 1)


def test_a_table_behind_a_chair_is_one_thing(fast):
    wood, cloth = (140, 100, 60), (40, 50, 110)
    table = [Box((0, 2.4), (1.5, 0.7, 0.04), 0.7, colour=wood)]
    table += [Box((x, y), (0.05, 0.05, 0.7), colour=wood) for x in (-0.7, 0.7) for y in (2.1, 2.7)]
    chair = [Box((0, 1.75), (0.44, 0.44, 0.05), 0.43, colour=cloth)]
    chair += [Box((0, 1.55), (0.44, 0.04, 0.6), 0.48, colour=cloth)]
    chair += [
        Box((x, y), (0.04, 0.04, 0.43), colour=cloth) for x in (-0.2, 0.2) for y in (1.55, 1.95)
    ]
    room = render([*table, *chair], camera_height=1.3, pitch=20)
    top, ids = room.ids == FIRST_BOX, fast.segment(room.frame).instances
    left, right = (np.bincount(ids[:, side][top[:, side]]).argmax() for side in np.s_[:320, 320:])
    assert not top[:, 320].any()
    assert 0 != left == right != np.bincount(ids[room.ids == FIRST_BOX + 6]).argmax()


def test_glass_stays_an_object_and_a_room_past_the_range_does_not(fast):
    pack, far = Box((0, 1.2), (0.15, 0.1, 0.25), yaw=25), Box((1.9, 3), (0.9, 0.6, 0.8))
    room = render([pack, far], camera_height=0.8, pitch=22)
    assert len(fast.segment(room.frame).objects) == 2
    depth = np.where((room.ids == FIRST_BOX) | (room.frame.depth > 2.2), 0, room.frame.depth)
    matched(fast.segment(replace(room.frame, depth=depth)).objects, room, 1)


def test_a_tray_keeps_its_rim_and_a_cup_its_far_wall():
    def vessel(x, side, height, colour):
        walls = [
            Box((x + d * side / 2, 0.6), (0.008, side, height), colour=colour) for d in (-1, 1)
        ]
        walls += [
            Box((x, 0.6 + d * side / 2), (side, 0.008, height), colour=colour) for d in (-1, 1)
        ]
        return [*walls, Box((x, 0.6), (side, side, 0.003), colour=colour)]

    parts = *vessel(-0.15, 0.2, 0.025, (230, 230, 230)), *vessel(0.15, 0.08, 0.1, (40, 60, 200))
    room = render(parts, camera_height=0.6, pitch=45)
    tray, cup = scene_of(room, np.array([1, 2, *[PROP] * 10])[room.ids]).objects
    assert iou(tray.mask, np.isin(room.ids - FIRST_BOX, range(5))) > 0.85
    assert iou(cup.mask, room.ids >= FIRST_BOX + 5) > 0.85


@settings(max_examples=8)
@given(st.floats(1.1, 1.7), st.floats(18, 30), st.floats(-10, 10), st.floats(0, 90))
def test_boxes_on_the_floor_are_measured_from_any_pose(height, pitch, roll, yaw):
    boxes = [replace(box, yaw=box.yaw + yaw) for box in ON_FLOOR]
    room = render(boxes, camera_height=height, pitch=pitch, roll=roll)
    check_boxes(scene_of(room, np.array([1, 2, 4, 4])[room.ids]).objects, room, boxes)


def test_noise_and_scattered_holes_do_not_swell_or_split():
    room, rng = room_of(), np.random.default_rng(0)
    depth = room.frame.depth
    holes = (rng.random((80, 128)) < 0.1).repeat(6, 0).repeat(5, 1)
    noisy = (depth + rng.normal(0, 0.002, depth.shape) * depth**2) * ~holes
    check_boxes(scene_of(room, depth=noisy).objects, room, BOXES)


@pytest.mark.parametrize("size", [(320, 240), (848, 600), (1283, 961)])
def test_any_frame_size(size):
    room = room_of(size=size)
    check_boxes(scene_of(room).objects, room, BOXES)


def test_a_table_keeps_its_legs_but_not_what_is_under_it():
    top = Box((0, 1.9), (1.2, 0.7, 0.04), 0.71, colour=TABLE.colour)
    bin_ = Box((0.1, 1.75), (0.2, 0.15, 0.25), yaw=20)
    corners = [(x, y) for x in (-0.55, 0.55) for y in (1.6, 2.2)]
    legs = [Box(corner, (0.05, 0.05, 0.71), colour=TABLE.colour) for corner in corners]
    room = render([top, bin_, *legs], pitch=28)
    table, under = scene_of(room, PROP, sure=0.3).objects
    assert table.size == pytest.approx((1.2, 0.7, 0.75), abs=0.02)
    assert iou(under.mask, room.ids == FIRST_BOX + 1) > 0.9


def test_a_box_comes_apart_from_the_wall_that_it_touches_and_from_one_on_top():
    boxes = Box((0, 2.3), (0.6, 0.4, 0.4)), Box((0.1, 2.3), (0.2, 0.15, 0.2), 0.4, 15, (9, 90, 9))
    room = render(boxes, pitch=28, walls=(3, 2.5))
    check_boxes(scene_of(room, np.array([1, 2, 4, 4])[room.ids]).objects, room, boxes)


def test_like_packs_a_finger_apart_on_two_shelves():
    wood = 170, 140, 105
    packs = [Box((x, 1.0), (0.1, 0.08, 0.16), z) for x in (-0.12, 0, 0.12) for z in (0.62, 1.02)]
    shelves = [Box((0, 1.0), (0.9, 0.3, 0.02), z, colour=wood) for z in (0.6, 1.0)]
    room = render([*packs, *shelves], camera_height=1.3, pitch=24, walls=(3, 1.15))
    objects = scene_of(room, np.array([1, 2, *[PROP] * 6, 3, 3])[room.ids]).objects
    check_boxes([thing for thing in objects if thing.label == PROP], room, packs)


@pytest.mark.parametrize("pitch", [55, 80, 90])
def test_a_table_from_above_is_found_without_a_floor(pitch):
    ahead = 0.7 / math.tan(math.radians(pitch))
    boxes = (
        Box((-0.15, ahead), (0.15, 0.08, 0.06), yaw=30),
        Box((0.15, ahead), (0.1, 0.07, 0.12), yaw=-10, colour=(40, 60, 200)),
    )
    room = render(boxes, camera_height=0.7, pitch=pitch)
    objects = scene_of(room, np.array([3, 2, 4, 4])[room.ids], floor=ds.Floor()).objects
    check_boxes([thing for thing in objects if thing.label == PROP], room, boxes, elevations=False)


@pytest.mark.parametrize("missing", ["camera", "depth"])
def test_nothing_is_measured_without(missing):
    room = room_of()
    objects = scene_of(room, floor=ds.Floor(), **{missing: None}).objects
    for thing in matched(objects, room, 4, overlap=0.75 if missing == "depth" else 0.85):
        assert thing.position is thing.size is thing.yaw is thing.elevation is None


def test_own_classes_set_a_flat_thing_off_from_its_wall():
    poster = Box((0, 2.999), (0.8, 0.002, 0.6), 1.0)
    room = render([poster], pitch=5, walls=(3, 3))
    names = "void", "Ground", "Walls", "poster"
    (thing,) = scene_of(room, room.ids + 1, names=names).objects
    assert thing.label == 3
    assert thing.size == pytest.approx((0.8, 0, 0.6), abs=0.04)


@pytest.mark.parametrize("label", [STRUCTURE, FURNITURE])
def test_an_empty_room_has_no_objects(label):
    assert scene_of(room_of((), pitch=10, yaw=25), label, sure=0.55).objects == []


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99), st.sampled_from([0, 0.5, 1]))
def test_noise_of_any_shape_gives_well_formed_objects(height, width, seed, holes):
    rng = np.random.default_rng(seed)
    shape = height, width
    depth = (1 + rng.random(shape) * rng.choice([0, 0.01, 50])) * (rng.random(shape) >= holes)
    frame = ds.Frame(
        rng.integers(256, size=(*shape, 3), dtype=np.uint8), depth, ds.Camera(30, 30, 9, 9)
    )
    labels = rng.integers(rng.integers(1, 5), 5, shape, np.uint8)
    sure = rng.random(shape, np.float32)
    for thing in scene_with(frame, labels, NAMES, ds.Floor(), sure).objects:
        assert thing.mask.any()
        assert 0 <= thing.confidence <= 1
        assert thing.size is None or (np.isfinite(thing.position).all() and min(thing.size) >= 0)


def test_frames_that_run_together_share_one_network(monkeypatch):
    loaded, compile_graph = [], finder.compile_graph
    monkeypatch.setattr(
        finder, "compile_graph", lambda *a, **k: loaded.append(a) or compile_graph(*a, **k)
    )
    finder._network.cache_clear()
    scenes = [default_model().segment(render(ON_FLOOR).frame)] * 4
    with ThreadPoolExecutor(4) as pool:
        counts = {len(found) for found in pool.map(scenes[0].finder.find, scenes)}
    assert len(counts) == len(loaded) == 1
