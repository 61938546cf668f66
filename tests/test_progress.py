from itertools import count

from depthsight import progress


def test_a_log_gets_a_few_lines_with_the_time_left(capsys, monkeypatch):
    clock = count(100, 2)
    with monkeypatch.context() as patch, progress.displayed(progress.bar_or_lines):
        patch.setattr(progress.time, "monotonic", lambda: next(clock))
        assert list(progress.track(range(60), "Training [x]")) == list(range(60))
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["Training [x]: 1 of 60", "Training [x]: 9 of 60, about 1:42 left"]
    assert lines[-1] == "Training [x]: 60 of 60" and len(lines) == 9


def test_by_default_a_log_gets_nothing(capsys):
    assert list(progress.track(iter("ab"), "Reading")) == ["a", "b"]
    assert capsys.readouterr() == ("", "")
