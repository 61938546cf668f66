"""The recipe of the gallery's graph, which holds no weights and needs no training.

python -m depthsight.training.embedder src/depthsight/naming/embedder.onnx
"""

import sys
from pathlib import Path

from depthsight.model.backbone import SMALL
from depthsight.model.torch.token_net import save_encoder_graph
from depthsight.model.torch.vit import CropEmbedder
from depthsight.naming.embedder import BLOCKS


def save_embedder_graph(path: Path) -> None:
    """Trace `CropEmbedder` into the graph that `naming.embedder` runs."""
    save_encoder_graph(CropEmbedder(SMALL, BLOCKS), SMALL.width, ["embedding"], path)


if __name__ == "__main__":
    save_embedder_graph(Path(sys.argv[1]))
