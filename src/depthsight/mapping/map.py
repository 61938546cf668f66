"""Many frames as one room: its surfaces with their classes, its things, and where to drive."""

import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from depthsight.errors import InputError
from depthsight.frame import Array
from depthsight.geometry.grid import OccupancyGrid, check_lengths
from depthsight.geometry.poses import PoseCheck
from depthsight.geometry.region import RegionSpec, as_regions
from depthsight.mapping.drivable import drivable
from depthsight.mapping.embeddings import Embeddings
from depthsight.mapping.folder import save_folder
from depthsight.mapping.fusion import Fusion
from depthsight.mapping.labelling import label_voxels
from depthsight.mapping.observation import Observation, observe, why_unusable
from depthsight.mapping.outputs import encode_outputs
from depthsight.mapping.storage import FILE, read_fusion
from depthsight.mapping.surfaces import Surfaces, batches
from depthsight.mapping.things import MapObject, Thing, find_things, measure
from depthsight.naming.search import rank
from depthsight.naming.vocabulary import Vocabulary
from depthsight.scene import Scene

_FINEST, _COARSEST = 0.005, 0.5  # metres
_LONGEST_REACH = 500  # voxels
_POINT = np.dtype([("xyz", "<f8", 3), ("rgb", "u1", 3), ("label", "u1"), ("instance", "<u4")])


