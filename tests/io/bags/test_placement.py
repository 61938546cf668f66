"""What a recording's transforms give its frames: up, a pose, and the way between its cameras."""

import numpy as np
import pytest
from recordings import ALIGNED, COLOUR, DEPTH, FORMATS, OPTICAL, PERIOD, START, recording
from scipy.spatial.transform import Rotation

import depthsight as ds
from depthsight.io.read import list_frames

CAMERA, HERE, S = "camera_optical", (0, 0, 0), 10**9


def pitched(degrees):
    """A housing that looks down."""
    return Rotation.from_euler("y", degrees, degrees=True).as_quat()


def up_when_pitched(degrees):
    return pytest.approx([0, -np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))])


def mount(bag, parent="base_link", pitch=20, place=(0, 0, 1), **options):
    bag.link(parent, "camera_link", place, pitched(pitch), **options)
    bag.link("camera_link", CAMERA, (0, 0.015, 0), OPTICAL, **options)


def shoot(bag, view, *stamps, frame_id=CAMERA, space=""):
    for stamp in stamps or [START]:
        bag.image(space + COLOUR, view.rgb, "rgb8", stamp, frame_id)
        bag.image(space + ALIGNED, view.mm, "16UC1", stamp, frame_id)


def ups(bag):
    return [frame.up for frame in ds.read_frames(bag.path)]


@pytest.mark.parametrize("level", ["base_link", "base_footprint", "odom", "/map", "robot1/odom"])
def test_up_comes_from_a_level_frame(level, view, tmp_path):
    with recording(tmp_path, "bag") as bag:
        mount(bag, level)
        shoot(bag, view, frame_id=f"/{CAMERA}")
    (frame,) = ds.read_frames(bag.path)
    assert frame.up == up_when_pitched(20)
    assert (frame.frame_id, frame.pose) == (CAMERA, None)


@pytest.mark.parametrize(
    "options", [{"parent": "tripod"}, {"parent": "arm_base_link"}, {"pitch": 0, "place": HERE}]
)
def test_a_lone_camera_has_no_up(options, view, tmp_path):
    """The last is the base that a launch file puts on the camera, to have one."""
    with recording(tmp_path, "db3") as bag:
        mount(bag, **options)
        bag.link("odom", "another_robot", HERE)
        shoot(bag, view)
    assert ups(bag) == [None]


