from inspect import getfile
from pathlib import Path

import numpy as np
import pytest
import torch
from rooms import Box, render
from torch import nn

from depthsight.geometry.points import unproject
from depthsight.model.backbone import SMALL, Backbone
from depthsight.model.inputs import CUES
from depthsight.model.int8 import quantise_layer
from depthsight.model.openvino.runtime import COMPILED_BY, compile_graph
from depthsight.model.torch.edges import FollowEdges
from depthsight.model.torch.graph import save_graph
from depthsight.model.torch.token_net import fill
from depthsight.model.torch.vit import CropEmbedder, Dense
from depthsight.model.weights import ModelWeights, for_grid, vit_weights
from depthsight.naming.embedder import BLOCKS, Embedder
from depthsight.training.augment import Viewpoint
from depthsight.training.embedder import save_embedder_graph


def test_an_int8_graph_does_the_stated_arithmetic_without_overflow(tmp_path):
    rng = np.random.default_rng(0)
    weight = rng.choice([-1.0, 1.0], (16, 64, 1, 1)).astype(np.float32)
    weight[0] = 1  # with the largest inputs, 8-bit weights would saturate here without VNNI
    bias = rng.normal(size=16).astype(np.float32)
    ranges = np.array([[-2.0] * 64, [4 / 255] * 64, [0.1] * 64], np.float32)
    levels = rng.integers(0, 256, (1, 9, 64))
    levels[0, 0] = 255
    x = (ranges[0] + levels * ranges[1]).astype(np.float32)

    save_graph(nn.Sequential(Dense(64, 16)), {"x": torch.from_numpy(x)}, ["y"], tmp_path / "g.onnx")
    tensors = {"0.weight": weight, "0.bias": bias, "0.ranges": ranges}
    network = compile_graph(tmp_path / "g.onnx", lambda: tensors, {"x": x.shape})
    int8 = quantise_layer(weight, bias, ranges)
    stated = levels @ int8.weight[:, :, 0, 0].T * int8.scale + int8.bias
    assert network(x + ranges[1] / 3)[0] == pytest.approx(stated, abs=1e-3)
    assert stated == pytest.approx(x @ weight[:, :, 0, 0].T + bias, abs=1e-3)


@pytest.mark.parametrize("traced_again", [False, True])
def test_the_embedder_graph_is_the_pytorch_network(traced_again, tmp_path, monkeypatch):
    if traced_again:
        save_embedder_graph(tmp_path / "again.onnx")
        monkeypatch.setattr("depthsight.naming.embedder.GRAPH", tmp_path / "again.onnx")
    crop = render([Box((0, 2), (1, 1, 1))], size=(112, 112)).frame.rgb[None]
    net, weights = CropEmbedder(SMALL, BLOCKS).eval(), for_grid(vit_weights(SMALL), (8, 8))
    fill(net, weights)
    expected = net(torch.from_numpy(crop), torch.from_numpy(weights["position"]))
    assert Embedder().embed(crop) == pytest.approx(expected.detach().numpy(), abs=2e-3)


@pytest.mark.parametrize("code", [compile_graph, quantise_layer, ModelWeights, Backbone])
def test_the_cache_covers_the_code_that_makes_the_weights(code):
    assert Path(getfile(code)) in COMPILED_BY


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("make", [Viewpoint.random, Viewpoint.overhead])
def test_a_turned_view_keeps_its_points_where_they_were(make, seed):
    room = render(size=(640, 480))
    view = make(room.frame, (560, 420), np.random.default_rng(seed))
    depth = view.depth(room.frame.depth, (160, 120))
    points = np.einsum("ij,jhw->hwi", view.rotation, unproject(depth, view.camera((160, 120))))
    on_floor = view.labels((room.ids == 0).astype(np.uint8), (160, 120)) == 1
    assert on_floor.any()
    assert np.abs(points[on_floor] @ room.up + room.camera_height).max() < 0.012


@pytest.mark.parametrize("cue", ["red", "log depth", "normal y"])
def test_a_boundary_moves_to_the_edge_beside_it(cue):
    cues, scores = torch.zeros(1, len(CUES), 32, 64), torch.zeros(1, 16, 32, 2)
    cues[0, CUES.index(cue), :, 32:] = 8
    scores[0, :, :13, 0] = scores[0, :, 13:, 1] = 5
    chances = FollowEdges(2)(scores, cues).exp()
    assert (chances.argmax(3) == (torch.arange(32) >= 16)).all()
    torch.testing.assert_close(chances.sum(3), torch.ones(1, 16, 32))
