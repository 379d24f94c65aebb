"""The GPU against the CPU. All of these skip without one."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import mrid
from mrid.devices import frozen_dtype
from mrid.distributed import DistributedContext, destroy_distributed, init_distributed
from mrid.model.decoders.search import Search, beam_search
from mrid.model.image_encoder import ImageEncoder
from mrid.training.checkpoint import Checkpoint
from tests.tiny import EVERYTHING, INFORMED, TOKENS, gradients, tiny_bundle, tiny_trainer
from tests.training.test_encoder import tiny_resnet, train_on_squares
from tests.use import save_model, write_pair

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and to be run alone")

GPU = DistributedContext(torch.device("cuda"))
BEYOND = {"samples": INFORMED, "model": EVERYTHING}
KINDS = {"paper": {}, "beyond": BEYOND, "masked pixels": {"objectives": {"mask_images": "before_encoder"}}}


def observe(trainer):
    values = trainer.step(trainer.load(0), rate=0)
    return {"values": values, "gradients": gradients(trainer.task.network)}


def assert_agree(found, expected, tolerance=1e-4):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=10 * tolerance, check_device=False)


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_has_the_cpus_losses_and_gradients(kind):
    assert_agree(observe(tiny_trainer(distributed=GPU, **KINDS[kind])), observe(tiny_trainer(**KINDS[kind])))


@pytest.mark.parametrize("kind", KINDS)
def test_bf16_stays_close_to_fp32(kind):
    half, full = (observe(tiny_trainer(distributed=GPU, precision=one, **KINDS[kind])) for one in ("bf16", "fp32"))
    torch.testing.assert_close(half["values"], full["values"], atol=0.03, rtol=0.05)
    directions = [torch.cat([part.flatten() for part in one["gradients"].values()]) for one in (half, full)]
    assert 0.98 < torch.cosine_similarity(*directions, dim=0) < 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_step_never_waits_for_the_device(kind, precision):
    trainer = tiny_trainer(distributed=GPU, precision=precision, accumulation=2, **KINDS[kind])
    trainer.task.network.recompute_activations(True)
    trainer.step(trainer.load(0), rate=0.01)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.step(trainer.load(1), rate=0.01)["loss"]
        with pytest.raises(RuntimeError, match="synchroniz"):
            loss.item()
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_resumed_run_follows_the_same_curve(tmp_path):
    whole, stopped, resumed = (tiny_trainer(distributed=GPU, model={"dropout": 0.1}, batch_size=3) for _ in range(3))
    expected, checkpoint, load = (
        whole.fit(7, Checkpoint(tmp_path / "a", 99)),
        Checkpoint(tmp_path / "b", 0),
        stopped.load,
    )
    stopped.load = lambda step: load(step) if step < 4 else 1 / 0
    with pytest.raises(ZeroDivisionError):
        stopped.fit(7, checkpoint)
    losses = [row["loss"] for row in resumed.fit(7, checkpoint)]
    assert losses == pytest.approx([row["loss"] for row in expected], rel=1e-3)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_image_encoder_learns(precision, tmp_path):
    assert min(train_on_squares(tiny_resnet(tmp_path), True, tmp_path, GPU, precision).values()) > 0.85


def test_a_frozen_resnet_gives_training_the_features_that_prediction_has(tmp_path):
    encoder, crops = ImageEncoder.load(tiny_resnet(tmp_path)), torch.rand(4, 48, 48)
    expected = encoder(crops).features
    found = encoder.cast(GPU.device, frozen_dtype("auto", GPU.device))(crops.cuda()).features.float().cpu()
    assert (found - expected).norm() < 0.003 * expected.norm()


def test_validation_gives_the_cpus_scores():
    assert tiny_trainer(distributed=GPU).validate() == pytest.approx(tiny_trainer().validate(), abs=1e-3)


@pytest.mark.parametrize("beams", [1, 3])
def test_beam_search_writes_the_cpus_tokens(beams):
    stack, visual = tiny_bundle().network.text, 5 * torch.randn(15, TOKENS, 24)
    search = Search(start=6, end=3, max_tokens=12, beams=beams)
    written = [token for report in beam_search(stack, visual, search) for token in set(report)]
    search = replace(search, end=min(written, key=lambda token: abs(written.count(token) - 7)))
    expected = beam_search(stack, visual, search)
    assert len(set(map(len, expected))) > 1
    assert beam_search(stack.cuda(), visual.cuda(), search) == expected


def test_a_bundle_predicts_as_on_the_cpu(tmp_path):
    folder, pair = save_model(tmp_path / "model"), write_pair(tmp_path)
    found, expected = (mrid.load(folder, device=device).predict(*pair) for device in ("cuda", "cpu"))
    assert found.report == expected.report
    assert_agree(found.progression, expected.progression)


def test_a_step_through_nccl_is_the_plain_one(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    worker = [f"--nproc-per-node={min(torch.cuda.device_count(), 2)}", "-m", "tests.test_cuda", tmp_path / "seen.pt"]
    subprocess.run([*torchrun, *worker], cwd=Path(__file__).parents[1], check=True, timeout=300)
    assert_agree(torch.load(tmp_path / "seen.pt"), observe(tiny_trainer(**BEYOND))["gradients"])


if __name__ == "__main__":
    distributed = init_distributed("cuda")
    assert torch.distributed.get_backend() == "nccl"
    seen = observe(tiny_trainer(distributed=distributed, **BEYOND))["gradients"]
    assert distributed.map_sharded(abs, [-1, -2, 3], "Sharing") == [1, 2, 3]
    if distributed.is_main_process:
        torch.save(seen, sys.argv[1])
    destroy_distributed()
