import copy

import pytest
import torch
from support.gpu import NoWaiting, pretend_gpu
from torch import nn

from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError
from secondsight.training.deferred import (
    LARGEST_GRADIENT,
    DeferredLinear,
    DeferredSGD,
    settled_state,
)
from secondsight.training.loop import batch_at, fit

DEVICE = hardware.device()


def deferred_network(dtype):
    torch.manual_seed(0)
    layers = (
        nn.Linear(6, 20),
        DeferredLinear(20, 128, dtype),
        nn.Tanh(),
        nn.Dropout(),
        nn.Linear(128, 1),
    )
    return nn.Sequential(*layers).to(hardware.device())


def random_loss(network, batch=5):
    x = torch.randn(batch, 6).to(network[0].weight)
    return (network(x) - x[:, :1]).square().mean()


@pytest.mark.parametrize("batch", [5, 40], ids=["deferred", "beyond the store"])
def test_deferred_updates_are_those_of_sgd(batch):
    ours = deferred_network(torch.float64).double()
    plain = copy.deepcopy(ours)
    plain[1] = nn.Linear(20, 128).to(DEVICE).double()
    plain.load_state_dict(settled_state(ours))
    others = [each for each in plain.parameters() if each is not plain[1].weight]
    wide = {"params": [plain[1].weight], "lr": 0.1, "momentum": 0, "weight_decay": 0}
    optimisers = {
        ours: DeferredSGD(ours, 0.01, 0.9, 1e-3),
        plain: torch.optim.SGD([{"params": others}, wide], 0.01, 0.9, weight_decay=1e-3),
    }
    norms = []
    optimisers[plain].register_step_pre_hook(
        lambda *_: norms.append(nn.utils.clip_grad_norm_(plain.parameters(), LARGEST_GRADIENT))
    )
    for network, optimiser in optimisers.items():
        torch.manual_seed(1)
        fit(network, optimiser, lambda _, net=network: 2 * random_loss(net, batch), 25, "test")
    assert min(norms) < LARGEST_GRADIENT < max(norms)
    torch.testing.assert_close(settled_state(ours), plain.state_dict(), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("start", [1, 0, -1])
def test_short_weights_keep_updates_below_their_precision(start, dtype):
    torch.manual_seed(0)
    layer = DeferredLinear(400, 8, dtype).to(DEVICE)
    layer.weight.fill_(start)
    for _ in range(500):
        layer(torch.ones(1, 400, device=DEVICE)).sum().backward()
        layer.descend(2**-12)
    layer.settle()
    assert layer.weight.float().mean().item() == pytest.approx(start - 500 / 2**12, abs=2**-8)


@pytest.mark.parametrize("deferred", [True, False])
def test_a_resumed_run_equals_an_undisturbed_one(tmp_path, monkeypatch, deferred):
    monkeypatch.setenv("SECONDSIGHT_CHECKPOINT_SECONDS", "0")

    def run(checkpoint, crash_at=None):
        network, steps = deferred_network(torch.bfloat16), []
        optimiser = DeferredSGD(network, 0.01, 0.9, 0)
        if not deferred:
            network[1] = nn.Linear(20, 128).to(DEVICE)
            optimiser = torch.optim.AdamW(network.parameters(), fused=True)

        def loss_at(step):
            if step == crash_at:
                raise KeyboardInterrupt
            steps.append(step)
            return random_loss(network)

        return (
            fit(network, optimiser, loss_at, 20, "test", checkpoint),
            settled_state(network),
            steps,
        )

    curve, weights, _ = run(None)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "state.pt", crash_at=11)
    resumed_curve, resumed_weights, steps = run(tmp_path / "state.pt")
    assert 0 < steps[0] <= 11
    assert resumed_curve == curve
    torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)


def test_divergence_names_the_setting():
    network = nn.Linear(1, 1).to(DEVICE)
    optimiser = torch.optim.SGD(network.parameters())
    with pytest.raises(UserError, match="learning_rate"):
        fit(network, optimiser, lambda _: network.bias.sum() * torch.nan, 3, "teacher")


def test_a_deferred_step_never_waits_for_the_card():
    with pretend_gpu():
        network = deferred_network(torch.float16)
        optimiser = DeferredSGD(network, 0.01, 0.9, 0)
        with NoWaiting():
            for _ in range(4):  # the last finds the store full
                network(hardware.upload(torch.ones(5, 6))).sum().backward()
                optimiser.step()
    assert network[1].held == 5


def test_float16_follows_float32_through_overflows_and_tiny_gradients(monkeypatch):
    """The loss is so small that float16 loses its gradients, unless it is scaled."""
    changes = []
    for dtype in torch.float32, torch.float16:
        monkeypatch.setattr(hardware, "compute_dtype", lambda dtype=dtype: dtype)
        network = deferred_network(dtype)
        network[3] = nn.Identity()
        start, x = copy.deepcopy(settled_state(network)), torch.randn(16, 6, device=DEVICE)

        def loss_at(step, network=network, x=x, dtype=dtype):
            with hardware.autocast():
                loss = (network(x).float() - x[:, :1]).square().mean()
            return loss * 1e-6 if step else loss * 1e4 * (dtype == torch.float16)

        fit(network, DeferredSGD(network, 3e3, 0.9, 0), loss_at, 20, "test")
        changes.append(
            {name: x.float() - start[name] for name, x in settled_state(network).items()}
        )
    for name, exact in changes[0].items():
        assert (changes[1][name] - exact).norm() < 0.2 * exact.norm(), name


def test_every_item_comes_once_in_each_pass():
    drawn = [item for step in range(7) for item in batch_at(step, 4, 14, seed=3)]
    assert sorted(drawn[:14]) == sorted(drawn[14:]) == list(range(14))
    assert drawn[:14] != drawn[14:]
