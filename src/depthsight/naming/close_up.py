"""Finds the objects in a frame that a user gives to be named."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from depthsight.frame import Frame
from depthsight.model.loading import load
from depthsight.scene import Scene

_shared_model = lru_cache(maxsize=2)(load)


def segment_close_up(frame: Frame, threads: int | None, backbone: str | Path | None) -> Scene:
    """With `fast`. The depth's unit is trusted, since a close-up would mislead its check."""
    trusted = replace(frame, unit_assumed=False) if frame.unit_assumed else frame
    return _shared_model("fast", threads=threads, backbone=backbone).segment(trusted)
