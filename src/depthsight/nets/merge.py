"""Spends tokens on detail: look-alike patches, such as a bare wall's, go on as one token.

It is the bipartite matching of Bolya et al., Token Merging (ICLR 2023). How many tokens remain
does not depend on the picture, so neither does the time.
"""

import torch
from torch import Tensor
from torch.nn import functional


def merge_tokens(x: Tensor, prefix: int, percent: int) -> tuple[Tensor, Tensor]:
    """Merge away `percent` (under 50) of the (N, tokens, width) `x`, sparing the first `prefix`.

    Returns the fewer tokens, and for each old token the index of its new one.
    """
    count = x.shape[1]
    gone = (count - prefix) * percent // 100
    with torch.no_grad():
        unit = functional.normalize(x - x.mean(1, keepdim=True), dim=2)
        likeness, partner = (unit @ unit[:, prefix::2].transpose(1, 2)).max(2)
        own = torch.arange(count, device=x.device)
        may_go = (own >= prefix) & (own % 2 != prefix % 2)
        chosen = torch.where(may_go, likeness, -2).topk(gone, 1, sorted=False).indices
        stays = torch.ones_like(partner).scatter(1, chosen, torch.zeros_like(chosen))
        slot = (stays.cumsum(1) - 1).gather(1, torch.where(stays > 0, own, prefix + 2 * partner))
        members = (slot[:, None] == own[: count - gone, None]).to(x.dtype)
    with torch.autocast(x.device.type, enabled=False):
        return members @ x / members.sum(2, keepdim=True), slot


def spread(x: Tensor, slot: Tensor) -> Tensor:
    """Give each patch, (N, patches) in `slot`, a copy of its token."""
    first = torch.arange(x.shape[0], device=x.device)[:, None] * x.shape[1]
    return functional.embedding(slot + first, x.flatten(0, 1))
