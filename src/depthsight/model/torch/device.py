"""Choosing a PyTorch device."""

import torch

from depthsight.errors import InputError


def torch_device(name: str) -> torch.device:
    """The device of that name, if this machine has it."""
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f'The device is {name!r}; give "cpu" or "cuda".') from error
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"PyTorch {torch.__version__} finds no device {name!r}; use the CPU, "
            "or install a CUDA build of PyTorch on a machine with a GPU."
        )
    return device
