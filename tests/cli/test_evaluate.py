import shutil
from pathlib import Path

import cv2
import labelled
import painted
import pytest

from depthsight.model import loading


@pytest.fixture
def evaluate(segment, monkeypatch):
    """Runs the command on the painted model, with a data set in `rooms`."""
    monkeypatch.setattr(loading, "load", painted.load)
    labelled.write_folder(Path("rooms"), 2, painted.SIZE)
    Path("rooms/classes.txt").write_text("\n".join(painted.NAMES))
    return lambda *arguments: segment(*arguments, "--json", command="evaluate")


def test_a_plot_that_is_edited_or_of_other_data_is_kept_and_the_scores_are_printed(evaluate):
    [first] = evaluate("rooms").records
    [plot] = map(Path, first["files"])
    assert evaluate("rooms", "--every", 2).status == 0
    before = plot.read_bytes()
    refused = evaluate(shutil.copytree("rooms", "others"))
    assert refused.status == 2 and "another input" in refused.stderr
    assert refused.records == [first | {"files": []}] and plot.read_bytes() == before
    assert evaluate("others", "--overwrite").status == 0
    cv2.imwrite(str(plot), 255 - cv2.imread(str(plot)))
    assert "edited" in evaluate("others").stderr
