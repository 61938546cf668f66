from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from rooms import FIRST_BOX, FLOOR, WALL, Box, render, turn

import depthsight as ds
from depthsight.evaluation.degrade import sensor_noise
from depthsight.geometry.grid import FREE, OCCUPIED, UNKNOWN
from depthsight.geometry.points import unproject
from depthsight.io.nav2 import write_map

CRATE = Box((0.6, 2.4), (0.6, 0.4, 0.5))


def scene_of(room, depth=None, floor=None, labels=None):
    frame = room.frame if depth is None else replace(room.frame, depth=depth)
    floor = floor or ds.Floor(True, room.camera_height, room.up)
    labels = np.ones_like(room.ids) if labels is None else labels
    return ds.Scene(frame, labels, ("void", "any", "Floor"), floor, None, None)


def tilted(floor, pitch, roll=0):
    return ds.Floor(False, floor.camera_height, turn(roll, 0, 1) @ turn(pitch, 1, 2) @ floor.up)


def distance_ahead(room):
    return np.tensordot(
        room.world_from_camera[1], unproject(room.frame.depth, room.frame.camera), 1
    )


def world_centres(grid):
    """(rows, columns, 2) in the room, where x is right and y is forward."""
    ahead, left = np.broadcast_arrays(*grid.centres())
    return np.dstack([-left, ahead])


def outside(box, points):
    """Metres from the footprint's nearest side; negative inside."""
    local = (points - box.centre) @ turn(box.yaw, 0, 1)[:2, :2]
    return (np.abs(local) - np.array(box.size[:2]) / 2).max(-1)


def shown_at(room, points):
    """The id of the pixel that each point of the floor falls on; FIRST_BOX outside the picture."""
    camera, (width, height) = room.frame.camera, room.frame.size
    x, y, z = np.moveaxis(room.in_camera(np.dstack([points, 0 * points[..., 0]])), 2, 0)
    z = z.clip(1e-6)
    u, v = np.rint(camera.fx * x / z + camera.cx), np.rint(camera.fy * y / z + camera.cy)
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    return np.where(inside, room.ids[(v * inside).astype(int), (u * inside).astype(int)], FIRST_BOX)


def grown(cells):
    return cv2.dilate(cells.astype(np.uint8), np.ones((3, 3))) > 0


@given(
    st.floats(0.3, 1.8),
    st.floats(10, 40),
    st.floats(-20, 20),
    st.floats(0, 90),
    st.floats(0.1, 0.9),
)
@example(0.875, 10, 3, 1, 0.84375)
@example(0.3, 40, -17.03, 0, 0.88)  # the picture's corner shows a sliver of a cell
@example(1.42, 16.28, -19.33, 90, 0.78)  # so does the chink beside the box
@example(0.3, 40, -20, 20.09, 0.21)
@example(0.3, 17.7, 2.34, 87.42, 0.3)
@example(0.3, 10, 0, 29, 0.1)
@example(0.3046875, 27, 1, 0, 0.5)
@example(0.3, 10, -3.91, 29.36, 0.13)
def test_cells_are_right_to_one_cell(camera_height, pitch, roll, yaw, box_height):
    box = Box((0.3, 2.0), (0.7, 0.4, box_height), yaw=yaw)
    room = render([box], camera_height, pitch, roll, size=(320, 240))
    grid = ds.occupancy_grid(scene_of(room))
    centres, cell = world_centres(grid), grid.resolution
    clearance = np.minimum(outside(box, centres), -outside(Box((0, 0), (6, 10, 3)), centres))
    shown = shown_at(room, centres)
    free, occupied = grid.cells == FREE, grid.cells == OCCUPIED

    assert (clearance[occupied] <= cell).all()
    assert (clearance[free] >= -cell).all()
    assert not (free & ~grown(shown != FIRST_BOX)).any()
    # Far off, one pixel spans several cells. Those past the floor's last pixel cannot be known.
    beyond = grown(np.pad(room.ids != FLOOR, 1, constant_values=True))
    last_pixels = replace(room, ids=np.where(beyond[1:-1, 1:-1], FIRST_BOX, FLOOR))
    unknowable = (shown_at(last_pixels, centres) != FLOOR) & (grid.cells == UNKNOWN)
    unknowable &= (centres**2).sum(2) / (camera_height * room.frame.camera.fy) > cell
    assert free[~grown(shown != FLOOR) & (clearance > cell) & ~unknowable].all()
    on_box = (room.ids == FIRST_BOX) & (room.height > 0.06)
    points = unproject(room.frame.depth, room.frame.camera)[:, on_box]
    right, ahead, _ = room.world_from_camera @ points
    # A face that is seen edge-on leaves lone pixels, whose cells are unknown by the stated rule.
    own_cell = np.unique(
        np.floor(ahead / cell) + 1000 * np.floor(right / cell), return_inverse=True
    )[1]
    count = np.bincount(own_cell)[own_cell]
    lone = (count < 2) | (count * (points[2] / room.frame.camera.fx) ** 2 < 1e-4)
    near = replace(grid, cells=grown(occupied))
    for x, y, is_lone in zip(ahead[::7], right[::7], lone[::7], strict=True):
        assert near.at(x, -y) or (is_lone and grid.at(x, -y) == UNKNOWN)


