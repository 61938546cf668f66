"""Records steps as CUDA graphs: launching their kernels takes longer than running them."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Step = Callable[..., tuple[Tensor, ...]]

_lock = threading.Lock()  # PyTorch records every graph on one stream


class Replay:
    """A step that is recorded once for each shape of its inputs. Off CUDA, it is simply run."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._recorded: dict[tuple[torch.Size, ...], Any] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not inputs[0].is_cuda:
            return self._step(*inputs)
        shapes = tuple(x.shape for x in inputs)
        with _lock, torch.cuda.device(inputs[0].device):
            if shapes not in self._recorded:
                self._recorded[shapes] = self._record([x.clone() for x in inputs])
            graph, slots, outputs = self._recorded[shapes]
            for slot, value in zip(slots, inputs, strict=True):
                slot.copy_(value)
            graph.replay()
            return tuple(output.clone() for output in outputs)

    def _record(self, slots: list[Tensor]) -> Any:
        self._step(*slots)  # the first run picks kernels and fills caches
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            outputs = self._step(*slots)
        return graph, slots, outputs
