"""A damaged list, mask or COCO file is read or refused, and never crashes."""

import json
from contextlib import suppress

import numpy as np
import pytest
from labelled import write_folder

from depthsight.datasets.open import open_dataset
from depthsight.errors import InputError

COCO = {
    "categories": [{"id": 1, "name": "crate"}, {"id": 2, "name": "floor"}],
    "images": [{"id": 1, "file_name": "0001.png", "width": 64, "height": 48}],
    "annotations": [
        {"id": 1, "image_id": 1, "category_id": 1, "segmentation": [[1, 1, 30.5, 2, 9, 40]]},
        {"image_id": 1, "category_id": 2, "segmentation": {"size": [48, 64], "counts": "0PP3"}},
    ],
}
FILES = {
    "classes.txt": b"0 void\n1 floor\n2 wall\n3 crate\n",
    "classes.csv": b'id,name\n1,"floor"\n2,wall\n3,crate\n',
    "classes.yaml": b"names: {1: floor, 2: wall, 3: crate}\n",
    "train.txt": b"rgb/0001.png depth/0001.png\n",
    "result.json": json.dumps(COCO).encode(),
    "labels/0001.png": None,
}
SYMBOLS = list(b'0129e-.,:;"[]{}/\\ \n\0\xff')


@pytest.mark.parametrize("name", FILES)
def test_damage_is_read_or_refused(tmp_path, name):
    write_folder(tmp_path, 1)
    if name.startswith(("classes", "result")):
        (tmp_path / "classes.txt").unlink()
    sound = FILES[name] or (tmp_path / name).read_bytes()
    rng, read = np.random.default_rng(0), []
    for changes in [0, *rng.integers(1, 4, 80)]:
        content = np.frombuffer(sound, np.uint8).copy()
        content[rng.integers(len(content), size=changes)] = rng.choice(SYMBOLS, changes)
        (tmp_path / name).write_bytes(content.tobytes())
        with suppress(InputError):
            data = open_dataset(tmp_path)
            assert data.read(data.train[0]).labels.max() <= len(data.classes)
            read.append(changes)
    assert read[0] == 0 and len(read) < 81
