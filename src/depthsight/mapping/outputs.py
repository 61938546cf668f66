"""What other programs read of a map: the list of things, a cloud, Nav2's files and a plan."""

import json
from typing import TYPE_CHECKING, TypedDict

from depthsight.frame import WORLD
from depthsight.geometry.grid import OccupancyGrid
from depthsight.io.nav2 import encode_map
from depthsight.io.writers.ply import encode_ply
from depthsight.mapping.plan import floor_plan
from depthsight.mapping.things import MapObject
from depthsight.viz.pictures import encode_picture

if TYPE_CHECKING:
    from depthsight.mapping.map import Map

OBJECTS, CLOUD, PLAN = "objects.json", "cloud.ply", "plan.png"
GRID_IMAGE, GRID = "map.pgm", "map.yaml"
OUTPUTS = OBJECTS, CLOUD, PLAN, GRID_IMAGE, GRID

_DIGITS = 4

MapObjectRecord = TypedDict(
    "MapObjectRecord",
    {
        "id": int,
        "label": int,
        "class": str,
        "name": str | None,
        "confidence": float,
        "sightings": int,
        "position": list[float],
        "size": list[float],
        "yaw": float,
        "elevation": float | None,
    },
)


def describe(thing: MapObject, class_names: tuple[str, ...]) -> MapObjectRecord:
    """An entry of `objects.json`."""
    return {
        "id": thing.id,
        "label": thing.label,
        "class": class_names[thing.label],
        "name": thing.name,
        "confidence": round(thing.confidence, _DIGITS),
        "sightings": thing.sightings,
        "position": [round(metres, _DIGITS) for metres in thing.position],
        "size": [round(metres, _DIGITS) for metres in thing.size],
        "yaw": round(thing.yaw, _DIGITS),
        "elevation": None if thing.elevation is None else round(thing.elevation, _DIGITS),
    }


def encode_outputs(room: "Map", grid: OccupancyGrid) -> dict[str, bytes]:
    """The content of each file. A map without a floor gives Nav2 nothing to load."""
    listing = {
        "world": room.world,
        "frames": room.frames,
        "voxel": room.voxel,
        "grid_from_world": room.grid_from_world.round(9).tolist(),
        "objects": [describe(thing, room.class_names) for thing in room.objects],
    }
    cloud = room.cloud()
    plan = floor_plan(grid, cloud, room.objects, room.class_names, room.grid_from_world)
    files = {
        OBJECTS: json.dumps(listing, indent=1).encode() + b"\n",
        CLOUD: encode_ply(cloud, room.class_names, f"the axes of {room.world or WORLD}"),
        PLAN: encode_picture(plan, ".png"),
    }
    if room.has_floor:
        files[GRID_IMAGE], files[GRID] = encode_map(grid, GRID_IMAGE)
    return files
