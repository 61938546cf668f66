from dataclasses import replace

import pytest
import torch
from torch import nn

from depthsight import InputError
from depthsight.training import loop
from depthsight.training.loop import Schedule, fit

SCHEDULE = Schedule(60, 0.05, checks=6)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 16), nn.Dropout(0.05), nn.Linear(16, 1))


def batches(step, share):
    x = torch.randn(16, 3, generator=torch.Generator().manual_seed(step))[share]
    return {"x": x, "y": x.sum(1, keepdim=True)}


def loss(net, batch):
    return (net(batch["x"]) - batch["y"]).square().mean()


def test_it_learns():
    history = fit(network(), batches, loss, SCHEDULE)
    assert [row["step"] for row in history] == [10, 20, 30, 40, 50, 60]
    assert history[-1]["loss"] < 0.1 * history[0]["loss"]


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch, optimiser):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    schedule, path = replace(SCHEDULE, optimiser=optimiser), tmp_path / "run.safetensors"
    whole, resumed, asked = network(), network(), []
    fit(whole, batches, loss, schedule)

    def stopping(step, share):
        if step == 25 and not asked:
            raise KeyboardInterrupt
        return batches(step, share)

    with pytest.raises(KeyboardInterrupt):
        fit(network(), stopping, loss, schedule, checkpoint=path)
    fit(resumed, lambda *a: asked.append(a[0]) or batches(*a), loss, schedule, checkpoint=path)
    assert asked[0] == 25
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_another_runs_checkpoint_is_refused(tmp_path):
    path = tmp_path / "run.safetensors"
    fit(network(), batches, loss, SCHEDULE, checkpoint=path, identity="one")
    with pytest.raises(InputError, match="other data or settings"):
        fit(network(), batches, loss, SCHEDULE, checkpoint=path, identity="two")


def test_the_best_check_is_kept():
    net, scores, seen = network(), iter([1, 5, 2, 3, 0, 4]), []

    def validate(net):
        seen.append(net[0].weight.clone())
        return next(scores)

    fit(net, batches, loss, replace(SCHEDULE, keep="best"), validate=validate)
    assert torch.equal(net[0].weight, seen[1])
