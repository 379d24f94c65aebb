"""The same stage 2 step as the paper preset takes it: all 32 samples at once, with activations recomputed."""

from benchmarks.harness import openi_reports, peak_gigabytes
from benchmarks.stage2 import prepare, time_step


def run() -> dict[str, float]:
    if not (reports := openi_reports()):
        return {}
    trainer, batches = prepare(reports, passes=1)
    trainer.task.network.recompute_activations(True)
    seconds = time_step(trainer, batches)
    return {"stage2_checkpointed_seconds": seconds, "stage2_checkpointed_peak_gigabytes": peak_gigabytes()}