class Map:
    """Fuses scenes that have poses. Its methods may be called from several threads.

    Args:
        voxel: metres, the side of the cubes that it is made of.
        reach: metres; greater depths are too noisy to keep. Default: 6, or at most 500 voxels.
        ignore: boxes that hold the robot's own body, as `occupancy_grid` takes them.

    Example:
        room = Map()
        for frame in read_frames("run.mcap", world="odom"):
            room.add(model.segment(frame))
        room.save("room")
    """

    def __init__(
        self,
        voxel: float = 0.04,
        *,
        reach: float | None = None,
        ignore: Iterable[RegionSpec] = (),
    ) -> None:
        if not _FINEST <= voxel <= _COARSEST:
            raise InputError(f"The voxel is {voxel}; give metres from {_FINEST} to {_COARSEST}.")
        longest = _LONGEST_REACH * voxel
        if reach is not None and not 0 < reach <= longest:
            raise InputError(
                f"The reach is {reach}; give metres, over 0 and at most {longest:g} for voxels "
                f"of {voxel:g} m."
            )
        self.fusion = Fusion(float(voxel), float(reach or min(6, longest)))
        self.ignore = as_regions(ignore)
        self._poses = PoseCheck()
        self._lock, self._search_lock = threading.RLock(), threading.Lock()
        self._embeddings = Embeddings()
        self._folder: Path | None = None
        self._answers: _Answers | None = None
        self._revisions: set[str] = set()

    @classmethod
    def open(cls, folder: str | Path, *, ignore: Iterable[RegionSpec] = ()) -> "Map":
        """The map that was saved in `folder`. More scenes extend it."""
        room = cls(ignore=ignore)
        room.fusion, stamp = read_fusion(Path(folder) / FILE)
        room._revisions.add(stamp.revision)
        room._folder = Path(folder).absolute()
        return room

    def __repr__(self) -> str:
        return f"Map({len(self.fusion.voxels)} voxels of {self.voxel:g} m, {self.frames} frames)"

    @property
    def voxel(self) -> float:
        """Metres."""
        return self.fusion.voxel

    @property
    def class_names(self) -> tuple[str, ...]:
        """Those of its scenes; `class_names[id]` names a class."""
        return self.fusion.class_names

    @property
    def world(self) -> str | None:
        """The name of the poses' frame, if a recording gave one."""
        return self.fusion.world

    @property
    def frames(self) -> int:
        """How many scenes it was made from."""
        return self.fusion.frames

    @property
    def skipped(self) -> int:
        """How many scenes it could not use, since they had no pose, depth or calibration."""
        return self.fusion.skipped.total()

    @property
    def skip_reasons(self) -> Counter[str]:
        """`skipped`, by reason."""
        return self.fusion.skipped.copy()

    def add(self, scene: Scene) -> bool:
        """Fuse a scene of a model or a tracker, and say whether it could be used.

        Raises:
            InputError: the poses do not fit the depth, or the scene does not fit the map.
        """
        if not isinstance(scene, Scene):
            raise InputError(f"Got a {type(scene).__name__}; give the Scene of model.segment.")
        with self._lock:
            self._poses.add(scene.frame)
        if reason := why_unusable(scene.frame):
            with self._lock:
                self.fusion.skipped[reason] += 1
            return False
        self.add_observation(observe(scene, self.voxel, self.fusion.reach, self.ignore))
        return True

    def add_observation(self, seen: Observation) -> None:
        """The second half of `add`, for what `observe` made elsewhere."""
        with self._lock:
            self._answers = None
            self.fusion.add(seen)

    @property
    def objects(self) -> list[MapObject]:
        """Each thing once, by id."""
        with self._lock:
            return list(self._now().objects)

    def labels_at(self, points: ArrayLike) -> Array:
        """(N,) class ids at (N, 3) world points; 0 where no surface is within a voxel."""
        with self._lock:
            return self._now().at(self._now().labels, points)

    def object_ids_at(self, points: ArrayLike) -> Array:
        """(N,) ids of `objects` at (N, 3) world points; 0 for none."""
        with self._lock:
            return self._now().at(self._now().ids, points)

    def find(
        self, text: str, *, threads: int | None = None, backbone: str | Path | None = None
    ) -> list[MapObject]:
        """All things, the best for `text` first, each with `score` and `fits`.

        It needs the extra `names`. `threads` and `backbone` are those of `Vocabulary`.
        """
        words, things = Vocabulary([text], threads=threads, backbone=backbone), self.objects
        ranks = rank(text, self._embedded(things, words), words.siglip)
        return [replace(things[r.index], score=r.score, fits=r.fits) for r in ranks]

    def name_objects(self, words: Vocabulary) -> list[MapObject]:
        """Name the things from their best views, and return them. The map keeps the names."""
        things = self.objects
        pairs = zip(things, self._embedded(things, words), strict=True)
        names = {thing.id: words.name_of(views).name for thing, views in pairs}
        with self._lock:
            self.fusion.names = {number: name for number, name in names.items() if name}
            self._answers = None
            return self.objects

    def _embedded(self, things: list[MapObject], words: Vocabulary) -> list[Array]:
        with self._search_lock:  # not the map's own, so that it goes on growing
            return self._embeddings.of(things, words.siglip, self._folder)

    def cloud(self) -> Array:
        """A record of `xyz` in the world, `rgb`, `label` and `instance` for each voxel."""
        with self._lock:
            now = self._now()
            cloud = np.empty(len(now.surfaces.rows), _POINT)
            for at in batches(len(cloud)):
                cloud["xyz"][at] = now.surfaces.world_points(at)
            cloud["rgb"], cloud["label"] = now.surfaces.records["colour"], now.labels
            cloud["instance"] = now.ids
            return cloud

    @property
    def has_floor(self) -> bool:
        """Some frame showed the floor. Without it, the grid is unknown everywhere."""
        with self._lock:
            return self._now().surfaces.ground.is_known

    @property
    def grid_from_world(self) -> Array:
        """4x4, the turn that puts z up. It changes nothing in a world whose z is up."""
        turn = np.eye(4)
        with self._lock:
            turn[:3, :3] = self._now().surfaces.level
        return turn

    def grid(
        self, *, robot_height: float = 1.0, resolution: float = 0.05, step_height: float = 0.04
    ) -> OccupancyGrid:
        """Where a robot can drive, as `occupancy_grid` says it of one frame.

        `grid.at(x, y)` takes the world's x and y if its z is up, or else `grid_from_world`'s.
        """
        check_lengths(robot_height=robot_height, resolution=resolution, step_height=step_height)
        with self._lock:
            return drivable(self._now().surfaces, robot_height, float(resolution), step_height)

    def save(
        self,
        folder: str | Path,
        *,
        robot_height: float = 1.0,
        resolution: float = 0.05,
        step_height: float = 0.04,
        overwrite: bool = False,
    ) -> Path | None:
        """Write the map, `objects.json`, `cloud.ply`, `plan.png`, `map.pgm` and `map.yaml`.

        Another map in that folder and files that somebody edited are first copied into a
        subfolder, which is returned. With `overwrite` they are not.
        """
        lengths = dict(robot_height=robot_height, resolution=resolution, step_height=step_height)  # noqa: C408
        check_lengths(**lengths)
        with self._lock:
            try:
                outputs = encode_outputs(self, self.grid(**lengths))
            except InputError:  # a grid past its limit must not cost the map
                self.checkpoint(folder, overwrite=overwrite)
                raise
            return self._write(folder, outputs, overwrite)

    def checkpoint(self, folder: str | Path, *, overwrite: bool = False) -> Path | None:
        """Like `save`, but write only what `open` reads, which is several times quicker."""
        with self._lock:
            return self._write(folder, {}, overwrite)

    def _write(self, folder: str | Path, outputs: dict[str, bytes], overwrite: bool) -> Path | None:
        revision, kept = save_folder(Path(folder), self.fusion, outputs, self._revisions, overwrite)
        self._revisions.add(revision)
        self._folder = Path(folder).absolute()
        self._embeddings.store(self._folder)
        return kept

    def _now(self) -> "_Answers":
        self._answers = self._answers or _Answers(self.fusion)
        return self._answers


class _Answers:
    """What has been asked of a map since it last changed."""

    def __init__(self, fusion: Fusion) -> None:
        self.fusion, origin = fusion, fusion.origin * fusion.voxel
        self.surfaces = Surfaces(fusion.voxels, fusion.voxel, origin, fusion.up, fusion.class_names)

    @cached_property
    def things(self) -> list[Thing]:
        return find_things(self.surfaces, self.fusion.parts)

    @cached_property
    def objects(self) -> list[MapObject]:
        return [measure(thing, self.surfaces, self.fusion.names) for thing in self.things]

    @cached_property
    def labels(self) -> Array:
        return label_voxels(self.surfaces, self.things)

    @cached_property
    def ids(self) -> Array:
        ids = np.zeros(len(self.surfaces.rows), np.int32)
        for thing in self.things:
            ids[thing.members] = thing.id
        return ids

    def at(self, values: Array, points: ArrayLike) -> Array:
        points = np.asarray(points)
        if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
            raise InputError(
                f"The points are {points.dtype} of shape {points.shape}; give (N, 3) numbers."
            )
        found = np.zeros(len(points), values.dtype)
        for at in batches(len(points)):
            found[at] = self.surfaces.values_at(values, points[at])
        return found
