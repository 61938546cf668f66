import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch.distributed
from hypothesis import given
from hypothesis import strategies as st
from labelled import NAMES, edit_masks, write_folder

import depthsight
from depthsight.cli.train import train
from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError
from depthsight.model.card import Card
from depthsight.model.folder import TENSORS, find_model, read_tensors
from depthsight.training import loop
from depthsight.training.own import starting_weights, teach, train_own
from depthsight.training.own.features import FeatureCache
from depthsight.training.own.frames import hold_out_frames, select_frames
from depthsight.training.own.head import OwnRecipe
from depthsight.training.own.score import score_model

# A short run that saves after each step, and is killed after step `sys.argv[3]`.
SHORT_RUN = """
import os, signal, sys
from pathlib import Path
from depthsight.datasets.open import open_dataset
from depthsight.training import loop
from depthsight.training import own

save, loop._CHECKPOINT_SECONDS = loop._Run.save, -1

def save_and_stop(run, path):
    save(run, path)
    print(run.step, flush=True)
    if run.step == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)

loop._Run.save = save_and_stop
data, recipe = open_dataset(sys.argv[1], depth_unit="mm"), own.OwnRecipe(12, most_views=3)
own.teach(data, Path(sys.argv[2]), own.starting_weights("fast"), recipe)
"""


