"""A training run's state as one safetensors file."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from depthsight.errors import InputError
from depthsight.files import whole_file

FORMAT_VERSION = 1
Groups = dict[str, dict[str, Tensor]]


def save_checkpoint(path: Path, run: str, groups: Groups, notes: dict[str, Any]) -> None:
    """Store named groups of tensors, and JSON notes, for the run that `run` identifies."""
    tensors = {
        f"{group}/{name}": value.detach().cpu().contiguous().clone()
        for group, members in groups.items()
        for name, value in members.items()
    }
    header = {"format_version": str(FORMAT_VERSION), "run": run, "notes": json.dumps(notes)}
    with whole_file(path) as partial:
        save_file(tensors, partial, header)


def load_checkpoint(path: Path, run: str) -> tuple[Groups, dict[str, Any]]:
    """What `save_checkpoint` stored, if it is of the same run."""
    groups: Groups = {}
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata()
            if int(header["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path}: written by a newer release; upgrade depthsight.")
            if header["run"] != run:
                raise InputError(
                    f"{path}: belongs to a run with other data or settings. "
                    "Delete it to start again, or choose another output folder."
                )
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key)
    except (SafetensorError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: not a checkpoint ({error}); delete it to start again."
        ) from error
    return groups, json.loads(header["notes"])
