"""What is published, from which frame, and at what cost."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from recordings import OPTICAL, PERIOD
from rooms import Box
from wire import BOX, HEIGHT, PITCH, tilt, view

from depthsight.io.bags.frames import RecordedFrame

OK, WARN, ERROR = range(3)
SMALL = Box((-0.3, 1.3), (0.06, 0.06, 0.06))


def model_runs():
    return len(Path(os.environ["PAINTED_LOG"]).read_text().splitlines())


@pytest.mark.parametrize("has_odometry", [True, False])
def test_obstacles_come_from_the_newest_depth_without_the_model(wheeled, has_odometry):
    robot = wheeled()
    runs = model_runs()
    for boxes in [(BOX,), (BOX,), (BOX, SMALL)]:
        if has_odometry:
            robot.odometry(0.2)
        robot.pictures(view(0.2, boxes=boxes))
    robot.find_obstacles()
    assert model_runs() == runs and robot.stamps("obstacles")[1:] == [robot.stamp - PERIOD]
    assert robot.is_marked(1.1, 0.3) and robot.is_marked(1.8, -0.1)
    assert not robot.is_marked(1.2, -0.3, 0.4)
    robot.segment()
    assert len(robot.sent["obstacles"]) == 2


def test_a_tilting_camera_takes_its_floor_along_or_else_waits_for_the_model(wire):
    robot = wire()
    robot.link("camera_link", "colour", (0, 0, 0), OPTICAL)
    robot.connect()
    for number, pitch in enumerate((PITCH, PITCH + 8, PITCH + 4)):
        if number < 2:
            robot.link(
                "odom", "camera_link", (0, 0, 7), tilt(pitch), topic="/tf", stamp=robot.stamp
            )
        robot.pictures(view(pitch=pitch))
        robot.find_obstacles()
        assert len(robot.sent["obstacles"]) == number + (number == 1)
        robot.segment()
        assert robot.is_marked(2.0, -0.1, pitch=pitch)
        assert not robot.is_marked(1.2, 0, 0.6, pitch=pitch)


def test_a_model_that_finishes_late_publishes_no_older_obstacles(wheeled):
    robot = wheeled()
    robot.pictures()
    older = robot.live.intake.shots.take()
    robot.pictures()
    robot.find_obstacles()
    robot.live.perception.segment(older)
    assert robot.stamps("obstacles")[1:] == [robot.stamp - PERIOD]


@pytest.mark.parametrize("cause", ["age", "clock"])
def test_a_frame_that_has_gone_stale_is_not_published(wheeled, cause):
    robot = wheeled()
    robot.subscribers.add("labels")
    robot.pictures()
    robot.stamp -= 10**10 if cause == "clock" else 0
    robot.tick(2 if cause == "age" else 0)
    robot.find_obstacles()
    robot.segment()
    assert len(robot.sent["obstacles"]) == 1 and not robot.sent["labels"]


def test_after_a_jump_back_no_pose_of_the_first_run_is_used(wheeled):
    robot = wheeled()
    robot.subscribers.add("scene")
    start = robot.stamp
    for _ in range(12):
        robot.odometry()
        robot.step()
    mapped, robot.stamp = robot.live.mapper.room.frames, start
    robot.step()
    assert robot.state("clock")[0] == robot.state("transforms")[0] == WARN
    assert robot.live.mapper.room.frames == mapped
    for _ in range(2):
        robot.odometry()
        robot.step()
    robot.tick(0.5)
    assert robot.state("transforms")[0] == OK and robot.live.mapper.room.frames == mapped + 2
    robot.tick(10)
    assert robot.state("clock")[0] == OK


def test_what_nobody_subscribes_to_is_not_even_decoded(wheeled, monkeypatch):
    robot = wheeled(mapping=False)
    robot.subscribers, runs = {"/tf"}, model_runs()
    monkeypatch.setattr(RecordedFrame, "read", None)
    for ahead in (0.3, 0.6):
        robot.step(view(ahead))
    assert model_runs() == runs and not robot.live.perception.is_in_demand()


def test_the_model_rests_while_only_obstacles_are_wanted(wheeled):
    robot = wheeled()
    robot.step()
    assert not robot.live.perception.is_in_demand()
    robot.subscribers.add("people")
    assert robot.live.perception.is_in_demand()


@pytest.mark.filterwarnings("ignore:The floor shows")
@pytest.mark.parametrize(("base", "clearance"), [("base_footprint", 0), ("base_link", 0.13)])
def test_a_lower_floor_that_fills_the_view_is_a_drop(wire, base, clearance):
    robot, frame = wire(), view(boxes=())
    robot.mount(base, HEIGHT - clearance)
    robot.connect()
    for number in range(10):
        robot.odometry(number / 5, base)
        robot.step(view(number / 5, boxes=(), wall=8))
    assert not robot.is_marked(0.7, 0, 0.5)
    for _ in range(12):
        robot.odometry(2, base)
        robot.step(replace(frame, depth=frame.depth * 1.3))
    assert robot.is_marked(0.7, 0) and robot.state("obstacles")[0] == WARN


@pytest.mark.parametrize(
    ("base", "level"), [("base_footprint", OK), ("base_link", WARN), ("", ERROR)]
)
def test_before_any_floor_is_seen_the_mount_stands_in(wire, base, level):
    robot = wire()
    if base:
        robot.mount(base)
    robot.connect()
    robot.step(view(wall=0.5))
    assert robot.state("obstacles")[0] == level
    assert robot.is_marked(0.5, 0) if base else not robot.sent["obstacles"]


def test_the_body_is_neither_an_obstacle_nor_an_object(wheeled):
    robot = wheeled(ignore="base_footprint:1.9,-1,0.01,2.6,1,1")
    robot.subscribers.add("scene")
    robot.step()
    assert not robot.is_marked(2.0, -0.1, 0.3) and robot.state("transforms")[0] == OK
    assert json.loads(robot.sent["scene"][0].data)["objects"] == []
    robot = wheeled(ignore="arm:1.9,-1,0.01,2.6,1,1")
    assert robot.is_marked(2.0, -0.1) and "'arm' is missing" in robot.state("transforms")[1]


def test_the_floor_gets_no_second_parent(wheeled):
    robot = wheeled("/front")
    [[link]] = (message.transforms for message in robot.sent["/tf"])
    assert (link.header.frame_id, link.child_frame_id) == ("colour", "front_floor")
    robot.link("other_camera", "front_floor", (0, 1, 0), topic="/tf")
    robot.step()
    assert len(robot.sent["/tf"]) == 1


def test_odometry_that_stops_is_told(wheeled):
    robot = wheeled()
    robot.stamp += 3 * 10**9
    robot.step()
    assert "missing" in robot.state("transforms")[1] and len(robot.sent["obstacles"]) == 2
    assert robot.live.mapper.room.frames == 1
