import pytest
import torch
from support.gpu import Misplaced, NoWaiting, Stall, pretend_gpu

from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError

GB = 2**30


@pytest.fixture
def undecided(monkeypatch):
    """Forget which hardware was found, before and after."""
    remembered = hardware._best_device, hardware._cuda_fault, hardware._fastest_dtype
    monkeypatch.delenv("SECONDSIGHT_DEVICE", raising=False)
    for each in remembered:
        each.cache_clear()
    yield
    for each in remembered:
        each.cache_clear()


def test_a_choice_lasts_for_its_block():
    usual = hardware.precision()
    with hardware.using("cpu", exact=True), hardware.using("meta"):
        assert (hardware.device().type, hardware.precision()) == ("meta", "float32")
    assert hardware.precision() == usual


@pytest.mark.parametrize("native, dtype", [(True, torch.bfloat16), (False, torch.float16)])
def test_a_card_without_bfloat16_works_in_float16(undecided, monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    with hardware.using("cuda"):
        assert hardware.compute_dtype() == dtype


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a card")
def test_a_job_that_cannot_use_its_card_stops(undecided, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(UserError, match=r"cannot use this machine's GPU.*device: cpu"):
        hardware.tune()


def test_mps_is_used_unless_the_cpu_is_chosen(undecided, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (hardware.device().type, hardware.precision()) == ("mps", "float32")
    hardware._best_device.cache_clear()
    monkeypatch.setenv("SECONDSIGHT_DEVICE", "cpu")
    assert hardware.device().type == "cpu"


def test_all_resident_data_together_take_a_quarter_of_the_card(monkeypatch):
    held = 0
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (16 * GB - held, 16 * GB))
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda: held)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: held)
    with hardware.using("cuda"):
        while hardware.has_room_for(GB):
            held += GB
    assert held == 3 * GB


def test_running_out_of_gpu_memory_names_the_setting():
    with pytest.raises(UserError, match="Lower batch_size"), hardware.memory_advice("batch_size"):
        raise torch.OutOfMemoryError


@pytest.mark.parametrize(
    "work, fault",
    [
        (lambda card, host: card + host, Misplaced),
        (lambda card, host: card.sum().item(), Stall),
        (lambda card, host: card[card > 0], Stall),
        (lambda card, host: card[host.long()], Stall),
        (lambda card, host: host.to(card.device), Stall),
        (lambda card, host: torch.tensor([1], device=card.device), Stall),
    ],
)
def test_the_pretended_gpu_finds_each_kind_of_fault(work, fault):
    with pretend_gpu(), NoWaiting():
        card = hardware.upload(torch.ones(3)) + torch.tensor(1)
        with pytest.raises(fault):
            work(card, torch.ones(3))
