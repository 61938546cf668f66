import doctest
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from depthsight.ros import transforms
from depthsight.ros.transforms import SAMPLES, TransformTree

S, MS = 10**9, 10**6
HERE, UNTURNED = (0, 0, 0), (0, 0, 0, 1)


def yaw(degrees):
    return Rotation.from_euler("z", degrees, degrees=True)


def driving(*seconds):
    """A base that is as many metres along x as seconds have passed."""
    tree = TransformTree()
    for second in seconds:
        tree.add("odom", "base", (second, 0, 0), UNTURNED, round(second * S))
    return tree


def x_at(tree, stamp):
    pose = tree.lookup("odom", "base", stamp)
    return None if pose is None else pytest.approx(pose[0, 3])


def test_the_example():
    assert doctest.testmod(transforms) == (0, 5)


@given(st.integers(0, 10**6))
def test_any_two_frames_of_a_tree_are_joined_as_their_poses_say(seed):
    rng, tree, poses = np.random.default_rng(seed), TransformTree(), [np.eye(4)]
    for child in range(1, 8):
        parent, step, xyzw = rng.integers(child), np.eye(4), rng.normal(size=4)
        step[:3] = np.c_[Rotation.from_quat(xyzw).as_matrix(), rng.normal(size=3)]
        stamp = rng.choice([None, S])
        tree.add(f"/{parent}", f"{child}", step[:3, 3], xyzw / math.hypot(*xyzw), stamp)
        poses.append(poses[parent] @ step)
    a, b = rng.integers(8, size=2)
    assert np.allclose(poses[a] @ tree.lookup(f"{a}", f"/{b}", S), poses[b])
    assert sorted(tree.connected(f"{a}")) == list("01234567")
    assert tree.lookup("elsewhere", f"{b}", S) is None


def test_a_turn_is_interpolated_the_short_way():
    tree = TransformTree()
    tree.add("odom", "base", HERE, -yaw(-170).as_quat(), 2 * S)
    tree.add("odom", "base", HERE, yaw(170).as_quat(), S)
    turn = tree.lookup("odom", "base", S + 250 * MS)[:3, :3]
    assert np.allclose(turn, yaw(175).as_matrix())


def test_nothing_is_invented_outside_the_samples_or_in_a_long_gap():
    tree = driving(1, 2, 9, 10)
    assert [x_at(tree, ms * MS) for ms in (980, 1500, 2000, 9000, 10020)] == [1, 1.5, 2, 9, 10]
    assert [x_at(tree, ms * MS) for ms in (900, 5000, 10100)] == [None] * 3
    assert x_at(tree, None) == 10


def test_a_link_that_never_moved_holds_for_a_while():
    tree = driving(1)
    assert not tree.has_moved("odom", "base")
    assert [x_at(tree, 5 * S), x_at(tree, 60 * S)] == [1, None]


def test_a_gap_above_two_frames_does_not_part_them():
    tree = driving(1, 2)
    tree.add("base", "left", (0, 1, 0), UNTURNED)
    tree.add("base", "right", (0, -1, 0), UNTURNED)
    assert tree.lookup("right", "left", 99 * S)[1, 3] == 2
    assert tree.has_moved("odom", "left") and not tree.has_moved("right", "left")


def test_the_last_static_link_holds_at_all_times():
    tree = driving(1, 2)
    tree.add("odom", "base", (5, 0, 0), UNTURNED)
    tree.add("odom", "base", (7, 0, 0), UNTURNED)
    tree.add("odom", "base", (9, 0, 0), UNTURNED, 3 * S)
    assert [x_at(tree, stamp) for stamp in (0, S, 3 * S)] == [7, 7, 7]


def test_a_frame_may_change_its_parent():
    tree = TransformTree()
    tree.add("shelf", "cup", HERE, UNTURNED, S)
    tree.add("hand", "cup", HERE, UNTURNED, 2 * S)
    known = [[tree.lookup(x, "cup", t) is not None for x in ("shelf", "hand")] for t in (S, 2 * S)]
    assert known == [[True, False], [False, True]]


@pytest.mark.parametrize(
    "link",
    [
        ("a", "b", (math.nan, 0, 0), UNTURNED),
        ("a", "b", (1e300, 0, 0), UNTURNED),
        ("a", "b", HERE, (0, 0, 0, 0)),
        ("a", "b", HERE, (0, 0, math.nan, 1)),
        ("b", "/b", HERE, UNTURNED),
        ("", "b", HERE, UNTURNED),
    ],
)
def test_what_is_no_motion_is_ignored(link):
    tree = TransformTree()
    tree.add(*link)
    assert tree.connected("b") == ["b"]


def test_a_loop_ends():
    tree = TransformTree()
    tree.add("a", "b", HERE, UNTURNED)
    tree.add("b", "a", HERE, UNTURNED)
    assert tree.connected("a") == ["a", "b"]
    assert tree.lookup("c", "a") is None


def test_memory_is_bounded_and_a_stray_stamp_or_a_reset_clock_does_no_harm():
    tree = driving(3600)
    tracemalloc.start()
    sizes = []
    for start in 300, 200, 100:
        for second in (start + np.arange(SAMPLES) / 100).tolist():
            tree.add("odom", "base", (second, 0, 0), UNTURNED, round(second * S))
        sizes.append(tracemalloc.get_traced_memory()[0])
        assert x_at(tree, (start + 1) * S + 5 * MS) == start + 1.005
    tracemalloc.stop()
    assert sizes[2] < 1.2 * sizes[0]
