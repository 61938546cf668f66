import json
from dataclasses import replace

import numpy as np
import pytest
from rooms import Box, render
from sequences import turned

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.geometry.floor import Mount
from depthsight.geometry.turns import turn_vector
from depthsight.model import turning
from depthsight.model.model import MountWarning
from depthsight.model.torch.engine import load_engine
from depthsight.model.turn_judge import ANY_TURN, right_turns
from depthsight.model.turning import TurnSearch, bears_out

UP = np.array([0, -1.0, 0])


@pytest.fixture(scope="module")
def frames(unpacked):
    dataset = open_dataset(unpacked / "nyuv2")
    return [dataset.read(name).frame for name in dataset.test[::8]]


@pytest.fixture
def passes(fast, monkeypatch):
    """The shape of each picture that goes through the encoder."""
    shapes, encode = [], fast.engine.encode
    monkeypatch.setattr(fast.engine, "encode", lambda x: shapes.append(x.shape) or encode(x))
    return shapes


def assert_same_turned(scene, upright, turns):
    assert np.mean(np.rot90(scene.labels, -turns) == upright.labels) > 0.995
    assert scene.floor.seen == upright.floor.seen
    if upright.floor.seen:
        assert scene.floor.up == pytest.approx(turn_vector(upright.floor.up, turns), abs=1e-3)
        np.testing.assert_allclose(np.rot90(scene.height, -turns), upright.height, atol=0.01)


UPRIGHT, UPSIDE_DOWN, UNSURE = (0.97, 0.01, 0.01, 0.01, 0), (0, 0, 1, 0, 0), (0.3, 0.2, 0.3, 0.2, 0)


def search(chances):
    """The turns that are tried, where `chances[turns]` is what each shows."""
    state, tried = TurnSearch(), [0]
    while not state.accepts_chances(np.array(chances[state.turns], float)):
        tried.append(state.turns)
    return tried


def test_the_search_stops_at_once_for_upright_doubtful_and_steep_views():
    doubtful, steep = (0.7, 0.1, 0.1, 0.1, 0), (0, 0, 0.6, 0.1, 0.3)
    assert search([UPRIGHT]) == search([doubtful]) == search([steep]) == [0]


def test_the_search_mends_a_guess_to_the_wrong_side():
    assert search([(0, 0.6, 0, 0.4, 0), UPSIDE_DOWN, None, UPRIGHT]) == [0, 1, 3]


def test_the_search_comes_back_when_no_turn_is_better():
    assert search([(0.3, 0.1, 0.5, 0.1, 0), None, UNSURE, None]) == [0, 2, 0]
    tried = search([(0, 0.3, 0.4, 0.3, 0), *[(0.25, 0.25, 0.25, 0.25, 0)] * 3])
    assert (sorted(tried[:4]), tried[4:]) == ([0, 1, 2, 3], [0])


@pytest.mark.parametrize("turns", range(4))
def test_the_right_turn_undoes_the_cameras_unless_it_looks_down(turns):
    assert right_turns(turn_vector(UP, turns))[-turns % 4] > 0.99
    assert right_turns(turn_vector(np.array([0, -0.2, -0.98]), turns))[ANY_TURN] == 1


def test_a_floor_needs_an_upright_picture_that_agrees_with_its_normal():
    assert bears_out(np.array(UPRIGHT), UP)
    assert not bears_out(np.array(UPSIDE_DOWN), UP)
    for wall in (1, 0, 0), (0, 0, -1):
        assert not bears_out(np.array(UPRIGHT), np.array(wall, float))


def test_a_view_from_above_stays_as_it_came(fast, sensors, passes):
    case = next(
        x for x in json.loads((sensors / "expected.json").read_text()) if x["name"] == "graspnet"
    )
    camera = sensors / case["calibration"] if case["calibration"] else case["intrinsics"]
    scene = fast.segment(ds.read_frame(sensors / case["rgb"], sensors / case["depth"], camera))
    assert (scene.features.quarter_turns, len(passes)) == (0, 1)


def test_upright_frames_take_one_pass(fast, frames, passes):
    assert [fast.segment(frame).features.quarter_turns for frame in frames] == [0] * len(frames)
    assert len(passes) == len(frames)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_search_that_comes_back_reuses_its_first_pass(fast, frames, passes, monkeypatch, batch):
    engine = fast.engine if batch == 1 else load_engine(fast.engine.weights, "cpu", half=False)
    expected = engine.predict(frames[:batch], Mount())
    doubt = (0.3, 0.1, 0.5, 0.1, 0)
    answers = iter([*[UPRIGHT, doubt, doubt][-batch:], *[UNSURE] * 4])
    monkeypatch.setattr(turning, "turn_chances", lambda *_: np.array(next(answers), float))
    for found, right in zip(engine.predict(frames[:batch], Mount()), expected, strict=True):
        assert found.features.quarter_turns == 0
        np.testing.assert_allclose(found.scores, right.scores, atol=0.01)
    assert batch > 1 or len(passes) == 1 + 2


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_turn_is_found(fast, frames, turns):
    scenes = [fast.segment(turned(frame, turns)) for frame in frames]
    found = [i for i, scene in enumerate(scenes) if scene.features.quarter_turns == 4 - turns]
    assert len(found) >= len(frames) - 1 >= 3
    for scene, upright in ((scenes[i], fast.segment(frames[i])) for i in found[:2]):
        assert np.array_equal(scene.features.cues, upright.features.cues)
        assert_same_turned(scene, upright, turns)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_known_up_takes_one_pass(fast, passes, turns):
    room = render([Box((0.3, 2.5), (0.8, 0.6, 0.7))], 0.5, 15, roll=4)
    frame, up = turned(room.frame, turns), turn_vector(room.up, turns)
    upright = fast.segment(room.frame, up=room.up)
    assert_same_turned(fast.segment(frame, up=up), upright, turns)
    assert_same_turned(fast.segment(replace(frame, up=up)), upright, turns)
    assert passes == [passes[0]] * 3


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_paper_model_turns_by_a_known_up(frames, turns):
    model, frame = ds.load("paper"), frames[0]
    scene = model.segment(replace(turned(frame, turns), up=turn_vector(UP, turns)))
    upright = model.segment(replace(frame, up=UP))
    assert_same_turned(scene, upright, turns)
    marks = [np.zeros(one.labels.shape, bool) for one in (scene, upright)]
    for mark, one in zip(marks, (scene, upright), strict=True):
        x, y = one.windows[0, :2]
        rows, columns = np.indices(mark.shape)
        mark |= np.hypot(columns - x, rows - y) < 30.3
    assert marks[1].any() and np.array_equal(np.rot90(marks[0], -turns), marks[1])


def test_a_batch_may_mix_turns(fast, frames):
    engine = load_engine(fast.engine.weights, "cpu", half=False)
    batch = [frames[0], turned(frames[0], 2), frames[1]]
    first, second, third = ds.Model(fast.card, engine, fast.classes).segment_many(batch)
    assert [scene.features.quarter_turns for scene in (first, second, third)] == [0, 2, 0]
    assert_same_turned(second, first, 2)
    assert np.mean(third.labels == fast.segment(frames[1]).labels) > 0.9


def test_a_contradicted_mount_warns_in_the_frames_own_axes(fast):
    room = render([Box((0.3, 2.5), (0.8, 0.6, 0.7))], 0.4, 0)
    with pytest.warns(MountWarning, match="0.4 m below the camera, with up along 0,1,0"):
        floor = fast.segment(turned(room.frame, 2), camera_height=1.2, up=-UP).floor
    assert (floor.seen, floor.source, floor.camera_height) == (False, "mount", 1.2)
