import pytest
import torch

from mrid.devices import choose_device
from mrid.errors import MridError
from mrid.project.launch import launch
from tests.settings import runtime_params


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)


def test_more_processes_than_gpus_are_refused_before_any_starts(two_gpus):
    assert choose_device("auto", 2).type == "cuda"
    assert choose_device("cpu", 3).type == "cpu"
    with pytest.raises(MridError, match="is 3, but there are 2 GPUs"):
        launch("stage1", runtime_params(processes=3), None)


def test_fp32_on_a_gpu_keeps_all_its_bits(two_gpus):
    choose_device()
    assert not torch.backends.cudnn.allow_tf32
