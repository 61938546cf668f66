from dataclasses import replace

import numpy as np
import pytest
from map_scores import f1, grid_shares, mean_iou, thing_counts
from walks import NAMES, box, circling, exact_scene, looking, mapped, shell, true_points

import depthsight as ds
from depthsight.geometry.grid import FREE, OCCUPIED, UNKNOWN
from depthsight.training.rendering.solids import turn

CRATE = box((-0.4, -0.25, 0), (0.4, 0.25, 0.6))
CHAIR = box((1.0, 0.8, 0), (1.4, 1.2, 0.8), "chair")
ROOM = [*shell(), CRATE, CHAIR]


@pytest.fixture(scope="module")
def room():
    return mapped(ROOM)


def test_each_thing_is_listed_once_with_its_class_and_box(room):
    crate, chair = room.objects
    assert [(t.id, room.class_names[t.label]) for t in room.objects] == [(1, "box"), (2, "chair")]
    assert crate.position == pytest.approx((0, 0, 0.3), abs=0.02)
    assert crate.size == pytest.approx((0.8, 0.5, 0.6), abs=0.03)
    assert (crate.yaw, crate.elevation) == pytest.approx((0, 0), abs=0.03)
    assert crate.up == (0, 0, 1) and crate.sightings == room.frames == 16
    assert chair.position == pytest.approx((1.2, 1, 0.4), abs=0.03)
    assert 3 < chair.sightings < 16


def test_points_get_the_class_and_the_id_of_a_surface_within_a_voxel(room):
    points = [(0, 0, 0.6), (0, 0, 0.635), (0, 0, 0.7), (-1, 0, 0), (-1, 0, -0.1), (np.nan, 0, 1e30)]
    labels = [NAMES[label] for label in room.labels_at(points)]
    assert labels == ["box", "box", "void", "floor", "void", "void"]
    assert room.object_ids_at(points).tolist() == [1, 1, 0, 0, 0, 0]
    assert room.labels_at(np.zeros((0, 3))).shape == (0,)
    with pytest.raises(ds.InputError, match=r"give \(N, 3\)"):
        room.labels_at([1, 2, 3])


def test_the_grid_takes_the_worlds_x_and_y(room):
    grid = room.grid(robot_height=1)
    places = [(0, 0), (1.2, 1), (-1, 0), (0.6, 0.1), (3, 0), (3.4, 0), (50, 0)]
    assert [grid.at(*p) for p in places] == [OCCUPIED] * 2 + [FREE] * 2 + [OCCUPIED] + [UNKNOWN] * 2
    assert (room.grid_from_world == np.eye(4)).all()


@pytest.mark.parametrize("angles", [(90, 0, 0), (-90, 0, 0), (180, 0, 30), (25, -40, 70)])
def test_any_axis_may_be_up_and_the_origin_far_away(angles):
    world = np.eye(4)
    world[:3, :3], world[:3, 3] = turn(*angles), (4e5, -5e6, 300)
    room = ds.Map()
    for pose in circling(8):
        room.add(exact_scene(ROOM, pose, stated=world @ pose))
    crate = room.objects[0]
    assert len(room.objects) == 2 and crate.up == pytest.approx(world[:3, 2], abs=1e-3)
    assert crate.position == pytest.approx(world[:3] @ (0, 0, 0.3, 1), abs=0.03)
    assert crate.size == pytest.approx((0.8, 0.5, 0.6), abs=0.04)
    grid = room.grid()
    places = ((room.grid_from_world @ world @ (x, 0, 0, 1))[:2] for x in (0, -1))
    assert [grid.at(*place) for place in places] == [OCCUPIED, FREE]


