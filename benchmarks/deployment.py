"""The occupancy grid's cost, and the export's labels and speed under ONNX Runtime.

python benchmarks/deployment.py NYUV2 [--model fast] [--frames 30]
"""

import argparse
import dataclasses
import runpy
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from timing import side_by_side, yardstick_job

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.model.export import export_model
from depthsight.papers.object_net.scores import evenly

EXAMPLE = Path(__file__).parents[1] / "examples" / "onnx_runtime.py"


def exported(model, precision, threads):
    """A function that labels a frame as the example does."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with tempfile.TemporaryDirectory() as folder:
        export_model(model, folder, precision=precision)
        example = runpy.run_path(str(EXAMPLE))["ExportedModel"](folder, options=options)
    return lambda frame: example.segment(frame.rgb, frame.depth, frame.camera)


def report_agreement(frames, title, example, references):
    labels = [example(frame) for frame in frames]
    for name, reference in references.items():
        same = 100 * np.equal(labels, reference).mean((1, 2))
        print(f"{title} export, {name} model: {same.mean():.2f}%, worst frame {same.min():.2f}%")


def report_speed(frame, example, model, threads):
    scene = model.segment(frame, camera_height=1.3, up=(0, -1, -0.2))
    jobs = {
        "yardstick": yardstick_job(threads),
        "segment": lambda: model.segment(frame),
        "the example": lambda: example(frame),
        "occupancy grid, with height": lambda: ds.occupancy_grid(dataclasses.replace(scene)),
    }
    times = side_by_side(list(jobs.values()), 12)
    for name, ms in zip(jobs, times, strict=True):
        print(f"{name}: {ms:.1f} ms, {ms / times[0]:.2f} yardsticks")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    dataset = open_dataset(options.dataset)
    frames = [dataset.read(name).frame for name in evenly(dataset.test, options.frames)]
    precisions = {"float32": "float32", "default": None}
    models = {
        name: ds.load(options.model, threads=options.threads, precision=precision)
        for name, precision in precisions.items()
    }
    references = {name: [m.segment(frame).labels for frame in frames] for name, m in models.items()}
    for name, precision in precisions.items():
        example = exported(options.model, precision, options.threads)
        report_agreement(frames, name, example, references)
    report_speed(frames[0], example, models["default"], options.threads)


if __name__ == "__main__":
    main()
