from dataclasses import replace

import numpy as np
import posed
import pytest
from scipy.spatial.transform import Rotation

import depthsight as ds
from depthsight.geometry.motions import from_quaternions
from depthsight.geometry.poses import PoseCheck
from depthsight.geometry.registration import rigid

OPENGL = np.diag([1, -1, -1, 1])
HOUSING = rigid(np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]), np.zeros(3))


def scaled(poses, factor):
    return np.array([rigid(pose[:3, :3], factor * pose[:3, 3]) for pose in poses])


def w_first(poses):
    rows = posed.as_quaternions(poses)
    return from_quaternions(rows[:, :3], np.roll(rows[:, 3:], 1, axis=1))


def random_motions(count, degrees, metres):
    rng = np.random.default_rng(0)
    turns = Rotation.from_rotvec(rng.normal(0, np.radians(degrees), (count, 3)))
    return from_quaternions(rng.normal(0, metres, (count, 3)), turns.as_quat())


def checked(frames, poses=None):
    check = PoseCheck("walk")
    for number, frame in enumerate(frames):
        check.add(frame if poses is None else replace(frame, pose=poses[number]))
    return check


MISTAKES = {
    r"inverted \(world to camera\);": np.linalg.inv,
    "have OpenGL's axes .*; negate": lambda poses: poses @ OPENGL,
    "inverted .* and have OpenGL's": lambda poses: np.linalg.inv(poses @ OPENGL),
    "housing": lambda poses: poses @ HOUSING,
    "millimetres": lambda poses: scaled(poses, 1000),
    "about 0.2 times": lambda poses: scaled(poses, 5),
    "w, x, y, z; give": w_first,
    "about 2 frames later": lambda poses: np.roll(poses, 2, axis=0),
    "one frame earlier": lambda poses: np.roll(poses, -1, axis=0),
}


@pytest.fixture(scope="module")
def kitchen(data):
    frames = ds.read_frames(data / "sequences/kitchen", poses=data / "sequences/kitchen")
    return [next(frames) for _ in range(24)]


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_usual_mistake_is_named(cause):
    with pytest.raises(ds.InputError, match=f"walk: the poses do not fit the depth.*{cause}"):
        checked(posed.walk(16), MISTAKES[cause](posed.poses(16)))


@pytest.mark.parametrize("cause", MISTAKES)
def test_and_so_it_is_on_real_frames(cause, kitchen):
    with pytest.raises(ds.InputError, match=cause):
        checked(kitchen, MISTAKES[cause](np.array([frame.pose for frame in kitchen])))


def test_poses_of_another_recording_are_refused_without_a_cause(kitchen):
    with pytest.raises(ds.InputError, match="No usual mistake"):
        checked(kitchen + kitchen[::-1], random_motions(48, 8, 0.15))


def test_right_poses_are_trusted_in_any_world():
    world = rigid(Rotation.from_rotvec([1, 2, 0.5]).as_matrix(), np.array([5e5, 4e6, 30]))
    assert checked(posed.walk(16), world @ posed.poses(16)).is_settled


def test_jumps_and_lost_poses_are_not_refused():
    poses = list(random_motions(4, 20, 1)[np.arange(24) // 6] @ posed.poses(24))
    poses[3] = poses[10] = poses[11] = None
    assert checked(posed.walk(24), poses).is_settled


@pytest.mark.parametrize("is_still", [False, True])
def test_a_crowd_is_not_refused(is_still, kitchen):
    rng, frames = np.random.default_rng(1), []
    for frame, jitter in zip(kitchen, random_motions(24, 0.5, 0.01), strict=True):
        frame = replace(kitchen[0], pose=kitchen[0].pose @ jitter) if is_still else frame
        depth = frame.depth.copy()
        for left in rng.integers(0, 440, 3):
            depth[40:, left : left + 200] = rng.uniform(0.5, 1)
        frames.append(replace(frame, depth=depth))
    assert len(checked(frames)._tests) > 15


def test_a_view_that_never_changes_tells_nothing():
    assert not checked(posed.walk(1) * 40, random_motions(40, 20, 3)).is_settled


def test_a_readers_refusal_is_raised():
    with pytest.raises(ds.InputError, match="inverted"):
        checked([replace(posed.walk(1)[0], pose=None, pose_refusal="They are inverted.")])
