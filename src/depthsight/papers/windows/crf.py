"""The best labelling of a pairwise conditional random field.

Max-product belief propagation is exact on a tree. On a graph with loops it comes close, and
single-node moves then finish its answer.
"""

from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array

_ROUNDS = 60
_DAMPING = 0.5
_SETTLED = 1e-3


@dataclass(frozen=True, eq=False)
class Field:
    """Scores to maximise.

    Attributes:
        unary: (N, classes).
        edges: (2, E) nodes.
        pairwise: (E, classes, classes), by the classes of an edge's first and second node.
    """

    unary: Array
    edges: Array
    pairwise: Array

    def score(self, labels: Array) -> float:
        """The total of one labelling."""
        pairs = self.pairwise[(np.arange(len(self.pairwise)), *labels[self.edges])]
        return float(self.unary[np.arange(len(labels)), labels].sum() + pairs.sum())

    def conditional(self, labels: Array) -> Array:
        """(N, classes): each node's scores while all the others keep their labels."""
        index, (first, second) = np.arange(len(self.pairwise)), labels[self.edges]
        from_neighbours = [self.pairwise[index, :, second], self.pairwise[index, first]]
        return self._gathered(self.edges.ravel(), np.concatenate(from_neighbours).T).T

    def best_labels(self, rounds: int = _ROUNDS) -> Array:
        """(N,) classes from 0."""
        return self._improved(self._beliefs(rounds).argmax(0))

    def _beliefs(self, rounds: int) -> Array:
        count = len(self.pairwise)
        senders, receivers = self.edges.ravel(), self.edges[::-1].ravel()
        both_ways = [self.pairwise.transpose(1, 2, 0), self.pairwise.transpose(2, 1, 0)]
        tables = np.ascontiguousarray(np.concatenate(both_ways, 2))  # sender, receiver, message
        messages = np.zeros(tables.shape[1:], tables.dtype)
        beliefs = self.unary.T
        for _ in range(rounds):
            others = beliefs.take(senders, 1) - np.roll(messages, count, 1)
            sent = (others[:, None] + tables).max(0)
            change = sent - sent.max(0) - messages
            messages += (1 - _DAMPING) * change
            beliefs = self._gathered(receivers, messages)
            if np.abs(change).max(initial=0) < _SETTLED:
                break
        return beliefs

    def _gathered(self, receivers: Array, messages: Array) -> Array:
        """(classes, N): the unary scores plus the (classes, M) messages that each node receives."""
        sums = [np.bincount(receivers, row, len(self.unary)) for row in messages]
        return np.add(sums, self.unary.T, dtype=self.unary.dtype)

    def _improved(self, labels: Array) -> Array:
        """Move nodes to their best class until none gains. Neighbours never move together."""
        first, second = self.edges
        for _ in range(len(labels)):
            scores = self.conditional(labels)
            gain = scores.max(1) - scores[np.arange(len(labels)), labels]
            moves = gain > 0
            if not moves.any():
                break
            moves[np.where(gain[first] < gain[second], first, second)] = False
            labels = np.where(moves, scores.argmax(1), labels)
        return labels
