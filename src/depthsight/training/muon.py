"""Muon (Jordan et al. 2024): momentum whose singular values are all made about 1."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_POLYNOMIAL, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_ADAM_SIZE = 0.2  # the root mean square of Adam's steps, so that one learning rate serves both
_THINNEST = 8  # a matrix with fewer rows or columns, like any vector, takes Adam's step


class Muon(torch.optim.Optimizer):
    """Unlike PyTorch's own, it takes convolutions and vectors, and computes in float32."""

    def __init__(self, groups: Iterable[dict[str, Any]], momentum: float) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": 0.0, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in (p for p in group["params"] if p.grad is not None):
                change = self._change(parameter, group["momentum"])
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(change, alpha=group["lr"])

    def _change(self, parameter: Any, momentum: float) -> Tensor:
        state, gradient = self.state[parameter], parameter.grad
        mean = state.setdefault("mean", torch.zeros_like(gradient)).lerp_(gradient, 1 - momentum)
        matrix = gradient.lerp(mean, momentum).reshape(len(gradient), -1)
        if min(matrix.shape) >= _THINNEST:
            return _ADAM_SIZE * max(matrix.shape) ** 0.5 * _orthogonal(matrix).view(gradient.shape)
        square = state.setdefault("square", gradient**2).lerp_(gradient**2, 0.01)
        return mean / (square.sqrt() + 1e-8)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    (a, b, c), x = _POLYNOMIAL, matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
