"""A robot drives through synthetic rooms, and its clouds go into a model of Nav2's layer."""

from dataclasses import replace

import numpy as np
import pytest
from costmap import Costmap
from rooms import FLOOR, Box, render

from depthsight.geometry.region import Region
from depthsight.geometry.registration import rigid
from depthsight.io.writers.record import stored_scene
from depthsight.ros.obstacles import Clearing, Obstacles, Robot
from depthsight.scene import Floor

LOW_BOX = Box((0.1, 1.6), (0.06, 0.06, 0.06))
ROBOT = Robot()


class Drive:
    """The camera moves along y. The floor is 0.18 m lower beyond `edge`."""

    def __init__(self, height=0.5, pitch=10, wall=4.5, edge=np.inf, robot=ROBOT, **limits):
        self.height, self.pitch, self.wall, self.edge, self.robot = height, pitch, wall, edge, robot
        self.costmap, self.clearing = Costmap(**limits), Clearing()
        self.noise = np.random.default_rng(0)

    def look(self, boxes=(), y=0.0, yaw=0, has_pose=True):
        moved = [replace(box, centre=(box.centre[0], box.centre[1] - y)) for box in boxes]
        room = render(moved, self.height, self.pitch, 0, yaw, (320, 240), (3, self.wall - y))
        depth, camera = room.frame.depth.copy(), room.frame.camera
        rays = np.dstack([*np.indices(depth.shape)[::-1], np.ones_like(depth)])
        ahead = rays @ np.linalg.inv(camera.matrix).T @ room.world_from_camera[1] * depth
        depth[(room.ids == FLOOR) & (ahead + y > self.edge)] *= 1 + 0.18 / self.height
        depth += self.noise.normal(0, 0.0015, depth.shape) * depth**2
        pose = rigid(room.world_from_camera, np.array([0, y, self.height]))
        frame = replace(room.frame, depth=depth, links={"base_link": pose})
        labels, floor = np.ones(depth.shape, np.uint8), Floor(True, self.height, room.up)
        seen = Obstacles.of(stored_scene(frame, labels, ("void", "any"), floor, []), self.robot)
        ends = self.clearing.ray_ends(seen, pose if has_pose else None)
        self.costmap.update(seen.marks, ends, pose)
        return self.costmap


@pytest.mark.parametrize("least", [0.0, 0.15])
def test_a_low_box_and_a_drop_pass_usual_height_filters(least):
    drive = Drive(edge=2.5, min_obstacle_height=least, max_obstacle_height=0.3)
    costmap = drive.look([LOW_BOX])
    assert costmap.marked_near(LOW_BOX.centre, 0.1)
    assert all(costmap.marked_near((x, 2.55), 0.15) for x in (-0.8, 0, 0.8))
    assert not costmap.marked_near((0, 1.0), 0.45) and not costmap.marked_near((-0.5, 1.9), 0.4)


@pytest.mark.parametrize(("has_pose", "is_kept"), [(True, True), (False, False)])
def test_a_low_box_stays_marked_after_it_has_left_the_picture(has_pose, is_kept):
    drive = Drive()
    for y in np.arange(0.5, 1.35, 0.06):
        costmap = drive.look([LOW_BOX], y, has_pose=has_pose)
    assert bool(costmap.marked_near(LOW_BOX.centre, 0.1)) == is_kept


def test_a_box_that_was_taken_unseen_is_cleared_when_its_place_shows_again():
    drive = Drive()
    drive.look([LOW_BOX], 0.3)
    assert drive.look([], 1.2).marked_near(LOW_BOX.centre, 0.1)
    assert not drive.look([], 0.3).marked_near(LOW_BOX.centre, 0.5)


def test_a_drop_stays_marked_up_to_its_edge():
    drive = Drive(edge=1.5)
    for y in np.arange(0, 1.25, 0.2):
        costmap = drive.look([], y)
    assert all(costmap.marked_near((x, 1.55), 0.12) for x in (-0.2, 0, 0.2))


def test_a_drop_whose_edge_was_never_seen_is_marked_where_the_view_begins():
    costmap = Drive(edge=0.4).look()
    assert all(costmap.marked_near((x, 0.72), 0.1) for x in (-0.2, 0, 0.2))


@pytest.mark.parametrize(
    ("height", "pitch", "wall"), [(0.5, 10, 4.5), (1.2, 30, 4.5), (0.9, 0, 1.9), (0.15, 0, 9)]
)
def test_a_passer_by_leaves_no_mark_even_where_no_floor_shows(height, pitch, wall):
    drive = Drive(height, pitch, wall)
    for x in np.arange(-1.0, 1.05, 0.23):
        costmap = drive.look([Box((x, 1.2), (0.35, 0.25, 1.7), yaw=20)])
        assert abs(x) > 0.6 or costmap.marked_near((x, 1.2), 0.25)
    assert costmap.marked_near((0, 0.2), 1.5)
    assert not drive.look().marked_near((0, 0.2), 1.5)
    assert wall > 4 or costmap.marked_near((0, wall), 0.1)


def test_what_stood_behind_a_low_box_is_cleared_and_the_box_is_not():
    drive, behind = Drive(), Box((0.15, 2.6), (0.3, 0.3, 0.8))
    for boxes in ([LOW_BOX, behind], [LOW_BOX, behind], [LOW_BOX]):
        costmap = drive.look(boxes)
    assert costmap.marked_near(LOW_BOX.centre, 0.1) and not costmap.marked_near(behind.centre, 0.5)


def test_a_box_outlasts_someone_who_stood_over_it_unseen():
    drive = Drive()
    drive.look([LOW_BOX], 0.3)
    drive.look([LOW_BOX, Box((0.1, 1.7), (0.3, 0.26, 1.7))], 1.1)
    assert drive.look([LOW_BOX], 1.1).marked_near(LOW_BOX.centre, 0.1)


def test_turning_away_clears_nothing():
    drive = Drive()
    for yaw in range(0, 60, 7):
        costmap = drive.look([LOW_BOX], yaw=yaw)
    assert costmap.marked_near(LOW_BOX.centre, 0.1)


@pytest.mark.parametrize(("frame", "is_marked"), [("base_link", False), ("missing", True)])
def test_the_body_is_left_out_if_its_place_is_known(frame, is_marked):
    robot = Robot(body=(Region((-0.3, 0, 0, 0.3, 0.9, 0.5), frame),))
    costmap = Drive(robot=robot).look([Box((0, 0.7), (0.3, 0.2, 0.2)), Box((0.6, 2), (0.2,) * 3)])
    assert bool(costmap.marked_near((0, 0.7), 0.4)) == is_marked
    assert costmap.marked_near((0.6, 2), 0.2)
