"""The recipes of the token models."""

from dataclasses import dataclass, replace

from depthsight.model.backbone import LARGE, SMALL, Backbone
from depthsight.model.preprocessing import HeadShape, NetShape
from depthsight.training.loop import Schedule


@dataclass(frozen=True)
class TokenRecipe:
    """How to train a token model from the hub's backbone.

    Attributes:
        token_counts: each batch has about one of these numbers of patches.
        rank, first_adapted: of the low-rank adapters, and the first block that has them.
        adapter_rate: their learning rate, as a share of the head's.
        skip: how often the last block is left out in training; earlier ones less often.
        balance: rare classes weigh more, by this power of their share.
        paste: the share of samples that get a box from another frame.
        teacher: a model, by name or folder, whose scores and tokens are followed.
        validation: the share of the training frames that is held out and scored.
        withheld: classes that are treated as void.
    """

    backbone: Backbone
    shape: NetShape
    schedule: Schedule
    batch: int
    token_counts: tuple[int, ...]
    rank: int
    first_adapted: int = 1
    adapter_rate: float = 0.15
    skip: float = 0.1
    balance: float = 0.25
    paste: float = 0.3
    teacher: str | None = None
    follow_scores: float = 1.0
    follow_tokens: float = 2.0
    validation: float = 0.0
    withheld: tuple[str, ...] = ()

    def lasting(self, steps: int) -> "TokenRecipe":
        """This recipe with a longer or a shorter schedule."""
        return replace(self, schedule=replace(self.schedule, steps=steps))


def _schedule(steps: int) -> Schedule:
    return Schedule(steps, 1.5e-3, weight_decay=0.05, clip=2.0, checks=5)


BEST = TokenRecipe(
    LARGE,
    NetShape(560, (16, 20, 24), HeadShape((128, 96, 64), edge_passes=3)),
    _schedule(1200),
    batch=16,
    token_counts=(432, 520, 560),
    rank=8,
    first_adapted=10,
    skip=0.2,
)
FAST = TokenRecipe(
    SMALL,
    NetShape(234, (6, 9, 12), HeadShape(edge_passes=2)),
    _schedule(6000),
    batch=32,
    token_counts=(192, 234, 266, 266, 300),
    rank=36,
    teacher="best",
)


def _short(head: HeadShape) -> TokenRecipe:
    """`fast` without its teacher or the edge filter, for comparing heads."""
    return replace(FAST.lasting(1000), teacher=None, shape=NetShape(266, FAST.shape.taps, head))


RECIPES = {
    "fast": FAST,
    "best": BEST,
    "fast-short": _short(HeadShape()),
    "fast-short-colour": _short(HeadShape(cues="colour")),
    "fast-short-no-height": _short(HeadShape(cues="no height")),
    "fast-short-apart": _short(HeadShape(joint=False)),
    "fast-withheld": replace(
        _short(HeadShape()), withheld=("chair", "sofa", "picture", "pillow", "lamp", "television")
    ),
}