def test_x_is_ahead_and_y_is_left():
    room = render([CRATE])
    grid = ds.occupancy_grid(scene_of(room))
    assert [grid.at(2.4, -0.6), grid.at(2.4, 0.6), grid.at(3.0, -0.75)] == [OCCUPIED, FREE, UNKNOWN]
    assert grid.at(-1, 0) == grid.at(50, 0) == UNKNOWN
    corner = grid.grid_from_camera @ [*room.in_camera([0.9, 2.2, 0.5]), 1]
    assert corner == pytest.approx([2.2, -0.9, 0.5, 1])


def test_a_low_robot_passes_under_a_table():
    table = Box((0, 2.5), (1, 1, 0.04), elevation=0.7)
    scene = scene_of(render([table], camera_height=0.4, pitch=0))
    assert ds.occupancy_grid(scene, robot_height=0.5).at(2.5, 0) == FREE
    assert ds.occupancy_grid(scene, robot_height=0.8).at(2.5, 0) == OCCUPIED


def test_a_mat_is_free_and_a_thin_pole_is_not():
    room = render([Box((-0.5, 2), (0.6, 0.6, 0.02)), Box((0.52, 2.02), (0.01, 0.01, 0.6))])
    grid = ds.occupancy_grid(scene_of(room))
    assert (grid.at(2, 0.5), grid.at(2.02, -0.52)) == (FREE, OCCUPIED)
    assert ds.occupancy_grid(scene_of(room), step_height=0.01).at(2, 0.5) != FREE


def test_holes_and_drops_are_never_free():
    room = render(pitch=40)
    ahead = distance_ahead(room)
    for beyond in (0, room.frame.depth * 1.13):  # no depth; a step 18 cm down
        grid = ds.occupancy_grid(scene_of(room, np.where(ahead > 2, beyond, room.frame.depth)))
        assert grid.at(1.9, 0) == FREE
        assert not (grid.cells[:, grid.centres()[0][0] > 2.05] == FREE).any()


