"""The two networks of a token model, on PyTorch."""

import torch
from torch import Tensor

from depthsight.frame import Array
from depthsight.models.weights import ModelWeights
from depthsight.nets.device import torch_device
from depthsight.nets.tokens import TokenNet


class TorchEngine:
    """A `models.engine.Engine` on the device, and in the precision, of its network."""

    batch = 16

    def __init__(self, net: TokenNet) -> None:
        self.net = net
        self._like = net.encoder.vit.prefix

    @torch.no_grad()
    def encode(self, pictures: Array) -> tuple[Tensor, Array]:
        tokens, probe = self.net.encode(torch.from_numpy(pictures).to(self._like.device))
        return tokens, probe.float().cpu().numpy()

    @torch.no_grad()
    def decode(self, tokens: Tensor, cues: Array) -> Array:
        scores = self.net.head(tokens, torch.from_numpy(cues).to(tokens.device).to(tokens.dtype))
        return scores.float().contiguous().cpu().numpy()


def load_engine(weights: ModelWeights, device: str, half: bool) -> TorchEngine:
    """A model folder on a PyTorch device, in float16 if `half`."""
    place = torch_device(device)
    return TorchEngine(TokenNet.load(weights).to(place, torch.float16 if half else torch.float32))
