"""Finding the camera, and following it."""

from dataclasses import replace

import cv2
import numpy as np
import painted
import pytest
from recordings import ALIGNED, COLOUR, DEPTH, PERIOD, png
from wire import INFO, view

from depthsight.io.bags.file import CAMERA_INFO, COMPRESSED, IMAGE

OK, WARN, ERROR = range(3)


def test_it_says_what_it_waits_for_and_then_what_it_chose(wire):
    robot = wire()
    robot.tick()
    assert robot.state("camera") == (
        ERROR,
        "Waiting for a camera: nothing publishes images under /.",
    )
    robot.connect(depth=None, info=None)
    assert robot.state("camera") == (ERROR, f"Waiting for depth beside {COLOUR}.")
    robot.connect(info=None)
    assert "Waiting for a calibrated camera_info" in robot.state("camera")[1]
    robot.connect()
    assert robot.state("camera") == (OK, f"Colour from {COLOUR}, depth from {ALIGNED}.")
    assert robot.log.count(f"camera: Colour from {COLOUR}, depth from {ALIGNED}.") == 1


def test_it_keeps_only_the_best_pair_and_asks_for_no_compression(wire):
    robot, asked = wire(), set()
    robot.offered = {f"{COLOUR}/compressed": COMPRESSED, "/depthsight/camera_info": CAMERA_INFO}
    robot.offered |= {f"/depthsight/{name}": IMAGE for name in ("labels_color", "instances")}
    for _ in range(6):
        robot.image(DEPTH, painted.millimetres(view()), "16UC1", robot.stamp, "depth")
        robot.pictures()
        robot.tick()
        asked |= robot.subscribed
    assert asked == {COLOUR, ALIGNED, DEPTH, INFO} and robot.subscribed == asked - {DEPTH}


def test_compressed_images_serve_where_the_raw_ones_never_arrive(wire):
    robot = wire()
    robot.offered[COLOUR] = IMAGE
    for _ in range(16):
        data = np.frombuffer(png(view().rgb[..., ::-1]), "u1")
        header = robot.header(robot.stamp, "colour")
        robot.write(
            f"{COLOUR}/compressed", robot.make("sensor_msgs/CompressedImage", header, "png", data)
        )
        robot.pictures(colour=None)
        robot.tick()
    assert f"{COLOUR}/compressed" in robot.state("camera")[1]
    assert np.array_equal(robot.live.intake.read(robot.live.intake.last).rgb, view().rgb)


def cameras(robot, *spaces):
    for _ in range(6):
        for space in spaces:
            robot.pictures(colour=space + COLOUR, depth=space + ALIGNED, info=space + INFO)
        robot.tick()
    return robot.state("camera")[1]


def test_it_takes_no_other_robots_camera(wire):
    robot = wire("/ada/depthsight")
    assert "nothing publishes images under /ada/" in cameras(robot, "/bob")
    assert f"Colour from /ada{COLOUR}" in cameras(robot, "/bob", "/ada")
    assert f"Colour from {COLOUR}" in cameras(wire("/perception/depthsight"), "")


def test_of_two_cameras_the_user_chooses(wire):
    assert "several cameras" in cameras(wire(), "/front", "/rear")
    assert f"depth from /rear{ALIGNED}" in cameras(
        wire(color_topic=f"/rear{COLOUR}"), "/front", "/rear"
    )


def test_a_camera_that_dies_is_not_replaced_by_another(wire):
    robot = wire()
    cameras(robot, "/front")
    robot.offered.clear()
    assert "stopped" in cameras(robot, "/rear")


def test_a_driver_that_comes_back_with_other_topics_and_sizes_is_followed(wheeled):
    robot, frame = wheeled(), view()
    robot.offered.clear()
    robot.tick(2)
    assert robot.state("camera")[0] == ERROR
    size, nearest = (320, 240), {"interpolation": cv2.INTER_NEAREST}
    rgb, depth = (cv2.resize(x, size, **nearest) for x in (frame.rgb, frame.depth))
    larger = replace(frame, rgb=rgb, depth=depth, camera=frame.camera.resized(frame.size, size))
    robot.connect(frame=larger, depth=DEPTH)
    assert robot.state("camera") == (OK, f"Colour from {COLOUR}, depth from {DEPTH}.")
    assert robot.live.intake.read(robot.live.intake.last).camera == larger.camera


def test_a_new_calibration_holds_at_once(wheeled):
    robot = wheeled()
    zoomed = replace(view(), camera=replace(view().camera, fx=150, fy=150))
    robot.pictures(zoomed)
    assert robot.live.intake.read(robot.live.intake.last).camera == zoomed.camera


def test_depth_of_another_camera_is_registered_once_tf_joins_them(wire):
    robot, frame = wire(), view()

    def last_depth():
        for _ in range(6):
            robot.info("/camera/depth/camera_info", frame.camera, frame.size, "ir")
            robot.image(DEPTH, painted.millimetres(frame), "16UC1", robot.stamp, "ir")
            robot.pictures(depth=None)
            robot.tick()
        return robot.live.intake.read(robot.live.intake.last).depth[20, 80]

    unjoined = last_depth()
    robot.link("colour", "ir", (0, 0, 0.1))
    assert last_depth() == pytest.approx(unjoined + 0.1, abs=0.02)


def test_a_damaged_image_is_told_and_the_next_is_used(wheeled):
    robot = wheeled()
    robot.image(COLOUR, view().rgb, "rgb8", robot.stamp, edit=lambda data: data[:999])
    robot.step(colour=None)
    assert robot.state("camera")[0] == ERROR and len(robot.sent["obstacles"]) == 1
    robot.step()
    assert robot.state("camera")[0] == OK and len(robot.sent["obstacles"]) == 2


def test_a_frozen_driver_counts_as_stopped(wheeled):
    robot = wheeled()
    for _ in range(8):
        robot.stamp -= PERIOD
        robot.step()
        robot.tick()
    assert "stand still" in robot.state("camera")[1] and len(robot.sent["obstacles"]) == 1


def test_the_stream_that_stopped_is_named(wheeled):
    robot = wheeled()
    robot.connect(depth=None)
    assert robot.state("camera") == (ERROR, f"The camera has stopped: no images come on {ALIGNED}.")
    robot.step()
    assert robot.state("camera")[0] == OK and robot.stamps("obstacles")[-1] == robot.stamp - PERIOD
