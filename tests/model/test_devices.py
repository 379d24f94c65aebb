"""Choosing a device, on machines that are mocked. The messages of CUDA's failures are PyTorch's own."""

import os

import pytest
import torch

from mrid.bundle.schema import Decoding
from mrid.devices import choose_device, frozen_dtype
from mrid.distributed import disable_broken_links
from mrid.errors import MridError
from mrid.inference.predictor import Predictor
from mrid.project.launch import launch
from mrid.project.stages import STAGES
from mrid.workspace import Workspace
from tests.settings import runtime_params
from tests.tiny import tiny_bundle

CU126 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
CU130 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]
CARDS = {"V100": (7, 0), "RTX 4090": (8, 9), "H100": (9, 0), "B200": (10, 0), "next": (13, 0)}


@pytest.fixture
def machine(monkeypatch):
    def make(cards=(), kernels=CU130, failure=None):
        def start():
            raise RuntimeError(failure)

        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: bool(kernels))
        monkeypatch.setattr(torch.cuda, "init", start)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: kernels)
        monkeypatch.setattr(torch.cuda, "get_device_name", cards.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: CARDS[cards[index]])

    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    torch.backends.cuda.enable_cudnn_sdp(True)
    return make


def test_more_processes_than_gpus_are_refused_before_any_starts(machine):
    machine(["H100"] * 2)
    assert choose_device("auto", 2).type == "cuda"
    assert choose_device("cpu", 3).type == "cpu"
    with pytest.raises(MridError, match="is 3, but there are 2 GPUs"):
        launch(STAGES["stage1"], runtime_params(processes=3), Workspace.here(), None)


@pytest.mark.parametrize(("card", "kernels"), [("V100", CU126), ("RTX 4090", CU130), ("H100", CU130), ("next", CU130)])
def test_a_gpu_keeps_fp32s_bits_and_plans_no_attention_for_each_shape(machine, card, kernels):
    machine([card], kernels)
    assert choose_device("cuda").type == "cuda"
    assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    ("setup", "message", "has_gpu"),
    [
        ({"failure": "The NVIDIA driver on your system is too old (found version 12020)."}, "too old.*/cu126`", True),
        ({"cards": ["H100", "V100"]}, r"no kernels for the V100.*torch==[\d.]+\+cu126 ", True),
        ({"cards": ["B200"], "kernels": CU126}, "no kernels for the B200.*/cu130`", True),
        ({"failure": "Error 802: system not yet initialized"}, "does not start .Error 802", True),
        ({"failure": "Found no NVIDIA driver on your system."}, "finds no GPU", False),
        ({"failure": "No CUDA GPUs are available"}, "finds no GPU", False),
        ({"kernels": []}, "built without CUDA", False),
    ],
)
def test_cuda_stops_without_a_usable_gpu_and_auto_says_that_it_passes_one_by(machine, capsys, setup, message, has_gpu):
    machine(**setup)
    with pytest.raises(MridError, match=rf"{message}.*runtime\.device to cpu"):
        choose_device("cuda")
    assert choose_device("cpu").type == "cpu" and not capsys.readouterr().err
    assert choose_device("auto").type == "cpu"
    assert capsys.readouterr().err.startswith("Running on the CPU, because") == has_gpu


@pytest.mark.parametrize(("driver", "expected"), [("535.104.05", {"P2P": "1", "IB": "1"}), ("550.54.14", {})])
def test_rtx_4090s_do_without_direct_links_until_the_driver_knows_that_they_have_none(monkeypatch, driver, expected):
    monkeypatch.setattr("accelerate.utils.environment.get_gpu_info", lambda: (["NVIDIA GeForce RTX 4090"] * 2, 2))
    monkeypatch.setattr("accelerate.utils.environment.get_driver_version", lambda: driver)
    monkeypatch.setattr(os, "environ", {})
    disable_broken_links()
    assert os.environ == {f"NCCL_{link}_DISABLE": value for link, value in expected.items()}


def test_the_frozen_encoder_is_never_in_bf16_unasked(tmp_path):
    assert [frozen_dtype("auto", torch.device(name)) for name in ("cpu", "cuda")] == [torch.float32, torch.float16]
    predictor = Predictor(tiny_bundle(tmp_path), torch.device("cpu"), Decoding(precision="bf16"))
    assert {weight.dtype for weight in predictor.encoder.parameters()} == {torch.float32}
