"""A stage 2 step of the paper preset in fp32: how much of the machine's matrix throughput is useful arithmetic."""

import numpy as np
import torch

from benchmarks.arithmetic import step_operations
from benchmarks.harness import DEVICE, alternate, openi_reports, peak_gigabytes
from benchmarks.paper_step import PARAMS, first_batches, prepare, time_step

MATRIX_SIDE = 4096
PASSES = 2  # in fp32 with no recomputation, all 32 samples at once need more than 24 GB
MIMIC_TRAINING_PAIRS = 92_374  # Longitudinal-MIMIC's; reversal can at most double them in stages 1 and 2


def run() -> dict[str, float]:
    if not (reports := openi_reports()):
        return {}
    trainer = prepare(reports, "fp32", PASSES)
    batches = first_batches(trainer)
    trainer.step(batches, PARAMS.train.learning_rate)  # a first whole step also pays for claiming its memory
    before = _matrix_throughput()
    seconds = time_step(trainer, batches)
    throughput = max(before, _matrix_throughput())

    lengths = [length for batch in batches for length in batch.texts.layout.real.sum(dim=1).tolist()]
    stages = (PARAMS.stage1, PARAMS.stage2, PARAMS.stage3, PARAMS.stage4)
    operations = [
        step_operations(trainer.task.network.config, s.weights, lengths, batches[0].totals.masked_tokens)
        for s in stages
    ]
    passes = [s.epochs * (2 if s.reversed else 1) * MIMIC_TRAINING_PAIRS / len(lengths) for s in stages]
    return {
        "stage2_utilisation": operations[1] / seconds / throughput,
        "stage2_seconds": seconds,
        "stage2_useful_teraflop": operations[1] / 1e12,
        "stage2_matrix_gigaflops": throughput / 1e9,
        "stage2_peak_gigabytes": peak_gigabytes(),
        "curriculum_exaflop": float(np.dot(operations, passes)) / 1e18,
    }


def _matrix_throughput() -> float:
    """Operations per second of the best of five large square products."""
    left, right, out = torch.randn(3, MATRIX_SIDE, MATRIX_SIDE, device=DEVICE)
    timings = [alternate({"mm": lambda: torch.mm(left, right, out=out)}, rounds=1)["mm"] for _ in range(5)]
    return 2 * MATRIX_SIDE**3 / min(timings)