def test_wrong_classes_and_masks_are_outvoted():
    """In each frame, a band has another class, and the masks may be split, joined or missing."""
    pieces = [*shell(), CRATE, box((0.4, -0.25, 0), (0.9, 0.25, 0.6))]
    rng, room, truth, single = np.random.default_rng(0), ds.Map(), [], []
    for number, pose in enumerate(circling(24)):
        scene = exact_scene(pieces, pose)
        scores, start = scene.scores.copy(), rng.integers(130)
        scores[:, start : start + 30] = np.roll(
            scores[:, start : start + 30], rng.integers(1, 4), 2
        )
        whole = [replace(t, box=(0, 0, 160, 120), box_mask=t.mask) for t in scene.objects]
        a, b = whole[0].box_mask, whole[-1].box_mask
        upper = np.arange(120)[:, None] < np.nonzero(a)[0].mean()
        masks = {0: [a | b], 2: [a & upper, a & ~upper, b & ~a], 4: []}.get(number % 6, [a, b & ~a])
        things = [replace(whole[0], box_mask=mask) for mask in masks if mask.any()]
        room.add(replace(scene, scores=scores).with_objects(things))
        truth.append(scene.labels.ravel())
        single.append(scores.argmax(2).ravel() + 1)
    points, owners = true_points(pieces, circling(24))
    truth, single = np.concatenate(truth), np.concatenate(single)
    assert mean_iou(truth, single) < 0.8 and mean_iou(truth, room.labels_at(points)) > 0.9
    assert thing_counts(room, pieces, points, owners).tolist() == [2, 2, 2]


def test_a_long_thing_that_no_frame_shows_whole_is_one():
    pieces = [*shell(), box((-2.5, 1, 0), (2.5, 1.6, 0.9), "shelves")]
    places = (-2, 2, -1.5, 1.5, -1, 1, -0.5, 0.5, 0)
    (thing,) = mapped(pieces, [looking((x, -0.2, 1.6), (x, 1.2, 0.7)) for x in places]).objects
    assert thing.size == pytest.approx((5, 0.6, 0.9), abs=0.06)


def test_inverted_poses_are_refused_on_a_short_orbit_whose_pictures_are_alike():
    room = ds.Map()
    with pytest.raises(ds.InputError, match="inverted"):
        for pose in list(circling(32))[:12]:
            room.add(exact_scene(ROOM, pose, stated=np.linalg.inv(pose)))


def test_noisy_depth_and_poses_leave_the_floor_free():
    rng, room = np.random.default_rng(1), ds.Map()
    low = box((-1.2, -0.9, 0), (-0.95, -0.65, 0.06))
    for pose in circling(24):
        error = np.eye(4)
        error[:3, :3], error[:3, 3] = turn(*rng.normal(0, 0.5, 3)), rng.normal(0, 0.01, 3)
        scene = exact_scene([*ROOM, low], pose, stated=pose @ error)
        depth = scene.frame.depth
        depth += 0.0015 * depth**2 * rng.standard_normal(depth.shape, np.float32)
        room.add(scene)
    truth, grid = ([*ROOM, low], *true_points([*ROOM, low], circling(24))), room.grid()
    free, occupied, missed = grid_shares(grid, *truth, 1.0)
    assert free > 0.95 and occupied < 0.01 and missed < 0.01
    assert grid.at(-1.07, -0.77) == OCCUPIED and f1(thing_counts(room, *truth)) == 1


def test_the_robot_passes_under_what_is_higher():
    pieces = [*shell(), box((-0.5, -0.5, 0.7), (0.5, 0.5, 0.74), "table")]
    room = mapped(pieces, circling(12))
    assert [room.grid(robot_height=h).at(0.3, 0) for h in (0.6, 0.8)] == [FREE, OCCUPIED]
    assert room.objects[0].elevation == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("depth", [0.18, 0.8])
def test_the_edge_of_a_drop_is_occupied(depth):
    floors = box((-3, -3, -2), (3, 0.5, 0), "floor"), box((-3, 0, -2), (3, 6, -depth), "floor")
    room = mapped(floors, [looking((x, -1.5, 1), (x, 0.8, 0)) for x in (-0.4, -0.2, 0, 0.2, 0.4)])
    grid = room.grid()
    assert [grid.at(0, y) for y in (0, 0.35, 0.62)] == [FREE, FREE, OCCUPIED]
    assert FREE not in [grid.at(0, y) for y in np.arange(0.56, 4, 0.05)]


