"""Everything that decides a frame's results, apart from the frame."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from depthsight.errors import InputError
from depthsight.frame import Frame
from depthsight.geometry.floor import Floor, Mount
from depthsight.geometry.region import Region
from depthsight.io.writers.record import stored_scene
from depthsight.model.backbone import Backbone
from depthsight.model.cache import digest
from depthsight.model.folder import VARIANTS, find_model, open_model

_MODEL_FILES = (".json", ".safetensors", ".onnx")
_LONGEST_METRES = 100  # a greater length is meant in other units


@dataclass(frozen=True)
class Settings:
    """The model and the outputs of a run. It is small, and travels to a cluster's workers.

    Attributes:
        outputs: the kinds of file to make, from `outputs.ENDINGS`.
        objects: whether to look for objects.
        grid: the arguments of `occupancy_grid` that were given, with their values.
        within: where the objects that are kept lie.
        ignore: where the robot's own body is, which is no object and no obstacle.
        names: the words by which objects are named, where the gallery does not know them.
        track: whether a sequence's frames go through one tracker.
        tight_boxes: whether to fit, report and draw the boxes that are turned freely.
    """

    model: str = "fast"
    classes: int | None = None
    device: str = "cpu"
    threads: int | None = None
    backbone: Path | None = None
    gallery: Path | None = None
    camera_height: float | None = None
    up: tuple[float, ...] | None = None
    outputs: tuple[str, ...] = ("labels", "overlay", "height")
    objects: bool = True
    grid: tuple[tuple[str, float], ...] = ()
    within: Region | None = None
    ignore: tuple[Region, ...] = ()
    tight_boxes: bool = False
    names: tuple[str, ...] = ()
    track: bool = False

    @property
    def gives_names(self) -> bool:
        return self.gallery is not None or bool(self.names)

    def check(self) -> None:
        """Refuse what would fail for every frame."""
        Mount.checked(self.camera_height, self.up)
        self.class_names()
        self.gallery_file()
        if self.grid:
            self._check_grid()

    def _check_grid(self) -> None:
        from depthsight.geometry.grid import occupancy_grid

        for name, metres in self.grid:
            if not 0 < metres < _LONGEST_METRES:
                option = name.replace("_", "-")
                raise InputError(
                    f"--{option} is {metres:g}; give metres, over 0 and under {_LONGEST_METRES}."
                )
        blank = Frame(np.zeros((1, 1, 3), np.uint8))  # the grid checks them against each other
        scene = stored_scene(blank, np.ones((1, 1), np.uint8), ("void", "blank"), Floor(), [])
        occupancy_grid(scene, ignore=(), **dict(self.grid))

    def class_names(self) -> tuple[str, ...]:
        """The names of the labels, without loading the model."""
        return open_model(self.model)[1].class_set(self.classes).names

    def gallery_file(self) -> Path | None:
        """The file that holds the gallery's views, checked without loading a network."""
        if self.gallery is None:
            return None
        from depthsight.naming.database import ViewDatabase

        return ViewDatabase(self.gallery, create=False).path

    def object_names(self) -> list[str]:
        """Every name that an object may be given, without loading a network."""
        if self.gallery is None:
            return [*self.names]
        from depthsight.naming.database import ViewDatabase

        return [*ViewDatabase(self.gallery, create=False).counts(), *self.names]

    def absolute(self) -> "Settings":
        """The same settings for a process that has another working folder."""
        folder = find_model(self.model)
        return replace(
            self,
            model=str(folder.resolve()) if folder == Path(self.model) else self.model,
            backbone=self.backbone and self.backbone.resolve(),
            gallery=self.gallery and self.gallery.resolve(),
        )

    def model_identity(self) -> str:
        """A name for this code and the model's content, the same on every machine."""
        files = sorted(x for x in find_model(self.model).iterdir() if x.suffix in _MODEL_FILES)
        return digest(code_identity(), VARIANTS.get(self.model), *files)

    def identity(self) -> str:
        """A name that changes with anything here that changes a frame's scene."""
        backbone = open_model(self.model)[1].backbone
        weights = None
        if backbone is not None and Backbone.named_folder(self.backbone):
            weights = file_state(backbone.locate(self.backbone))
        gallery = (file := self.gallery_file()) and file_state(file)
        options = (
            self.classes,
            self.device,
            self.camera_height,
            self.up,
            self.within,
            self.ignore,
            self.track,
        )
        return digest(self.model_identity(), weights, gallery, self._words_identity(), options)

    def _words_identity(self) -> object:
        if not self.names:
            return None
        from depthsight.naming.siglip import Siglip

        return self.names, Siglip(backbone=self.backbone).identity

    def outputs_identity(self) -> str:
        """A name for what is written of a scene."""
        return digest(self.outputs, self.objects, self.grid, self.tight_boxes)


@cache
def code_identity() -> str:
    """A name for depthsight's own source: installs from git differ under one version number."""
    return digest(*sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix))


def file_state(path: Path) -> object:
    """A value that changes when a file is changed or replaced."""
    stat = path.stat()
    return path.name, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
