"""An occupancy grid as the PGM and YAML that Nav2's map server loads."""

import io
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from depthsight.errors import InputError
from depthsight.files import write_together
from depthsight.geometry.grid import FREE, OCCUPIED, OccupancyGrid


def write_map(grid: OccupancyGrid, yaml_path: str | Path) -> tuple[Path, Path]:
    """Write `NAME.yaml` and `NAME.pgm` beside it, and return their paths."""
    yaml_path = Path(yaml_path)
    if yaml_path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{yaml_path}: a map is named by its YAML file; end the name in .yaml.")
    image_path = yaml_path.with_suffix(".pgm")
    image, text = encode_map(grid, image_path.name)
    write_together({image_path: image, yaml_path: text})
    return yaml_path, image_path


def encode_map(grid: OccupancyGrid, image_name: str) -> tuple[bytes, bytes]:
    """The PGM, and the YAML that finds it under `image_name`."""
    shades = np.select([grid.cells == FREE, grid.cells == OCCUPIED], [254, 0], 205)
    image = io.BytesIO()
    Image.fromarray(shades[::-1].astype(np.uint8)).save(image, "PPM")  # the lowest y comes last
    description = {
        "image": image_name,
        "mode": "trinary",
        "resolution": grid.resolution,
        "origin": [*(round(value, 9) for value in grid.origin), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,  # just under 1 - 205 / 255; 0.25 would load unknown cells as free
    }
    text = yaml.safe_dump(description, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return image.getvalue(), text.encode()
