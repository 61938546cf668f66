"""Time from arrays to labels in yardsticks, stage by stage, with any other network beside ours.

python benchmarks/speed.py RGB DEPTH CAMERA [--model NAME ...] [--tokens N ...] [--peer FILE ...]
"""

import argparse
from pathlib import Path

import numpy as np
import onnxruntime
from timing import side_by_side, yardstick_job

import depthsight as ds
from depthsight.geometry.floor import Mount
from depthsight.model import labels
from depthsight.model.openvino.runtime import openvino, settings
from depthsight.model.tokens import TokenEngine, observe


def whole(model, frame):
    return lambda: model.segment(ds.Frame(frame.rgb, frame.depth, frame.camera)).labels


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
    for name in ("rgb", "depth", "camera"):
        parser.add_argument(name)
    parser.add_argument("--model", nargs="+", default=["fast"])
    parser.add_argument("--tokens", nargs="+", type=int, default=[], help="also, the first model")
    parser.add_argument("--peer", nargs="+", type=Path, default=[], help="ONNX or OpenVINO IR")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=24)
    options = parser.parse_args()

    frame = ds.read_frame(options.rgb, options.depth, options.camera)
    jobs = {"yardstick": yardstick_job(options.threads)}
    for name in options.model:
        model = ds.load(name, threads=options.threads)
        jobs[name] = whole(model, frame)
        if name == options.model[0] and isinstance(model.engine, TokenEngine):
            jobs |= {f"  {stage}": job for stage, job in stages(model.engine, frame).items()}
    for tokens in options.tokens:
        model = ds.load(options.model[0], threads=options.threads, tokens=tokens)
        jobs[f"{options.model[0]}, {tokens} tokens"] = whole(model, frame)
    for path in options.peer:
        jobs |= peer_settings(path, options.threads)

    times = side_by_side(list(jobs.values()), options.repeats)
    print(openvino().Core().get_property("CPU", "FULL_DEVICE_NAME"), frame.size)
    for name, ms in zip(jobs, times, strict=True):
        print(f"{name:40} {ms:8.2f} ms {ms / times[0]:7.3f} yardsticks")


if __name__ == "__main__":
    main()
