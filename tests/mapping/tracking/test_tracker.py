import gc
import pickle
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import rooms
import sequences
from following import CUPBOARDS, flips, id_switches, look, painted_model, posed
from rooms import Box

import depthsight as ds
from depthsight.model.card import ClassSet
from depthsight.model.model import Model

BOX_LABEL = 3


def noisy(frame, rng):
    rgb = (frame.rgb + rng.normal(0, 2, frame.rgb.shape)).clip(0, 255).astype(np.uint8)
    depth = frame.depth * (1 + 0.002 * frame.depth * rng.standard_normal(frame.depth.shape))
    return replace(frame, rgb=rgb, depth=depth * (rng.random(depth.shape) > 0.03))


def true_labels(room):
    return np.minimum(room.ids + 1, BOX_LABEL)


@pytest.mark.parametrize("pose_noise", [None, 0.003])
def test_a_still_scene_hardly_runs_the_model(pose_noise):
    model, frame, rng = painted_model(), posed(look()), np.random.default_rng(0)
    tracker = ds.Tracker(model)
    for _ in range(40):
        pose = frame.pose.copy()
        pose[:3, 3] += rng.normal(0, pose_noise or 0, 3)
        scene = tracker.segment(replace(noisy(frame, rng), pose=pose_noise and pose))
    assert model.engine.count == 2
    assert not scene.is_fresh and scene.floor.source == "seen"


@pytest.mark.parametrize("pan", [0, 0.5])
@pytest.mark.parametrize("size", [(0.1, 0.1, 0.1), (0.2, 0.25, 0.001)])
def test_something_small_or_flat_is_labelled_at_once(pan, size):
    tracker, new = ds.Tracker(painted_model()), Box((-0.3, 1.6), size)
    for step in range(2):
        scene = tracker.segment(posed(look(yaw=pan * step)))
    assert not scene.is_fresh
    room = look(boxes=[*CUPBOARDS, new], yaw=2 * pan)
    assert (tracker.segment(posed(room)).labels[room.ids == 5] == BOX_LABEL).all()


@pytest.mark.parametrize("has_poses", [True, False])
def test_labels_follow_the_camera_and_leave_no_trail(has_poses):
    tracker, fresh = ds.Tracker(painted_model()), []
    for step in range(14):
        cart = Box((-0.6 + 0.08 * min(step, 7), 1.6), (0.3, 0.3, 0.4))
        room = look(boxes=[*CUPBOARDS, cart], yaw=0.6 * step)
        scene = tracker.segment(posed(room) if has_poses else room.frame)
        wrong = (scene.labels != true_labels(room)).view(np.uint8)
        assert not cv2.erode(wrong, np.ones((3, 3), np.uint8))[:, 6:].any()
        fresh.append(scene.is_fresh)
    assert all(fresh[:8]) and sum(fresh[8:]) <= 2


def test_heights_come_from_the_newest_depth():
    tracker, room = ds.Tracker(painted_model()), look()
    tracker.segment(room.frame)
    depth = room.frame.depth.copy()
    depth[110, 80] *= 0.5  # too small a speck to run the model for
    scene = tracker.segment(replace(room.frame, depth=depth))
    assert not scene.is_fresh
    assert scene.height[110, 80] == pytest.approx(0.6, abs=0.02)