@pytest.mark.parametrize(("camera_height", "pitch"), [(0.35, 5), (1.2, 25)])
@pytest.mark.parametrize(
    ("off", "roll", "bend"), [(1, 0, 0), (-1, 1, 0), (0, 0, 0.05), (0, 0, -0.05), (1, -1, 0.03)]
)
def test_a_tilted_or_bent_floor_is_free_and_a_low_box_on_it_is_not(
    camera_height, pitch, off, roll, bend
):
    boxes = Box((-0.6, 2.85), (0.3, 0.3, 0.06)), Box((0.9, 2.6), (1.2, 0.8, 0.06))
    room = render(boxes, camera_height, pitch, walls=(3, 4.2))
    true = ds.occupancy_grid(scene_of(room))
    # A lens that bends the picture lifts each point, by `bend` at 3 m.
    lift = bend * (distance_ahead(room) / 3) ** 2
    v, u = np.indices(lift.shape, np.float32)
    v += np.float32(lift * room.frame.camera.fy * np.cos(np.radians(pitch)) / room.frame.depth)
    depth = cv2.remap(room.frame.depth, u, v, cv2.INTER_NEAREST)
    depth = sensor_noise(depth, np.random.default_rng(0), 0.0015)
    floor = tilted(ds.Floor(True, camera_height, room.up), off, roll)
    grid = ds.occupancy_grid(scene_of(room, depth, floor))

    clear = ~grown(grown(grown(true.cells != FREE)))
    assert clear.sum() > 1000
    assert not (grid.cells[clear] == OCCUPIED).any()
    assert (grid.cells[clear] == FREE).mean() > 0.97
    for box in boxes:
        on_box = grid.cells[outside(box, world_centres(grid)) < -0.075]
        assert not (on_box == FREE).any()
        assert (on_box == OCCUPIED).mean() > 0.75


def test_a_low_platform_across_the_whole_room_is_not_followed_as_floor():
    grid = ds.occupancy_grid(scene_of(render([Box((0, 3.7), (6, 2.6, 0.06))], 1.0)))
    assert (grid.at(2.2, 0), grid.at(2.5, 0), grid.at(2.9, 1)) == (FREE, OCCUPIED, OCCUPIED)
    assert not (grid.cells[:, grid.centres()[0][0] > 2.45] == FREE).any()


def test_nor_is_a_pallet_that_hides_the_nearest_floor():
    grid = ds.occupancy_grid(scene_of(render([Box((0, 1.3), (3, 1.2, 0.06))], 0.4, pitch=0)))
    assert (grid.at(1.0, 0), grid.at(1.8, 0), grid.at(2.6, 0)) == (OCCUPIED, OCCUPIED, FREE)


@pytest.mark.parametrize("off", [-1, 0, 1])
@pytest.mark.parametrize(("drop", "edge"), [(0.17, 1.2), (0.07, 1.2), (1.0, 2.5)])
def test_the_edge_of_a_drop_is_occupied_and_the_lower_level_not_free(drop, edge, off):
    room = render([Box((0, 0), (6, 2 * edge, drop))], drop + 0.4, pitch=10, walls=(3, 4))
    # From 0.4 m, the deep drop shows only the wall beyond it.
    floor = tilted(ds.Floor(True, 0.4, room.up), off)
    grid = ds.occupancy_grid(scene_of(room, floor=floor, labels=1 + (room.ids != WALL)))
    for left in -0.4, 0, 0.4:
        assert [grid.at(edge - 0.2, left), grid.at(edge + 0.08, left)] == [FREE, OCCUPIED]
    assert not (grid.cells[:, grid.centres()[0][0] > edge + 0.05] == FREE).any()


def test_a_wall_mirrored_in_a_glossy_floor_is_no_drop():
    room = render(camera_height=0.4, pitch=0, walls=(9, 4))
    is_mirror = (room.ids == FLOOR) & (room.frame.depth > 2)
    depth = np.where(is_mirror, 4.0, room.frame.depth)
    grid = ds.occupancy_grid(scene_of(room, depth, labels=1 + (room.ids == FLOOR)))
    assert [grid.at(x, 0) for x in (1.8, 2.1, 4.02)] == [FREE, UNKNOWN, OCCUPIED]


@pytest.mark.parametrize("off", [-1, 1])
def test_a_real_robots_grid_survives_a_degree_of_error(fast, sensors, off):
    folder = sensors / "rtabmap"
    frame = ds.read_frame(folder / "rgb/17.jpg", folder / "depth/17.png", folder / "calib/17.yaml")
    scene = fast.segment(frame)
    free = ds.occupancy_grid(scene).cells == FREE
    cells = ds.occupancy_grid(replace(scene, floor=tilted(scene.floor, off))).cells
    assert free.sum() > 2500
    assert (cells[free] == FREE).mean() > 0.97
    assert (cells[~grown(~free)] == OCCUPIED).sum() == 0


