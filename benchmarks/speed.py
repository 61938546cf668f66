"""Time from arrays to labels in yardsticks, stage by stage, with any other network beside ours.

python benchmarks/speed.py NYUV2 [--model NAME[:TOKENS] ...] [--peer FILE ...]

Each job takes 24 test frames in turn, and its median is given.
"""

import argparse
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import onnxruntime
from timing import side_by_side, yardstick_job

import depthsight as ds
from depthsight.datasets.open import open_dataset
from depthsight.geometry.floor import Mount
from depthsight.model import labels
from depthsight.model.openvino.runtime import openvino, settings
from depthsight.model.tokens import TokenEngine, observe


def from_arrays(frames):
    return (ds.Frame(frame.rgb, frame.depth, frame.camera) for frame in frames)


def one_by_one(model, frames, result):
    source = from_arrays(cycle(frames))
    return lambda: getattr(model.segment(next(source)), result)


def many(model, frames, result):
    scenes = model.segment_many(from_arrays(frames))
    return sum(len(getattr(scene, result)) for scene in scenes)


def stages(engine, frame):
    picture = engine.picture(frame)
    tokens, probe = engine.encode(picture[None])
    cues = engine.cues([observe(frame, picture, probe[0], Mount())])
    scores = engine.decode(tokens, cues)[0]
    return {
        "check the arrays": lambda: ds.Frame(frame.rgb, frame.depth, frame.camera),
        "resize colour": lambda: engine.picture(frame),
        "backbone and probe": lambda: engine.encode(picture[None]),
        "normals, floor, cues": lambda: engine.cues([observe(frame, picture, probe[0], Mount())]),
        "head": lambda: engine.decode(tokens, cues),
        "labels at full size": lambda: labels.decide(scores, frame.size),
    }


def peer_settings(path, threads):
    """The network alone, on random input, in each setting that this CPU offers."""
    core, jobs = openvino().Core(), {}
    graph, rng = core.read_model(path), np.random.default_rng(0)
    data = [rng.random(list(i.shape)).astype(i.element_type.to_dtype()) for i in graph.inputs]
    has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    for precision in ["f32", "bf16"] if has_bf16 else ["f32"]:
        config = settings(threads) | {"INFERENCE_PRECISION_HINT": precision}
        request = core.compile_model(graph, "CPU", config).create_infer_request()
        jobs[f"OpenVINO {precision}"] = lambda request=request: request.infer(
            data, share_inputs=True, share_outputs=True
        )
    if path.suffix == ".onnx":
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        feed = {i.name: value for i, value in zip(session.get_inputs(), data, strict=True)}
        jobs["ONNX Runtime"] = lambda: session.run(None, feed)
    return {f"{path.name}, {setting}": job for setting, job in jobs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nyuv2")
    parser.add_argument("--model", nargs="+", default=["fast"], help="the first also in detail")
    parser.add_argument("--peer", nargs="+", type=Path, default=[], help="ONNX or OpenVINO IR")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=24)
    options = parser.parse_args()

    data = open_dataset(options.nyuv2)
    frames = [data.read(name).frame for name in data.test[::27][:24]]
    jobs, counts = {"yardstick": yardstick_job(options.threads)}, {}
    for given in options.model:
        name, _, tokens = given.partition(":")
        model = ds.load(name, threads=options.threads, tokens=int(tokens) if tokens else None)
        jobs[given] = one_by_one(model, frames, "labels")
        if given != options.model[0]:
            continue
        jobs["  with objects"] = one_by_one(model, frames, "objects")
        for result in "labels", "objects":
            jobs[f"  segment_many, {result}"] = partial(many, model, 2 * frames, result)
            counts[f"  segment_many, {result}"] = 2 * len(frames)
        if isinstance(model.engine, TokenEngine):
            jobs |= {f"  {stage}": job for stage, job in stages(model.engine, frames[0]).items()}
    for path in options.peer:
        jobs |= peer_settings(path, options.threads)

    times = side_by_side(list(jobs.values()), options.repeats)
    print(openvino().Core().get_property("CPU", "FULL_DEVICE_NAME"))
    for name, total in zip(jobs, times, strict=True):
        ms = total / counts.get(name, 1)
        print(f"{name:40} {ms:8.2f} ms {ms / times[0]:7.3f} yardsticks")


if __name__ == "__main__":
    main()
