from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from rooms import FIRST_BOX, FLOOR, Box, render, turn

import depthsight as ds
from depthsight.evaluation.degrade import sensor_noise
from depthsight.geometry.grid import FREE, OCCUPIED, UNKNOWN
from depthsight.geometry.points import unproject
from depthsight.io.nav2 import write_map

CRATE = Box((0.6, 2.4), (0.6, 0.4, 0.5))


def scene_of(room, depth=None, floor=None):
    frame = room.frame if depth is None else replace(room.frame, depth=depth)
    floor = floor or ds.Floor(True, room.camera_height, room.up)
    return ds.Scene(frame, np.ones_like(room.ids), ("void", "any"), floor, None, None)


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
    assert free[~grown(shown != FLOOR) & (clearance > cell)].all()
    on_box = (room.ids == FIRST_BOX) & (room.height > 0.06)
    points = unproject(room.frame.depth, room.frame.camera)[:, on_box]
    right, ahead, _ = room.world_from_camera @ points
    # A top that is seen edge-on leaves lone pixels, whose cells are unknown by the stated rule.
    lone = (room.height[on_box] > box_height - 1e-6) & (camera_height - box_height < 0.15)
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
    ahead = np.tensordot(
        room.world_from_camera[1], unproject(room.frame.depth, room.frame.camera), 1
    )
    for beyond in (0, room.frame.depth * 1.13):  # no depth; a step 18 cm down
        grid = ds.occupancy_grid(scene_of(room, np.where(ahead > 2, beyond, room.frame.depth)))
        assert grid.at(1.9, 0) == FREE
        assert not (grid.cells[:, grid.centres()[0][0] > 2.05] == FREE).any()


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
