"""Chooses the input ranges that let `model.int8` quantise the backbone's linear layers."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from depthsight.frame import Array
from depthsight.model.int8 import INPUT_LEVELS, WEIGHT_LIMIT
from depthsight.model.torch.token_net import TokenNet
from depthsight.model.torch.vit import Dense

_ROWS_A_PICTURE = 64
_BOLDNESS = (0.4, 0.6, 0.8, 1.0)
_TRIMS = (1.0, 0.6, 0.3)


class LayerInputs:
    """A forward hook that keeps a layer's extremes, and a sample of its rows."""

    def __init__(self, layer: Dense, rows_a_picture: int) -> None:
        self.layer, self.rows_a_picture = layer, rows_a_picture
        self.lows: list[Tensor] = []
        self.highs: list[Tensor] = []
        self.rows: list[Tensor] = []

    def __call__(self, _: torch.nn.Module, arguments: tuple[Tensor]) -> None:
        x = arguments[0]
        self.lows.append(x.amin(1))
        self.highs.append(x.amax(1))
        self.rows.append(x.flatten(0, 1)[:: max(1, x.shape[1] // self.rows_a_picture) | 1].clone())


def calibrate(net: TokenNet, pictures: Iterable[Tensor]) -> dict[str, Array]:
    """The `.ranges` tensor of each linear layer, from batches of training pictures."""
    device = net.encoder.vit.prefix.device
    seen = layer_inputs(net, lambda batch: net.eval().encode(batch.to(device)), pictures)
    return {f"{name}.ranges": best_ranges(seen.pop(name)) for name in list(seen)}


@torch.no_grad()
def layer_inputs(
    net: torch.nn.Module,
    run: Callable[[Tensor], object],
    batches: Iterable[Tensor],
    rows_a_picture: int = _ROWS_A_PICTURE,
) -> dict[str, LayerInputs]:
    """What each linear layer of `net` is given while `run` calls it on the batches."""
    layers = {name: layer for name, layer in net.named_modules() if isinstance(layer, Dense)}
    seen = {name: LayerInputs(layer, rows_a_picture) for name, layer in layers.items()}
    hooks = [layer.register_forward_pre_hook(seen[name]) for name, layer in layers.items()]
    for batch in batches:
        run(batch)
    for hook in hooks:
        hook.remove()
    return seen


@torch.no_grad()
def best_ranges(seen: LayerInputs) -> Array:
    """Coarser input steps leave finer weights: try several balances, and keep the least error."""
    weight, x = seen.layer.matrix(), torch.cat(seen.rows)
    mean, variance, gain = x.mean(0), x.var(0), weight.square().sum(0).clamp(min=1e-12)
    lows, highs = torch.cat(seen.lows), torch.cat(seen.highs)
    top = INPUT_LEVELS - 1

    def weight_noise(step: Tensor) -> Tensor:
        return ((weight.abs() * step).amax(1) / WEIGHT_LIMIT).square().sum()

    def error(ranges: Tensor) -> float:
        low, step, _ = ranges
        rounded = ((x - low) / step).round().clamp(0, top) * step + low
        from_inputs = ((rounded - x) @ weight.T).square().sum(1).mean()
        return float(from_inputs + weight_noise(step) / 12 * (variance / step**2).sum())

    candidates = []
    for trim in _TRIMS:
        # What an ordinary picture reaches is never cut off; only the rarer extremes are.
        low = torch.lerp(lows.median(0).values, lows.amin(0), trim)
        high = torch.lerp(highs.median(0).values, highs.amax(0), trim)
        needed = ((high - low) / top).clamp(min=1e-4)
        balanced = (weight_noise(needed) * variance / gain) ** 0.25
        for boldness in _BOLDNESS:
            step = torch.maximum(needed, (boldness * balanced).clamp(max=30 * needed))
            candidates.append(torch.stack([(low + high - top * step) / 2, step, mean]))
    return min(candidates, key=error).cpu().numpy()
