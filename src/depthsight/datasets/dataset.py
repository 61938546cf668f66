"""A labelled data set, whatever files it comes from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeVar

from depthsight.frame import Array, Frame
from depthsight.model.card import ClassSet

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Sample:
    """A frame and its (H, W) uint8 labels, where 0 is void."""

    frame: Frame
    labels: Array


class Dataset(ABC):
    """Labelled frames by name.

    Attributes:
        classes: the classes of the labels that `read` returns.
        coarser: smaller class sets; their `from_model` maps the ids of `classes` to their own.
        train, test: frame names in recording order.
    """

    classes: ClassSet
    coarser: tuple[ClassSet, ...]
    train: tuple[str, ...]
    test: tuple[str, ...]

    @abstractmethod
    def read(self, name: str) -> Sample:
        """One frame and its labels."""


def hold_out(names: tuple[T, ...], share: float) -> tuple[tuple[T, ...], tuple[T, ...]]:
    """Split into training and validation by contiguous blocks: neighbours show one room."""
    held = min(max(1, round(share * len(names))), len(names) - 1) if share else 0
    blocks = max(1, held // 8)
    chosen: set[int] = set()
    for block in range(blocks):
        end = len(names) * (block + 1) // blocks
        chosen.update(range(end - (held * (block + 1) // blocks - held * block // blocks), end))
    return (
        tuple(name for i, name in enumerate(names) if i not in chosen),
        tuple(name for i, name in enumerate(names) if i in chosen),
    )
