import numpy as np
import pytest
import torch

import depthsight as ds
from depthsight.model.int8 import quantise_layer
from depthsight.model.openvino import engine
from depthsight.model.openvino.attention import Reaches, int8_attention
from depthsight.model.openvino.runtime import openvino, settings
from depthsight.model.torch.token_net import TokenNet
from depthsight.training.finder.calibrate import extremes
from depthsight.training.tokens.further_ranges import further_ranges, reaches


def test_it_is_softmax_attention_whatever_the_channels_ranges():
    rng, width, count = np.random.default_rng(0), 128, 20
    levels = rng.integers(0, 256, (1, count, width)).astype(np.float32)
    gains = np.exp(rng.normal(0, 0.5, (3 * width, 1, 1, 1)))
    weight = (rng.normal(0, 0.07, (3 * width, width, 1, 1)) * gains).astype(np.float32)
    ranges = np.array([[-2], [4 / 255], [0]], np.float32).repeat(width, 1)
    layer = quantise_layer(weight, rng.normal(size=3 * width).astype(np.float32), ranges)
    qkv = torch.tensor(levels @ layer.weight[:, :, 0, 0].T * layer.scale + layer.bias).float()
    parts = qkv.unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
    expected = torch.nn.functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
    ranged = Reaches(*reaches([extremes(qkv.transpose(1, 2)[..., None])]).numpy())
    ranged = ranged._replace(key=2 * ranged.key)  # seven bits, which any CPU can add

    ov, op = openvino(), openvino().opset13
    given = op.parameter([1, 1, count, width], np.float32)
    bounds = [op.constant(np.float32(bound)) for bound in (0, 255)]
    planes = op.transpose(op.fake_quantize(given, *bounds, *bounds, 256), [0, 3, 1, 2])
    graph = ov.Model([int8_attention(op, planes, layer, ranged)], [given])
    found = ov.Core().compile_model(graph, "CPU", settings(1))(levels[None])[0]
    assert np.sqrt(np.mean((found[0] - expected.numpy()) ** 2)) < 0.03 * float(expected.std())


@pytest.mark.parametrize("has_vnni", sorted({False, engine.HAS_INT8_SUMS}))
def test_the_tokens_stay_those_that_heads_learned_from(has_vnni, sensors, monkeypatch):
    monkeypatch.setattr(engine, "HAS_INT8_SUMS", has_vnni)
    exact, quick = (ds.load(precision=precision).engine for precision in ("float32", None))
    frame = next(ds.read_frames(sensors.parent / "sequences/desk"))
    expected, found = (each.encode(each.picture(frame)[None])[0] for each in (exact, quick))
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.08 * expected.std()


def test_the_recipe_gives_the_shipped_tensors(fast):
    weights, rng = fast.engine.weights, torch.Generator().manual_seed(0)
    batch = {
        "picture": torch.randint(256, (2, 42, 56, 3), dtype=torch.uint8, generator=rng),
        "cues": torch.randn(2, 14, 24, 32, generator=rng),
    }
    made = further_ranges(TokenNet.load(weights), [batch])
    for part in "encoder", "head":
        shipped = engine.load_file(weights.further_ranges[f"{part}.onnx"])
        assert {k: x.shape for k, x in made[part].items()} == {
            k: x.shape for k, x in shipped.items()
        }
