import threading
from pathlib import Path

import pytest
from wire import view

import depthsight as ds
from depthsight.errors import DepthsightError


def drive(robot, *metres, in_map=False):
    for ahead in metres:
        robot.odometry(ahead)
        if in_map:
            robot.odometry(10, "odom", "map")
        robot.step(view(ahead))


def save(robot):
    answers = []
    robot.live.mapper.requests.put(lambda *answer: answers.append(answer))
    robot.live.mapper.step()
    return answers[0]


def cell(grid, x, y):
    corner, info = grid.info.origin.position, grid.info
    column, row = (int(metres / info.resolution) for metres in (x - corner.x, y - corner.y))
    return grid.data[row * info.width + column]


def test_the_grid_is_made_only_for_a_subscriber_and_only_when_it_has_changed(wheeled):
    robot = wheeled()
    drive(robot, 0.1, 0.2, 0.3)
    robot.subscribers.add("map")
    for _ in range(2):
        robot.tick(5)
        robot.live.mapper.step()
    [grid] = robot.sent["map"]
    assert grid.header.frame_id == "odom"
    assert (cell(grid, 1.5, 0), cell(grid, 2.2, -0.1)) == (0, 100)


def test_the_map_moves_to_the_frame_of_localisation_and_stays_there(wheeled):
    robot = wheeled()
    drive(robot, 0.1, 0.2, 0.3, in_map=True)
    room = robot.live.mapper.room
    assert room.world == "map" and room.objects[0].position[0] == pytest.approx(12.2, abs=0.15)
    robot.stamp -= 10**10
    drive(robot, 0.3, 0.3, 0.3)
    assert robot.live.mapper.room is room and room.frames == 3


def test_a_saved_map_is_extended_and_never_changed(wheeled, contents):
    robot = wheeled()
    is_saved, first = save(robot)
    before = contents(first)
    robot.live.close()
    assert is_saved and list(Path("maps").resolve().iterdir()) == [Path(first)]
    robot = wheeled(extend=first, out="maps")
    drive(robot, 0.2, in_map=True)
    robot.live.close()
    [second] = set(Path("maps").resolve().iterdir()) - {Path(first)}
    assert contents(first) == before
    assert (ds.Map.open(second).frames, ds.Map.open(second).world) == (3, "odom")


def test_a_save_that_fails_is_told_and_can_be_repeated(wheeled, full_disk):
    robot = wheeled(out="maps")
    with full_disk(1000):
        is_saved, said = save(robot)
        assert not is_saved and "not saved" in said
        with pytest.raises(DepthsightError, match="not saved"):
            robot.live.mapper.close()
    is_saved, said = save(robot)
    assert is_saved and list(Path("maps").resolve().iterdir()) == [Path(said)]


def test_obstacles_go_on_while_the_map_is_saved(wheeled, monkeypatch):
    robot, saving, marked = wheeled(), threading.Event(), threading.Event()
    monkeypatch.setattr(ds.Map, "save", lambda *_, **__: (saving.set(), marked.wait(60)))
    robot.live.start()
    robot.live.mapper.requests.put(lambda *_: None)
    assert saving.wait(60)
    monkeypatch.setattr(robot, "publish", lambda topic, _: topic == "obstacles" and marked.set())
    robot.pictures()
    assert marked.wait(30)
    robot.live.close()


def test_a_bug_on_a_thread_ends_the_node(wheeled, monkeypatch):
    robot = wheeled()
    monkeypatch.setattr(robot.live.mapper, "step", lambda: 1 / 0)
    robot.live.start()
    robot.live.close()
    with pytest.raises(ZeroDivisionError):
        robot.tick()
