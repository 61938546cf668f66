"""The two networks of a token model, on PyTorch."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from depthsight.frame import Array
from depthsight.model.tokens import TokenEngine
from depthsight.model.torch.device import torch_device
from depthsight.model.torch.token_net import TokenNet
from depthsight.model.weights import ModelWeights

Step = Callable[..., tuple[Tensor, ...]]


class TorchEngine(TokenEngine[Tensor]):
    """Runs on the device, and in the precision, of its network."""

    batch = 16

    def __init__(self, net: TokenNet, *, replay: bool = False) -> None:
        super().__init__(net.shape.tokens)
        self.net = net
        self._encode: Step = _Replay(self._run_encoder) if replay else self._run_encoder
        self._decode: Step = _Replay(self._run_head) if replay else self._run_head

    @torch.no_grad()
    def encode(self, pictures: Array) -> tuple[Tensor, Array]:
        tokens, probe = self._encode(
            torch.from_numpy(pictures).to(self.net.encoder.vit.prefix.device)
        )
        return tokens, probe.cpu().numpy()

    @torch.no_grad()
    def decode(self, tokens: Tensor, cues: Array) -> Array:
        return self._decode(tokens, torch.from_numpy(cues).to(tokens.device))[0].cpu().numpy()

    def as_array(self, tokens: Tensor) -> Array:
        return tokens.cpu().numpy()

    def _run_encoder(self, pictures: Tensor) -> tuple[Tensor, ...]:
        tokens, probe = self.net.encode(pictures)
        return tokens, probe.float()

    def _run_head(self, tokens: Tensor, cues: Tensor) -> tuple[Tensor, ...]:
        return (self.net.head(tokens, cues.to(tokens.dtype)).float().contiguous(),)


class _Replay:
    """Records a step as a CUDA graph for each input shape: launching its kernels takes longer
    than running them."""

    def __init__(self, step: Step) -> None:
        self._step, self._lock = step, threading.Lock()
        self._recorded: dict[torch.Size, Any] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with self._lock, torch.cuda.device(inputs[0].device):
            if inputs[0].shape not in self._recorded:
                self._recorded[inputs[0].shape] = self._record([x.clone() for x in inputs])
            graph, slots, outputs = self._recorded[inputs[0].shape]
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


def load_engine(weights: ModelWeights, device: str, half: bool) -> TorchEngine:
    """A model folder on a PyTorch device, in float16 if `half`."""
    place = torch_device(device)
    net = TokenNet.load(weights).to(place, torch.float16 if half else torch.float32)
    return TorchEngine(net, replay=place.type == "cuda")
