"""Class scores for superpixels, from the weights of the linear SVM or of the CRF."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from depthsight.frame import Array
from depthsight.papers.windows.crf import Field
from depthsight.papers.windows.superpixels import Graph


@dataclass(frozen=True, eq=False)
class Smoother:
    """Linear weights on a graph's features.

    Attributes:
        node: (classes + 1, classes).
        edge: (5, classes, classes) for the CRF; the SVM has none.
    """

    node: Array
    edge: Array | None = None

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Smoother":
        """The weights among a model's tensors."""
        return cls(tensors["smoother.node"], tensors.get("smoother.edge"))

    def tensors(self) -> dict[str, Array]:
        """The weights as a model stores them."""
        return {
            f"smoother.{k}": v.astype(np.float32) for k, v in vars(self).items() if v is not None
        }

    def field(self, graph: Graph, bias: Array) -> Field:
        """The CRF over a graph; `bias` is added to the unary scores."""
        assert self.edge is not None
        pairwise = np.tensordot(graph.edge_features, self.edge, 1)
        return Field(graph.nodes @ self.node + bias, graph.edges, pairwise)

    def scores(self, graph: Graph, bias: Array) -> Array:
        """(N, classes) scores whose best class is each superpixel's label."""
        if self.edge is None:
            return graph.nodes @ self.node + bias
        field = self.field(graph, bias)
        return field.conditional(field.best_labels())