def test_odometry_that_starts_at_the_camera_has_a_pose_but_no_up(view, tmp_path):
    with recording(tmp_path, "db3") as bag:
        for n in range(2):
            mount(bag, "odom", 30 * n, (n, 0, 0), topic="/tf", stamp=START + n * S)
        shoot(bag, view, START, START + S)
    frames = list(ds.read_frames(bag.path, world="odom"))
    assert [(x.up, x.pose[0, 3]) for x in frames] == [(None, 0), (None, 1)]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_tilting_base_is_followed_between_its_samples(kind, view, tmp_path):
    with recording(tmp_path, kind) as bag:
        mount(bag)
        for n in range(8):
            stamp = START + n * S
            bag.link("odom", "base_link", (n, 0, 0), pitched(4 * n), topic="/tf", stamp=stamp)
            shoot(bag, view, stamp + S // 4)
    *frames, last = ds.read_frames(bag.path, world="/odom")
    for n, frame in enumerate(frames):
        assert frame.up == up_when_pitched(21 + 4 * n)
        tilt = np.radians(1 + 4 * n)
        assert frame.pose[:3, 3] == pytest.approx([n + 0.25 + np.sin(tilt), 0.015, np.cos(tilt)])
        assert frame.pose[2, :3] == pytest.approx(frame.up)
    assert len(frames) == 7 and last.pose is None


def test_a_static_link_that_is_sent_again_replaces_the_first(view, tmp_path):
    with recording(tmp_path, "mcap") as bag:
        mount(bag, pitch=5)
        shoot(bag, view, START, START + 9 * S)
        mount(bag, pitch=25, stamp=START + 5 * S)
    assert ups(bag) == [up_when_pitched(25)] * 2


def test_each_robot_has_the_transforms_of_its_namespace(view, tmp_path):
    with recording(tmp_path, "mcap") as bag:
        for space, pitch in ("/a", 10), ("/b", 40):
            mount(bag, pitch=pitch, topic=f"{space}/tf_static")
            shoot(bag, view, space=space)
    for space, pitch in ("/a", 10), ("/b", 40):
        (frame,) = ds.read_frames(bag.path, color_topic=space + COLOUR)
        assert frame.up == up_when_pitched(pitch)


def test_images_that_name_the_housing_need_an_optical_frame_on_it(view, tmp_path):
    for folder in "without", "with":
        with recording(tmp_path / folder, "db3") as bag:
            bag.link("base_link", "rgbd", (0, 0, 1), pitched(20))
            if folder == "with":
                bag.link("rgbd", "rgbd_optical", HERE, OPTICAL)
            shoot(bag, view, frame_id="rgbd")
        if folder == "without":
            assert ups(bag) == [None]
            with pytest.raises(ds.InputError, match="call that rgbd_optical"):
                next(ds.read_frames(bag.path, world="base_link"))
    (frame,) = ds.read_frames(bag.path, world="base_link")
    assert [frame.pose[2, :3], frame.up] == [up_when_pitched(20)] * 2
    assert frame.frame_id == "rgbd_optical"


def test_a_housing_on_the_base_itself_gives_no_pose(view, tmp_path):
    with recording(tmp_path, "db3") as bag:
        bag.link("base_link", "rgbd", (0.05, 0, 0.05))
        shoot(bag, view, frame_id="rgbd")
    with pytest.raises(ds.InputError, match="like a housing"):
        next(ds.read_frames(bag.path, world="base_link"))


@pytest.mark.parametrize("roll", [0, 90, 180])
def test_an_optical_frame_need_not_be_called_so(roll, view, tmp_path):
    turn = Rotation.from_quat(pitched(20)) * Rotation.from_quat(OPTICAL)
    turn *= Rotation.from_euler("z", roll, degrees=True)
    with recording(tmp_path, "db3") as bag:
        bag.link("base_link", "frontleft", (0, 0, 1), turn.as_quat())
        shoot(bag, view, frame_id="frontleft")
    assert ups(bag) == [pytest.approx(turn.as_matrix()[2])]


def test_a_world_that_is_not_there_is_refused_with_those_that_are(view, tmp_path):
    with recording(tmp_path, "bag") as bag:
        mount(bag)
        shoot(bag, view, START, START + 60 * S)
        bag.link("odom", "base_link", HERE, topic="/tf", stamp=START + 60 * S)
    with pytest.raises(ds.InputError, match=r"to 'map'; choose one of .*base_link, odom"):
        next(list_frames(bag.path, world="map"))
    assert [x.pose is None for x in ds.read_frames(bag.path, world="odom")] == [True, False]
    with pytest.raises(ds.InputError, match="only a recording"):
        list_frames(tmp_path, world="odom")


def post_at_one_metre(bag, view, stamp):
    mm = np.full_like(view.mm, 3000)
    mm[:, 70:90] = 1000
    bag.image(COLOUR, view.rgb, "rgb8", stamp)
    bag.image(DEPTH, mm, "16UC1", stamp, "depth")


def offset_of_the_post(frame):
    """In metres to the right."""
    middle = np.flatnonzero(np.isclose(frame.depth[60], 1)).mean()
    return pytest.approx((middle - frame.camera.cx) / frame.camera.fx, abs=0.006)


@pytest.mark.parametrize("topic", ["/tf", "/tf_static"])
def test_depth_is_registered_by_the_transform_at_its_stamp(topic, view, tmp_path):
    with recording(tmp_path, "mcap") as bag:
        bag.info("/camera/color/camera_info", view.camera, view.size)
        bag.info("/camera/depth/camera_info", view.camera, view.size, "depth")
        for n in range(3):
            bag.link("colour", "depth", (0.1 * n, 0, 0), topic=topic, stamp=START + 4 * n * PERIOD)
        for n in 0, 2, 8, 30:
            post_at_one_metre(bag, view, START + n * PERIOD)
    *frames, late = list_frames(bag.path)
    offsets = [offset_of_the_post(x.read()) for x in frames]
    if topic == "/tf_static":
        assert [*offsets, offset_of_the_post(late.read())] == [0.2] * 4
    else:
        assert offsets == [0, 0.05, 0.2]
        with pytest.raises(ds.InputError, match="/tf does not join them"):
            late.read()
