import itertools
import os

import pytest

from depthsight.model.folder import find_model, whole_model

OLD = {"card.json": "old", "tensors.safetensors": "old", "head.onnx": "old"}
NEW = {"card.json": "new", "tensors.safetensors": "new", "network.onnx": "new"}


class Killed(BaseException):
    pass


def publish(out, files):
    with whole_model(out) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def model_in(out):
    return {p.name: p.read_text() for p in find_model(out).glob("[!.]*") if p.suffix != ".txt"}


def test_a_model_that_is_replaced_is_whole_wherever_the_process_stops(tmp_path, monkeypatch):
    seen = []
    for last in itertools.count():
        out, calls = tmp_path / str(last), itertools.count()
        publish(out, OLD)
        (out / "notes.txt").write_text("mine")

        def until_killed(action, calls=calls, last=last):
            def act(*arguments, **options):
                if next(calls) >= last:
                    raise Killed
                return action(*arguments, **options)

            return act

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink", "rmdir"):
                patch.setattr(os, name, until_killed(getattr(os, name)))
            try:
                publish(out, NEW)
                break
            except Killed:
                seen.append(model_in(out))
        publish(out, NEW)
        assert (find_model(out), model_in(out)) == (out, NEW)
    assert seen[0] == OLD
    assert seen[-1] == NEW
    assert all(model in (OLD, NEW) for model in seen)
    assert sorted(p.name for p in out.iterdir()) == sorted([*NEW, "notes.txt"])


def test_a_failure_while_writing_leaves_the_old_model(tmp_path):
    publish(tmp_path, OLD)
    with pytest.raises(OSError, match="No such"):
        publish(tmp_path, NEW | {"no/such": "new"})
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == OLD
