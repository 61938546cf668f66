"""`--depth-kind ray` reaches the frames of each command that takes it."""

from pathlib import Path
from unittest.mock import Mock

import cv2
import labelled
import numpy as np
import painted
import pytest
from typer.testing import CliRunner

from depthsight.cli import object_view
from depthsight.cli.main import app
from depthsight.geometry.points import rays
from depthsight.model import loading

VIEW = "rooms/rgb/0001.png rooms/depth/0001.png --camera rooms/intrinsics.txt --gallery shelf"


class ReachedError(Exception):
    """Ends a command where it has its data."""


@pytest.fixture
def frame(model, monkeypatch):
    """The one frame of the data set `rooms`, whose file holds the lengths of its rays."""
    for module in loading, object_view:
        monkeypatch.setattr(module, "load", lambda *_, **__: painted.load(model))
    frame = labelled.write_folder(Path("rooms"), 1, (320, 240))["0001"].frame
    x, y = rays(frame.camera, frame.size)
    lengths = frame.depth * np.sqrt(1 + x**2 + y**2)
    cv2.imwrite("rooms/depth/0001.png", np.rint(lengths * 1000).astype(np.uint16))
    return frame


def arguments_of(function, command, monkeypatch):
    monkeypatch.setattr(f"depthsight.{function}", spy := Mock(side_effect=ReachedError))
    with pytest.raises(ReachedError):
        CliRunner().invoke(app, f"{command} --depth-kind ray", catch_exceptions=False)
    return spy.call_args.args


@pytest.mark.parametrize(
    ("command", "function", "place"),
    [
        ("evaluate rooms", "evaluation.segmentation.evaluate", 1),
        ("train rooms --out new", "training.own.teach", 0),
        ("train rooms --out new --recipe fast", "training.tokens.trainer.train_tokens", 0),
        ("train rooms --out new --recipe paper", "papers.windows.training.published.check_unit", 0),
    ],
)
def test_a_data_set(command, function, place, frame, monkeypatch):
    monkeypatch.setattr("depthsight.training.own.starting_weights", Mock())
    monkeypatch.setattr("depthsight.papers.windows.training.published.load", Mock())
    data = arguments_of(function, command, monkeypatch)[place]
    assert np.abs(data.read("0001").frame.depth - frame.depth).max() < 0.001


@pytest.mark.parametrize(("command", "place"), [("enrol crate", 1), ("recognise", 0)])
def test_a_view_of_an_object(command, place, frame, monkeypatch):
    from depthsight.naming.gallery import Gallery

    monkeypatch.setattr(Gallery, "__init__", lambda *_, **__: None)
    function = f"naming.gallery.Gallery.{command.split()[0]}"
    view = arguments_of(function, f"objects {command} {VIEW}", monkeypatch)[place]
    assert np.abs(getattr(view, "frame", view).depth - frame.depth).max() < 0.001
