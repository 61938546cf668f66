"""An occupancy grid as the PGM and YAML that Nav2's map server loads."""

from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from depthsight.errors import InputError
from depthsight.files import whole_file
from depthsight.geometry.grid import FREE, OCCUPIED, OccupancyGrid


def write_map(grid: OccupancyGrid, yaml_path: str | Path) -> tuple[Path, Path]:
    """Write `NAME.yaml` and `NAME.pgm` beside it, and return their paths."""
    yaml_path = Path(yaml_path)
    if yaml_path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{yaml_path}: a map is named by its YAML file; end the name in .yaml.")
    image_path = yaml_path.with_suffix(".pgm")
    shades = np.select([grid.cells == FREE, grid.cells == OCCUPIED], [254, 0], 205)
    with whole_file(image_path) as partial:
        Image.fromarray(shades[::-1].astype(np.uint8)).save(partial)  # the lowest y is the last row
    description = {
        "image": image_path.name,
        "mode": "trinary",
        "resolution": grid.resolution,
        "origin": [*(round(value, 9) for value in grid.origin), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,  # just under 1 - 205 / 255; 0.25 would load unknown cells as free
    }
    text = yaml.safe_dump(description, sort_keys=False, default_flow_style=None, allow_unicode=True)
    with whole_file(yaml_path) as partial:
        partial.write_text(text, "utf-8")
    return yaml_path, image_path