def test_the_step_down(fast, data):
    folder, camera = data / "faults" / "step_down", (525, 525, 319.5, 239.5)
    frame = ds.read_frame(folder / "rgb.png", folder / "depth.png", camera, depth_unit="mm")
    floor = ds.Floor(True, 0.4, turn(10, 1, 2) @ [0, -1, 0])
    grid = ds.occupancy_grid(replace(fast.segment(frame), floor=floor))
    assert (grid.at(0.75, 0), grid.at(0.97, 0)) == (FREE, OCCUPIED)
    assert not (grid.cells[:, grid.centres()[0][0] > 0.95] == FREE).any()


def test_sensor_noise_makes_no_obstacles():
    room = render([CRATE], camera_height=0.8)
    clean = ds.occupancy_grid(scene_of(room)).cells
    noisy = ds.occupancy_grid(
        scene_of(room, sensor_noise(room.frame.depth, np.random.default_rng(0)))
    )
    near = np.broadcast_to(noisy.centres()[0] < 4, clean.shape)
    assert not (near & (noisy.cells == OCCUPIED) & ~grown(clean == OCCUPIED)).any()
    assert (noisy.cells[near & (clean == FREE)] == FREE).mean() > 0.97


def test_looking_straight_down_the_top_of_the_picture_is_ahead():
    grid = ds.occupancy_grid(scene_of(render([Box((-0.3, 0.4), (0.2, 0.2, 0.2))], 2, pitch=90)))
    assert (grid.at(0.4, 0.3), grid.at(-0.4, 0.3)) == (OCCUPIED, FREE)


def test_without_a_floor_everything_is_unknown():
    grid = ds.occupancy_grid(scene_of(render(size=(64, 48)), floor=ds.Floor()))
    assert (grid.cells == UNKNOWN).all()
    assert grid.grid_from_camera is None


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": 0},
        {"resolution": 1e-5},
        {"resolution": 50},
        {"robot_height": np.nan},
        {"robot_height": 0.03},
    ],
)
def test_impossible_settings_are_refused(options):
    with pytest.raises(ds.InputError):
        ds.occupancy_grid(scene_of(render(size=(64, 48))), **options)


@pytest.mark.parametrize("name", ["map", "1.5: é #[x]"])
def test_the_map_loads_by_nav2s_rules(tmp_path, name):
    grid = ds.occupancy_grid(scene_of(render([CRATE])), resolution=np.float64(0.04), reach=5.1)
    yaml_path, _ = write_map(grid, tmp_path / f"{name}.yaml")
    stated = yaml.safe_load(yaml_path.read_bytes())
    pgm = (tmp_path / stated["image"]).read_bytes()
    darkness = 1 - cv2.imdecode(np.frombuffer(pgm, np.uint8), cv2.IMREAD_UNCHANGED) / 255
    states = [darkness > stated["occupied_thresh"], darkness < stated["free_thresh"]]
    assert pgm.startswith(b"P5")
    assert (stated["mode"], stated["negate"], stated["resolution"]) == ("trinary", 0, 0.04)
    assert stated["origin"] == pytest.approx([*grid.origin, 0])
    assert (np.select(states, [100, 0], -1)[::-1] == grid.cells).all()
    assert set(np.unique(grid.cells)) == {-1, 0, 100}


def test_a_fine_picture_gives_the_grid_of_a_usual_one():
    low = Box((-0.5, 2.8), (0.06, 0.06, 0.06))
    rooms = (render([CRATE, low], 0.8, 20, size=size) for size in ((640, 480), (1920, 1440)))
    usual, fine = (ds.occupancy_grid(scene_of(room)) for room in rooms)
    known = (usual.cells != UNKNOWN) | (fine.cells != UNKNOWN)
    assert np.mean(usual.cells[known] == fine.cells[known]) > 0.98
    assert OCCUPIED in {fine.at(2.8 + ahead, 0.5) for ahead in (-0.025, 0.025)}
