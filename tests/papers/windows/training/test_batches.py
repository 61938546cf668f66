import numpy as np
import pytest
import rooms
import torch

from depthsight.frame import Frame
from depthsight.geometry.points import resize_nearest
from depthsight.model.preprocessing import WindowSettings
from depthsight.papers.windows.covering import cut, pyramid, radial_weight
from depthsight.papers.windows.maps import frame_maps
from depthsight.papers.windows.settings import HOD
from depthsight.papers.windows.training.batches import (
    Augmentation,
    Example,
    WindowBatches,
    class_shares,
    map_statistics,
)

SHARES = np.array([0.5, 0.25, 0.25])


def example(size=(320, 240), **view):
    room = rooms.render([rooms.Box((0, 3), (1, 1, 0.8), yaw=30)], size=size, **view)
    return Example(frame_maps(room.frame, "floor"), (room.ids + 1).astype(np.uint8))


@pytest.fixture(scope="module")
def examples():
    return [example(), example(pitch=35, roll=8), example(yaw=20)]


def batches(examples, scales=(1,), size=8, **augmentation):
    return WindowBatches(
        examples,
        WindowSettings(scales=scales),
        SHARES,
        batch_size=size,
        augmentation=Augmentation(**augmentation),
        device=torch.device("cpu"),
    )


def upright(source, frame, left, top, side):
    size = torch.tensor([320, 240])
    centre = (torch.tensor([[left, top]]) + side / 2) / size * 2 - 1
    return source.cut(torch.tensor([frame]), centre, torch.eye(2)[None] * side / size)


@pytest.mark.parametrize("window", [(100, 90, 57), (-30, 200, 80), (290, -10, 41)])
def test_training_and_inference_cut_the_same_windows(examples, window):
    scales = (1, 2, 4)
    levels = pyramid(examples[1].maps.standardised(WindowSettings()), scales)
    expected = cut(levels, scales, np.array([window]), (320, 240))
    found = upright(batches(examples, scales), 1, *window)["windows"].numpy()
    assert np.abs(found - expected).max() < 0.06  # OpenCV rounds positions to 1/32 pixel
    assert np.abs(found - expected).mean() < 1e-3


def test_weights_are_r_over_p_and_zero_on_void_and_outside(examples):
    labels = np.full((240, 320), 2, np.uint8)
    labels[:, :16], labels[:, 16:32] = 1, 0
    batch = upright(batches([Example(examples[0].maps, labels)]), 0, -16, 100, 64)
    by_column = np.repeat([0, 2, 0, 4], 4)
    np.testing.assert_allclose(batch["weights"][0], radial_weight() * by_column, rtol=1e-6)
    assert (batch["targets"][0, :, 4:8] == 0).all() and (batch["targets"][0, :, 12:] == 1).all()


def test_a_batch_depends_on_its_step_alone(examples):
    one, other = batches(examples, colour=0.3), batches(examples, colour=0.3)
    first = one(0, slice(None))["windows"]
    assert not torch.equal(one(5, slice(None))["windows"], first)
    assert torch.equal(one(5, slice(None))["windows"][1::2], other(5, slice(1, None, 2))["windows"])


def test_a_flipped_window_shows_the_orientations_of_the_flipped_depth():
    y, x = np.mgrid[:240, :320]
    rgb = np.repeat((x * 255 // 320).astype(np.uint8)[..., None], 3, 2)
    ramp = Example(frame_maps(Frame(rgb, 6 + 0.004 * (x + y)), "floor"), np.ones((240, 320), "u1"))
    batch = batches([ramp], size=64)(0, slice(None))
    windows = batch["windows"][(batch["weights"] > 0).flatten(1).all(1), 0]
    flipped = windows[:, 32, 0, 0] > windows[:, 32, -1, 0]
    assert 0 < flipped.sum() < len(windows)
    assert torch.equal(windows[:, 32, 32, HOD].argmax(1), torch.where(flipped, 3, 1))


def test_some_windows_are_shown_without_depth(examples):
    windows = batches(examples, size=64, without_depth=0.5)(0, slice(None))["windows"]
    assert 16 < (windows[..., 3:] == 0).flatten(1).all(1).sum() < 48


def test_frames_of_other_shapes_and_without_depth_train_together(examples):
    colour = Example(frame_maps(Frame(np.zeros((9, 9, 3), "u1")), "floor"), np.ones((9, 9), "u1"))
    mixed = [examples[0], example(size=(160, 90)), colour]
    assert np.isfinite(map_statistics(mixed)).all()
    assert batches(mixed, size=16)(0, slice(None))["windows"].isfinite().all()


def test_standardised_maps_have_mean_0_and_variance_1(examples):
    mean, deviation = map_statistics(examples)
    settings = WindowSettings(mean=mean, deviation=deviation)
    values = np.array([e.maps.standardised(settings) for e in examples]).reshape(-1, 8)
    unmirrored = values[:, [0, 1, 2, 3, 5, 7]].astype(float)
    np.testing.assert_allclose(unmirrored.mean(0), 0, atol=0.08)
    np.testing.assert_allclose(unmirrored.std(0), 1, atol=0.08)


def test_class_shares_leave_void_out(examples):
    labels = resize_nearest(np.array([[0, 1, 2, 2]], np.uint8), (320, 240))
    shares = class_shares([Example(examples[0].maps, labels)], 3)
    np.testing.assert_allclose(shares, [1 / 3, 2 / 3, 0], atol=1e-3)
