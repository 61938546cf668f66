import numpy as np
import pytest

from depthsight.frame import Camera, Frame
from depthsight.pipeline.job import Job
from depthsight.pipeline.outputs import ENDINGS
from depthsight.pipeline.settings import Settings
from depthsight.pipeline.stages import Stages


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (333, 187)])
@pytest.mark.parametrize("metres", [0, 2])
def test_every_file_is_made_for_any_size(model, shape, metres):
    camera = Camera(300, 300, shape[1] / 2, shape[0] / 2)
    frame = Frame(
        np.full((*shape, 3), 200, np.uint8), np.full(shape, float(metres)), camera, pose=np.eye(4)
    )
    settings = Settings("model", outputs=tuple(ENDINGS), camera_height=1, up=(0, -1, 0))
    job = Stages(settings).finish(Job("frame", frame=frame))
    assert job.error is None and set(job.files) == set(ENDINGS) - {"figure"}
    assert job.record["depth"]["median_m"] == (metres or None)