def launch(folder, out, kill_after=0, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", SHORT_RUN, folder, out, str(kill_after)],
        env=os.environ | {"OMP_NUM_THREADS": "1"} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def ended(process, status=0):
    """The steps that it saved."""
    try:
        steps, report = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, report
    return list(map(int, steps.split()))


def short_run(folder, out):
    """The same run in this process, and what it reported."""
    lines, threads = [], torch.get_num_threads()
    data, recipe = open_dataset(folder, depth_unit="mm"), OwnRecipe(12, most_views=3)
    torch.set_num_threads(1)
    try:
        teach(data, out, starting_weights("fast"), recipe, report=lines.append)
    finally:
        torch.set_num_threads(threads)
    return "\n".join(lines)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A data set with a class that has no pixels, its rooms, its model, and what was reported."""
    folder, out = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("model")
    rooms = write_folder(folder, 4, (320, 240))
    (folder / "classes.txt").write_text("\n".join([*NAMES, "forklift [red]"]))
    return folder, rooms, out, short_run(folder, out)


def test_the_model_knows_the_new_classes(trained):
    _, rooms, out, report = trained
    card = Card.read(out)
    assert card.recipe["held_out"] == ["0004"]
    assert "never predicted: forklift [red]" in report
    scene = depthsight.load(out).segment(rooms["0004"].frame)
    assert scene.class_names == (*NAMES, "forklift [red]")
    assert set(np.unique(scene.labels)) == {1, 2, 3}
    assert (scene.labels == rooms["0004"].ids + 1).mean() > 0.9
    assert card.scores["training"][-1]["loss"] < card.scores["training"][0]["loss"]
    assert any(name.endswith(".ranges") for name in read_tensors(out))
    assert [path.name for path in sorted(out.glob("*.png"))] == ["confusion-4.png", "curves.png"]
    assert not list(out.glob(".*"))


def test_evaluate_scores_the_held_out_frames_without_pytorch(trained, tmp_path):
    folder, _, out, _ = trained
    code = "import sys; sys.modules['torch'] = None; from depthsight.cli.main import main; main()"
    command = "evaluate", folder, "--model", out, "--depth-unit", "mm", "--out", tmp_path, "--json"
    record = json.loads(subprocess.check_output([sys.executable, "-c", code, *command]))
    assert (record["split"], record["frames"]) == ("validation", 1)
    assert record["miou"] == pytest.approx(Card.read(out).scores["validation"]["miou"], abs=0.05)


def test_a_killed_run_resumes_to_the_same_weights(trained, tmp_path, monkeypatch):
    folder, _, out, _ = trained
    ended(launch(folder, tmp_path, kill_after=5), -signal.SIGKILL)
    assert not (tmp_path / "card.json").exists()
    min(tmp_path.glob(".unfinished/*/train/*")).unlink()  # as a kill while encoding leaves it
    descend, steps = loop._Run.descend, []
    monkeypatch.setattr(loop._Run, "descend", lambda *a: (steps.append(a[0].step), descend(*a)))
    assert "Resuming" in short_run(folder, tmp_path)
    assert steps == list(range(5, 12))
    assert (tmp_path / TENSORS).read_bytes() == (out / TENSORS).read_bytes()


def test_two_processes_train_what_one_does(trained, tmp_path):
    """They are started as torchrun starts them, but with a store that listens on loopback only."""
    folder, _, out, _ = trained
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore(
        "127.0.0.1", port, is_master=True, master_listen_fd=listener.detach()
    )
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "TORCHELASTIC_RESTART_COUNT": "0",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    team = [launch(folder, tmp_path, RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"]
    try:
        assert [ended(process) for process in team] == [list(range(1, 13)), []]
    finally:
        team[1].kill()
    one, two = read_tensors(out), read_tensors(tmp_path)
    start = read_tensors(find_model("fast"))
    for name in ("head.project.weight", "head.cues4.0.weight"):
        moved = np.linalg.norm(one[name] - start[name])
        assert np.linalg.norm(one[name] - two[name]) < 0.05 * moved


def test_a_model_is_not_overwritten_unasked(trained, tmp_path):
    folder, _, out, _ = trained
    shutil.copytree(out, tmp_path / "model")
    with pytest.raises(InputError, match="--overwrite"):
        train_own(folder, tmp_path / "model")
    write_folder(tmp_path / "data")
    (tmp_path / "data/labels/0002.png").unlink()
    with pytest.raises(InputError, match=r"0002\.png: missing"):
        train_own(tmp_path / "data", tmp_path / "model", overwrite=True)
    assert (tmp_path / "model" / TENSORS).read_bytes() == (out / TENSORS).read_bytes()
    assert Card.read(tmp_path / "model") == Card.read(out)


def test_a_batch_reads_only_its_own_frames(trained, fast, tmp_path):
    data = open_dataset(trained[0])
    cache = FeatureCache(tmp_path, data.train, (19, 14), views=2)
    cache.fill(data, fast.engine, slice(1, 2))
    batch = cache.batch([1, 1 + len(data.train)])
    assert batch["labels"].shape == (2, 14 * 8, 19 * 8)
    assert not torch.equal(*batch["tokens"])


def test_validation_never_takes_a_class_away_from_training(tmp_path):
    write_folder(tmp_path, 10)
    last = (tmp_path / "labels/0010.png").read_bytes()
    edit_masks(tmp_path, lambda mask: mask * (mask != 3))
    (tmp_path / "labels/0010.png").write_bytes(last)
    frames = select_frames(open_dataset(tmp_path))
    assert frames.validation == ("0009",)
    assert frames.pixels[3] > 0


def test_a_rare_class_is_held_out_too_and_an_earlier_run_keeps_its_frames(tmp_path):
    write_folder(tmp_path, 10)
    kept = {
        x: x.read_bytes() for x in map(tmp_path.joinpath, ("labels/0002.png", "labels/0003.png"))
    }
    edit_masks(tmp_path, lambda mask: mask * (mask != 3))
    for path, content in kept.items():
        path.write_bytes(content)
    data, asked = open_dataset(tmp_path), []
    assert select_frames(data, asked.append).validation == ("0003", "0010")
    begun = select_frames(data, lambda identity: identity == asked[0])
    assert (begun.validation, begun.identity) == (("0010",), asked[0])


@given(st.integers(0, 2**32), st.integers(1, 60))
def test_at_most_a_fifth_is_held_out_and_half_of_each_class_trains(seed, count):
    shows = np.random.default_rng(seed).random((count, 6)) < [1, 0.5, 0.2, 0.1, 0.05, 0.05]
    held = list(hold_out_frames(dict(enumerate(shows))))
    assert len(held) <= 2 * max(1, round(count / 10))
    assert (2 * shows[held].sum(0) <= shows.sum(0)).all()
    assert set(held) >= hold_out_frames(dict(enumerate(shows)), cover=False)


def test_the_closing_score_says_what_it_lacks(trained, tmp_path):
    folder, _, out, report = trained
    assert "On 1 frame held out:" in report and "rests on only 1 frame," in report
    assert "3 of 4 classes: mIoU" in report and "shows them: forklift [red]." in report
    assert "as low as" not in report and "unlabelled do not count" not in report
    data, model = (shutil.copytree(x, tmp_path / x.name) for x in (folder, out))
    frames = select_frames(open_dataset(data))
    edit_masks(data, lambda mask: mask * (mask == 2))
    text = score_model(model, open_dataset(data, depth_unit="mm"), frames, None)
    wall = float(re.search(r"1 of 4 classes: mIoU ([\d.]+)", text)[1])
    assert float(re.search(r"as low as (\d+\.\d)", text)[1]) == pytest.approx(wall / 3, abs=0.1)
    assert "shows them: floor, crate, forklift" in text and "unlabelled do not count" in text


def test_only_the_command_prints_and_it_keeps_to_its_threads(tmp_path, capfd, monkeypatch):
    write_folder(tmp_path / "data", 1)
    descend, threads, before = loop._Run.descend, set(), torch.get_num_threads()
    monkeypatch.setattr(
        loop._Run, "descend", lambda *a: (threads.add(torch.get_num_threads()), descend(*a))
    )
    monkeypatch.setattr(OwnRecipe, "views_a_frame", lambda *_: 1)
    monkeypatch.setenv("FORCE_COLOR", "1")  # as on a terminal
    train_own(tmp_path / "data", tmp_path / "quiet", steps=2, depth_unit="mm", threads=3)
    assert capfd.readouterr() == ("", "")
    train(tmp_path / "data", tmp_path / "logged", steps=2, depth_unit="mm", threads=3)
    log = capfd.readouterr().err
    assert "Training: 1 of 2\nTraining: 2 of 2\n" in log and "There is no score" in log
    assert threads == {3} and torch.get_num_threads() == before


def test_a_changed_mask_is_another_run(tmp_path):
    write_folder(tmp_path)
    before = select_frames(open_dataset(tmp_path)).identity
    assert select_frames(open_dataset(tmp_path)).identity == before
    edit_masks(tmp_path, np.fliplr)
    assert select_frames(open_dataset(tmp_path)).identity != before


@pytest.mark.parametrize(("kept", "cause"), [(0, "no training frame has"), (3, "only 'crate'")])
def test_fewer_than_two_classes_are_refused(tmp_path, kept, cause):
    write_folder(tmp_path)
    edit_masks(tmp_path, lambda mask: mask * (mask == kept))
    with pytest.raises(InputError, match=cause):
        select_frames(open_dataset(tmp_path))