def test_a_floor_that_the_poses_bend_stays_free():
    hall, room = shell((-2, 2), (-1, 16)), ds.Map()
    for y in np.arange(0, 13, 0.5):
        pose, drift = looking((0, y, 1), (0, y + 2, 0)), np.eye(4)
        drift[2, 3] = 0.0015 * y * y
        room.add(exact_scene(hall, pose, stated=drift @ pose))
    assert {room.grid().at(0.3, y) for y in np.arange(1.5, 14, 0.25)} == {FREE}


@pytest.mark.parametrize("resolution", [0.02, 0.05, 0.2])
def test_other_resolutions_agree(room, resolution):
    grid = room.grid(resolution=resolution)
    assert {grid.at(x, 0.01) for x in np.arange(-0.35, 0.35, 0.02)} == {OCCUPIED}
    assert {grid.at(x, 0.01) for x in np.arange(-1.2, -0.7, 0.02)} == {FREE}


def test_without_a_floor_nothing_is_free_and_no_elevation_is_invented(tmp_path):
    room = ds.Map()
    for pose in circling(4):
        scene = exact_scene(ROOM, pose, floor=False)
        room.add(replace(scene, frame=replace(scene.frame, up=pose[2, :3])))
    assert (room.grid().cells == UNKNOWN).all() and not room.has_floor
    assert room.objects[0].elevation is None and room.objects[0].up == (0, 0, 1)
    room.save(tmp_path)
    assert not (tmp_path / "map.yaml").exists() and (tmp_path / "plan.png").exists()


def test_scenes_that_cannot_be_placed_are_skipped_and_counted(tmp_path):
    room, scene = ds.Map(), exact_scene(ROOM, next(circling(1)))
    for missing in ("pose", "pose", "depth", "camera"):
        assert not room.add(replace(scene, frame=replace(scene.frame, **{missing: None})))
    assert room.skipped == 4 and room.skip_reasons["no pose"] == 2 and room.frames == 0
    assert room.objects == [] and room.labels_at([(0, 0, 0)]).tolist() == [0]
    assert room.grid().at(0, 0) == UNKNOWN
    room.save(tmp_path)
    room = ds.Map.open(tmp_path)
    assert room.add(replace(scene, frame=replace(scene.frame, depth=0 * scene.frame.depth)))
    assert room.objects == [] and room.skipped == 4
    assert room.add(scene) and len(room.objects) == 2


def test_what_does_not_fit_the_map_is_refused_and_changes_nothing():
    room, scene = ds.Map(), exact_scene(ROOM, next(circling(1)))
    room.add(replace(scene, frame=replace(scene.frame, world="odom")))
    before, far = room.cloud(), scene.frame.pose + np.eye(4, k=3) * 1e4
    others = {
        "are not the map's": replace(scene, class_names=("void", *"abcdefghi")),
        "the map is in odom": replace(scene, frame=replace(scene.frame, world="map")),
        "past the limit": replace(scene, frame=replace(scene.frame, pose=far)),
        "give the Scene": scene.frame,
    }
    for message, other in others.items():
        with pytest.raises(ds.InputError, match=message):
            room.add(other)
    assert room.frames == 1 and (room.cloud() == before).all()
    for options in ({"voxel": 4}, {"voxel": float("nan")}, {"reach": 600}):
        with pytest.raises(ds.InputError, match="give metres"):
            ds.Map(**options)


def test_inverted_poses_are_refused_with_their_cause():
    room = ds.Map()
    with pytest.raises(ds.InputError, match=r"do not fit the depth.*invert"):
        for pose in circling(32):
            room.add(exact_scene(ROOM, pose, stated=np.linalg.inv(pose)))


def test_names_of_the_frames_objects_are_voted():
    room = ds.Map()
    for pose, name in zip(circling(6), ["tea", None, "rice", "tea", "tea", None], strict=True):
        scene = exact_scene([*shell(), CRATE], pose)
        room.add(scene.with_objects([replace(thing, name=name) for thing in scene.objects]))
    assert [thing.name for thing in room.objects] == ["tea"]
