"""The networks of a token model and of the finder, on PyTorch."""

from collections.abc import Sequence
from functools import lru_cache, partial

import torch
from torch import Tensor

from depthsight.frame import Array
from depthsight.model.engine import Decider
from depthsight.model.finder import finder_weights
from depthsight.model.inputs import Sight
from depthsight.model.tokens import TokenEngine
from depthsight.model.torch.around import cues_on, decide_on_device
from depthsight.model.torch.device import torch_device
from depthsight.model.torch.finder import FinderGraph, FinderNet
from depthsight.model.torch.replay import Replay, Step
from depthsight.model.torch.token_net import TokenNet, fill
from depthsight.model.weights import ModelWeights


class TorchEngine(TokenEngine[Tensor]):
    """Runs on the device, and in the precision, of its network."""

    batch = 16

    def __init__(self, net: TokenNet, *, replay: bool = False) -> None:
        super().__init__(net.shape.tokens)
        self.net = net
        self._encode: Step = Replay(self._run_encoder) if replay else self._run_encoder
        self._decode: Step = Replay(self._run_head) if replay else self._run_head

    @torch.no_grad()
    def encode(self, pictures: Array) -> tuple[Tensor, Array]:
        tokens, probe = self._encode(torch.from_numpy(pictures).to(self._device))
        return tokens, self.as_array(probe)

    def cues(self, sights: Sequence[Sight]) -> Tensor:
        return cues_on(self._device, sights)

    @torch.no_grad()
    def decode(self, tokens: Tensor, cues: Tensor) -> Tensor:
        return self._decode(tokens, cues)[0]

    def decider(self, scores: Tensor) -> Decider:
        return partial(decide_on_device, scores)

    def as_array(self, values: Tensor) -> Array:
        return values.cpu().numpy()

    @property
    def _device(self) -> torch.device:
        return self.net.encoder.vit.prefix.device

    def _run_encoder(self, pictures: Tensor) -> tuple[Tensor, ...]:
        tokens, probe = self.net.encode(pictures)
        return tokens, probe.float()

    def _run_head(self, tokens: Tensor, cues: Tensor) -> tuple[Tensor, ...]:
        return (self.net.head(tokens, cues.to(tokens.dtype)).float().contiguous(),)


def load_engine(weights: ModelWeights, device: str, half: bool) -> TorchEngine:
    """A model folder on a PyTorch device, in float16 if `half`."""
    net = TokenNet.load(weights).to(torch_device(device), torch.float16 if half else torch.float32)
    return TorchEngine(net, replay=True)


@torch.no_grad()
def run_finder(encoder: str, tokens: Tensor | Array, cues: Tensor | Array) -> list[Array]:
    """The finder's outputs and then its cues, from the device that holds one of the inputs.

    It runs in float32, since a mask's logit is a small difference of large squares.
    """
    device = next(x.device for x in (tokens, cues) if isinstance(x, Tensor))
    given = [torch.as_tensor(x).to(device, torch.float32) for x in (tokens, cues)]
    return [x.cpu().numpy() for x in (*_finder(encoder, device)(*given), given[1])]


@lru_cache(maxsize=4)
def _finder(encoder: str, device: torch.device) -> Step:
    weights, net = finder_weights(encoder), FinderGraph(FinderNet())
    fill(net, weights)
    net.eval().to(device)
    project = [torch.from_numpy(weights[f"project.{x}"]).to(device) for x in ("weight", "bias")]
    return Replay(lambda tokens, cues: net(tokens, cues, *project))
