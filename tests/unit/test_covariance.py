import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from secondsight.networks.covariance import CovariancePooling


def textbook(maps, iterations):
    x = maps.flatten(2)
    x = x - x.mean(2, keepdim=True)
    covariance = x @ x.mT / x.shape[2]
    trace = covariance.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    identity = torch.eye(x.shape[1], dtype=x.dtype)
    y, z = covariance / trace, identity
    for _ in range(iterations):
        factor = (3 * identity - z @ y) / 2
        y, z = y @ factor, factor @ z
    rows, columns = torch.triu_indices(*identity.shape)
    return (y * trace.sqrt())[:, rows, columns]


def value_and_gradient(pool, maps):
    maps = maps.detach().requires_grad_()
    value = pool(maps)
    weights = torch.randn(value.shape, generator=torch.Generator().manual_seed(1)).to(value)
    return value, torch.autograd.grad(value, maps, weights)[0]


@pytest.mark.parametrize("side", [2, 7], ids=["n below d", "n above d"])
@given(channels=st.integers(5, 24), iterations=st.integers(1, 7), seed=st.integers(0, 999))
def test_agrees_with_the_textbook_iteration(side, channels, iterations, seed):
    torch.manual_seed(seed)
    maps = torch.randn(3, channels, side, side, dtype=torch.float64) * 5 + 2
    ours = value_and_gradient(CovariancePooling(iterations), maps)
    theirs = value_and_gradient(lambda x: textbook(x, iterations), maps)
    torch.testing.assert_close(ours, theirs, rtol=1e-9, atol=1e-10)


def test_known_value():
    maps = torch.tensor([[3.0, 3, -3, -3], [1, -1, 1, -1]]).view(1, 2, 2, 2)
    assert CovariancePooling()(maps)[0].tolist() == pytest.approx([3, 0, 0.99744], abs=1e-4)


@pytest.mark.parametrize("channels", [64, 256])
def test_bfloat16_stays_close_at_the_true_size(channels):
    torch.manual_seed(0)
    maps = torch.randn(9, channels, 14, 14).relu()
    exact = value_and_gradient(lambda x: textbook(x, 5), maps.double())
    rough = value_and_gradient(CovariancePooling(), maps.bfloat16())
    for ours, theirs in zip(rough, exact, strict=True):
        assert (ours - theirs).norm() / theirs.norm() < 0.02


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("side", [1, 2, 6])
@pytest.mark.parametrize("kind", ["zeros", "constant", "huge", "tiny"])
def test_degenerate_maps_stay_finite(dtype, side, kind):
    torch.manual_seed(0)
    noise, limits = torch.rand(2, 8, side, side, dtype=torch.float64), torch.finfo(dtype)
    maps = {
        "zeros": noise * 0,
        "constant": noise[..., :1, :1].expand_as(noise) * 7,
        "huge": noise * limits.max,
        "tiny": noise * limits.tiny,
    }[kind].to(dtype)
    value, gradient = value_and_gradient(CovariancePooling(), maps)
    assert value.dtype == dtype
    assert value.isfinite().all() and gradient.isfinite().all()


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"\(B, C, H, W\)"):
        CovariancePooling()(torch.zeros(3, 4))