def test_scenes_are_the_callers_own():
    tracker, frames = ds.Tracker(painted_model()), [posed(look(yaw=n // 2)) for n in range(6)]
    scenes, pickled = [], []
    for frame in frames:
        scenes.append(tracker.segment(frame))
        pickled.append(pickle.dumps(scenes[-1]))
        frame.depth[:], frame.rgb[:] = 0, 0
    for scene, early in zip(scenes, map(pickle.loads, pickled), strict=True):
        for name in "labels", "probabilities", "instances", "height":
            np.testing.assert_array_equal(getattr(scene, name), getattr(early, name))
    tracker.segment(look().frame).labels[:] = 0
    assert tracker.segment(look().frame).labels.all()


def test_any_frame_may_follow_any_other():
    frame, large = posed(look()), posed(look(size=(320, 180)))
    others = [
        large,
        replace(frame, depth=None),
        replace(frame, camera=None),
        replace(frame, depth=np.zeros_like(frame.depth)),
        ds.Frame(frame.rgb),
        ds.Frame(np.zeros((1, 300, 3), np.uint8), np.ones((1, 300))),
        replace(frame, rgb=np.zeros_like(frame.rgb)),
    ]
    tracker = ds.Tracker(painted_model())
    for other in others:
        for shown in frame, other, other, replace(other, pose=None):
            scene = tracker.segment(shown)
            assert scene.labels.shape == scene.instances.shape == shown.rgb.shape[:2]
            assert not scene.changes
            if scene.floor.source is not None:
                assert scene.floor.camera_height == pytest.approx(1.2, abs=0.03)
    assert np.mean(tracker.segment(frame).labels == true_labels(look())) > 0.99


@pytest.mark.parametrize("count", [1, 2, 200])
def test_any_number_of_classes(count):
    names = ("void", *(f"class {n}" for n in range(count)))
    engine = painted_model(
        lambda _, x: replace(x, scores=x.scores[::4, ::4, :1] * np.ones(count, "f"))
    )
    model = Model(engine.card, engine.engine, ClassSet(names, tuple(range(count + 1))))
    model.finder = SimpleNamespace(find=lambda scene: [])
    tracker = ds.Tracker(model)
    for yaw in 0, 0.5, 5:
        scene = tracker.segment(posed(look(yaw=yaw)))
        assert scene.is_fresh == (yaw != 0.5)
        np.testing.assert_allclose(scene.probabilities, np.full((30, 40, count), 1 / count), 1e-3)


def test_what_is_no_model_or_frame_is_refused():
    with pytest.raises(ds.InputError, match="give Tracker"):
        ds.Tracker("fast")
    with pytest.raises(ds.InputError, match="give Frame"):
        ds.Tracker(painted_model()).segment(look().frame.rgb)


def test_memory_stays_flat_while_views_never_connect():
    rng, tracker = np.random.default_rng(0), ds.Tracker(painted_model())
    views = [
        rooms.render(CUPBOARDS, *rng.uniform((0.5, -30), (2, 50)), size=(80, 60)) for _ in "abc"
    ]

    def held(rounds):
        for _ in range(rounds):
            for room in views:
                for _ in range(2):
                    tracker.segment(room.frame)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held(1)
    tracemalloc.start()
    try:
        assert held(2) > held(3) - 1_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def kitchen(data):
    rows = sequences.posed_frames(data / "sequences" / "kitchen_30hz")
    return [replace(frame, pose=pose) for frame, pose in rows][14:34]


@pytest.fixture(scope="module")
def singles(fast, kitchen):
    return list(fast.segment_many(kitchen))


@pytest.mark.parametrize("has_poses", [True, False])
def test_a_real_recording_is_steadied(fast, kitchen, singles, has_poses):
    tracker = ds.Tracker(fast)
    scenes = [tracker.segment(x if has_poses else replace(x, pose=None)) for x in kitchen]
    assert flips(kitchen, scenes) < flips(kitchen, singles) / 2
    assert np.mean([a.labels == b.labels for a, b in zip(scenes, singles, strict=True)]) > 0.85
    assert np.mean([scene.is_fresh for scene in scenes]) < 0.4
    switched, followed = id_switches(kitchen, scenes)
    assert followed > 200 and switched < 0.01 * followed
    assert not any(scene.changes for scene in scenes)


def test_the_turn_of_a_camera_is_not_searched_again(fast, kitchen, monkeypatch):
    passes, encode = [], fast.engine.encode
    monkeypatch.setattr(fast.engine, "encode", lambda x: passes.append(1) or encode(x))
    tracker, frames = ds.Tracker(fast), [sequences.turned(x, 1) for x in kitchen[::6]]
    tracker.segment(frames[0])
    assert len(passes) > 1
    passes.clear()
    scenes = [tracker.segment(frame) for frame in frames[1:]]
    assert [scene.features.quarter_turns for scene in scenes] == [3, 3, 3]
    assert len(passes) == 3
    assert np.mean(scenes[-1].labels == fast.segment(frames[-1]).labels) > 0.85
