import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsight.frame import Camera, Frame
from depthsight.model.preprocessing import WindowSettings
from depthsight.papers.windows.covering import (
    accumulate,
    cover,
    cut,
    radial_weight,
    window_probabilities,
    window_sides,
)
from depthsight.papers.windows.maps import frame_maps


def wall(metres, focal=519, rgb=None):
    rgb = np.zeros((480, 640, 3), np.uint8) if rgb is None else rgb
    depth = np.full((480, 640), metres, np.float32)
    return frame_maps(Frame(rgb, depth, Camera(focal, focal, 319.5, 239.5)), "none")


@pytest.mark.parametrize(
    ("metres", "focal", "normalised", "side"),
    [
        (2, 519, True, 150),
        (4, 519, True, 75),  # twice the depth, half the side
        (4, 1038, True, 150),
        (0.4, 519, True, 300),
        (50, 519, True, 15),
        (4, 519, False, 135),
    ],
)
def test_window_sides_at_640x480(metres, focal, normalised, side):
    np.testing.assert_allclose(2 * window_sides(wall(metres, focal), normalised), side, atol=1)


@given(st.integers(1, 50), st.integers(1, 50), st.integers(0, 1000))
def test_every_pixel_is_covered_and_no_centre_was_covered_before(rows, columns, seed):
    depth = np.random.default_rng(seed).uniform(1, 8, (rows, columns))
    sides = 30 / depth
    covered = np.zeros(depth.shape, bool)
    for left, top, side in cover(sides, depth, seed):
        centre = top + side // 2, left + side // 2
        assert not covered[centre] and side == round(sides[centre])
        covered[max(top, 0) : top + side, max(left, 0) : left + side] = True
    assert covered.all()


def test_centres_are_drawn_in_proportion_to_depth():
    depth = np.array([[1.0, 3.0, 6.0]])
    orders = np.array([cover(np.ones((1, 3)), depth, seed)[:, 0] for seed in range(2000)])
    np.testing.assert_allclose(np.bincount(orders[:, 0]) / 2000, [0.1, 0.3, 0.6], atol=0.03)
    assert np.mean(orders[orders[:, 0] == 2, 1] == 1) == pytest.approx(0.75, abs=0.04)


def test_a_window_is_reflected_at_the_border():
    maps = np.random.default_rng(0).random((70, 80, 8), np.float32)
    found = cut([maps], [1], np.array([[-20, 30, 64]]), (80, 70))[0, 0]
    padded = np.pad(maps, [(0, 24), (20, 0), (0, 0)], "symmetric")
    np.testing.assert_allclose(found, padded[30:, :64], atol=1e-6)


def test_overlapping_windows_are_averaged_by_their_radial_weights():
    outputs = np.broadcast_to(np.eye(2, dtype=np.float32)[:, None, None], (2, 16, 16, 2))
    total = accumulate(outputs, np.array([[0, 0, 16], [8, 0, 16]]), (24, 16))
    r = radial_weight()
    assert r[7, 7] > r[7, 0] > r[0, 0] > 0
    np.testing.assert_allclose(total[:, 8:16, 0], r[:, 8:] / (r[:, 8:] + r[:, :8]), rtol=1e-5)
    assert (total[:, :8, 0] == 1).all() and (total[:, 16:, 1] == 1).all()


def test_outputs_go_back_where_their_windows_came_from():
    def redness(windows):
        red = windows[:, 0, ..., 0].reshape(-1, 16, 4, 16, 4).mean((2, 4))
        return np.stack([red, 1 - red], 3)

    y, x = np.mgrid[:480, :640]
    rgb = np.repeat(np.uint8(127 + 120 * np.sin(x / 40) * np.cos(y / 50))[..., None], 3, 2)
    maps = wall(5, rgb=rgb)
    probabilities, windows = window_probabilities(maps, WindowSettings(), redness)
    assert len(windows) > 128  # more than one batch
    assert np.abs(probabilities[..., 0] - maps.values[0]).mean() < 0.003
