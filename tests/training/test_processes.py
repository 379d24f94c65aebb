"""Two real processes against one. Run as a module, this file is the worker."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from mrid.distributed import init_distributed
from tests.language_models import tiny_language_model
from tests.tiny import ALONE, EVERYTHING, INFORMED, gradients, tiny_bundle, tiny_trainer


def observe(distributed, with_language_model):
    seen = {}
    # With batches of two, a process sometimes has no prior, or no negative image to judge.
    beyond = {"samples": INFORMED, "model": EVERYTHING}
    pretrained = {"bundle": with_language_model}
    for batch_size, accumulation, options in ((8, 1, {}), (8, 2, {}), (2, 1, {}), (4, 1, beyond), (6, 1, pretrained)):
        trainer = tiny_trainer(distributed=distributed, batch_size=batch_size, accumulation=accumulation, **options)
        for step in range(4):
            values = trainer.step(trainer.load(step), rate=0)
            del values["midm_target_variance"]  # a diagnostic of each process's own pairs
            seen[f"{batch_size}/{accumulation}/{step}"] = {
                "values": {name: distributed.sum(value) for name, value in values.items()},
                "gradients": gradients(trainer.task),
                "queue": {
                    name: value.clone() for name, value in trainer.task.objectives.irc.queue.state_dict().items()
                },
            }
        with torch.no_grad():
            seen[f"{batch_size}/{accumulation}/validation"] = torch.tensor([*trainer.task.validate().values()])
    seen["shared out"] = torch.tensor(distributed.map_sharded(lambda item: item**2, range(7), "Squaring"))
    return seen


def first_gradients(distributed):
    trainer = tiny_trainer(distributed=distributed)
    trainer.backward(trainer.load(0))
    return torch.cat([gradient.flatten() for gradient in gradients(trainer.task).values()])


@pytest.mark.xdist_group("processes")
def test_two_processes_match_one_in_losses_gradients_and_queue(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    worker = ["--nproc-per-node=2", "-m", "tests.training.test_processes", tmp_path]
    subprocess.run([*torchrun, *worker], cwd=Path(__file__).parents[2], check=True, timeout=300)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first, observe(ALONE, tiny_bundle(decoder=tiny_language_model())), atol=1e-5, rtol=1e-4)

    halved, whole = torch.load(tmp_path / "bf16.pt"), first_gradients(ALONE)
    assert torch.equal(halved, halved.bfloat16().float())
    assert 1e-4 < (halved - whole).norm() / whole.norm() < 1e-2


if __name__ == "__main__":
    bundle = tiny_bundle(decoder=tiny_language_model())  # Once they have joined, only the first process would save it.
    joined = init_distributed("cpu", bf16_gradients=True)
    torch.save(observe(replace(joined, bf16_gradients=False), bundle), Path(sys.argv[1]) / f"{joined.rank}.pt")
    halved = first_gradients(joined)
    if joined.is_main_process:
        torch.save(halved, Path(sys.argv[1]) / "bf16.pt")
