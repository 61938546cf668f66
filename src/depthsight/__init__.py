"""Classes, floor, height and objects from one colour-and-depth frame."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from depthsight.errors import DepthsightError, InputError, MissingExtraError, ModelError

if TYPE_CHECKING:
    from depthsight.frame import Camera, Frame
    from depthsight.geometry.grid import occupancy_grid
    from depthsight.io.read import read_frame, read_frames
    from depthsight.mapping.map import Map
    from depthsight.mapping.tracking.tracker import Tracker
    from depthsight.model.loading import load
    from depthsight.model.model import Model
    from depthsight.naming.gallery import Gallery
    from depthsight.naming.vocabulary import Vocabulary
    from depthsight.scene import Floor, Scene, SceneObject

__version__ = "0.3.0"
__all__ = [
    "Camera",
    "DepthsightError",
    "Floor",
    "Frame",
    "Gallery",
    "InputError",
    "Map",
    "MissingExtraError",
    "Model",
    "ModelError",
    "Scene",
    "SceneObject",
    "Tracker",
    "Vocabulary",
    "load",
    "occupancy_grid",
    "read_frame",
    "read_frames",
]

# Imported on first use, so that the command line starts without NumPy, OpenCV or OpenVINO.
_HOMES = {
    "Camera": "frame",
    "Frame": "frame",
    "Floor": "scene",
    "Scene": "scene",
    "SceneObject": "scene",
    "Model": "model.model",
    "load": "model.loading",
    "Gallery": "naming.gallery",
    "Vocabulary": "naming.vocabulary",
    "Tracker": "mapping.tracking.tracker",
    "Map": "mapping.map",
    "occupancy_grid": "geometry.grid",
    "read_frame": "io.read",
    "read_frames": "io.read",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'depthsight' has no attribute {name!r}")
    return getattr(import_module(f"depthsight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
