"""Label a frame with an exported `fast`, `best` or own model under ONNX Runtime.

    depthsight export --out exported
    python examples/onnx_runtime.py exported rgb.png depth.png camera.yaml labels.png

Everything that the networks are given is spelled out here, to be ported. From depthsight it takes
only the file reader and the geometry (normals and the floor fit), which are NumPy and OpenCV.
"""

import argparse
import json
import math
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from depthsight import read_frame
from depthsight.geometry.floor import find_floor
from depthsight.geometry.points import Surface


class ExportedModel:
    """The encoder, then the floor fit, then the head."""

    def __init__(self, folder, providers=("CPUExecutionProvider",), options=None):
        folder = Path(folder)
        self.card = json.loads((folder / "card.json").read_bytes())
        if self.card["kind"] != "tokens":
            raise ValueError(f"{folder}: this example runs fast, best and models trained from them")
        self.encoder, self.head = (
            onnxruntime.InferenceSession(folder / name, options, list(providers))
            for name in ("encoder.onnx", "head.onnx")
        )
        graphs = self.card["export"]["graphs"]
        self.picture_size = tuple(graphs["encoder.onnx"]["inputs"]["picture"]["shape"][2:0:-1])
        self.cue_size = tuple(graphs["head.onnx"]["inputs"]["cues"]["shape"][:1:-1])

    def segment(self, rgb, depth=None, camera=None):
        """Class ids, which index the card's `class_names`, for uint8 RGB and float32 metres."""
        picture = shrink(rgb, self.picture_size)
        tokens, probe = self.encoder.run(["tokens", "probe"], {"picture": picture[None]})
        colour = (cv2.resize(picture, self.cue_size).astype(np.float32) - 116) / 64
        maps = dict(zip(("red", "green", "blue"), cv2.split(colour), strict=True))
        if depth is not None:
            surface = Surface.from_depth(depth, camera, self.cue_size)
            floor_chance = cv2.resize(0.5 + 0.5 * np.tanh(probe[0, 0] / 2), self.cue_size)
            maps |= depth_cues(surface) | height_cues(surface, *find_floor(surface, floor_chance))
        unknown = np.zeros(self.cue_size[::-1])
        cues = np.array([maps.get(name, unknown) for name in self.card["export"]["cues"]], "f4")
        (scores,) = self.head.run(["scores"], {"tokens": tokens, "cues": cues[None]})
        return best_classes(scores[0], rgb.shape[1::-1])


def shrink(rgb, size):
    """Halve while that stays at least `size`, then resize bilinearly."""
    while rgb.shape[1] // 2 >= size[0] and rgb.shape[0] // 2 >= size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(rgb, size)


def depth_cues(surface):
    """The cues that need depth alone. Each is 0 in holes."""
    known = (surface.depth > 0).astype(np.float32)
    log_depth = known * np.log(surface.depth.clip(0.2, 20) / 2.5)
    nearby = cv2.blur(log_depth, (9, 9)) / cv2.blur(known, (9, 9)).clip(min=1e-3)
    return {
        "has depth": known,
        "log depth": log_depth,
        "relief": known * np.tanh(20 * (log_depth - nearby)),
        **{f"normal {axis}": plane for axis, plane in zip("xyz", surface.normals, strict=True)},
    }


def height_cues(surface, floor, up):
    """The cues that need the up direction and, for the last two, the floor."""
    if up is None:
        return {}
    known = surface.depth > 0
    height = np.tensordot(up, surface.points, 1) + (floor.camera_height or 1.3)
    cues = {
        "has up": known,
        "facing up": np.tensordot(up, surface.normals, 1),
        "height": known * (height.clip(-0.5, 3.5) - 1),
    }
    if floor.camera_height is not None:
        cues |= {"has floor": known, "near floor": known * 2 / (1 + 200 * height**2)}
    return cues


def best_classes(scores, size):
    """Ids from 1: the best of the (h, w, classes) scores after resizing them bilinearly.

    They are enlarged by an even factor of at most 8, and the labels go the rest of the way. A pixel
    chooses among the classes that win at the four scores around it.
    """
    factor = min(8, 2 * math.ceil(size[0] / scores.shape[1] / 2))
    best, planes = scores.argmax(2), {}
    for index in np.unique(best):
        pair = np.dstack([scores[..., index], best == index])
        score, wins_nearby = cv2.split(cv2.resize(pair, None, fx=factor, fy=factor))
        planes[index + 1] = np.where(wins_nearby > 0, score, -np.inf)
    labels = np.array(list(planes), np.uint8)[np.dstack(list(planes.values())).argmax(2)]
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("export", "rgb", "depth", "camera", "labels"):
        parser.add_argument(name)
    parser.add_argument("--provider", default="CPUExecutionProvider")
    options = parser.parse_args()
    frame = read_frame(options.rgb, options.depth, options.camera)
    model = ExportedModel(options.export, [options.provider])
    labels = model.segment(frame.rgb, frame.depth, frame.camera)
    if not cv2.imwrite(options.labels, labels):
        parser.error(f"cannot write {options.labels}")
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        print(f"{100 * count / labels.size:5.1f}%  {model.card['class_names'][label]}")


if __name__ == "__main__":
    main()
