"""`mrid check`'s rehearsal. It is no part of `dvc.yaml`, and runs as a stage so that `runtime.launcher` starts it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from mrid.errors import MridError
from mrid.files import write_text
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.checks import Checks
from mrid.project.declared import read_stages
from mrid.project.memory import advising_on_memory
from mrid.project.rehearsal.estimate import HEADER, Estimate, summarise
from mrid.project.rehearsal.sample import PLAN, Sample
from mrid.project.rehearsal.scratch import CURRENT_STAGE, scratch_folder
from mrid.project.resume import forget_finished

# `mrid check` has done the work of the first three. An untrained model's endless reports make `explain` slow.
NOT_RUN = ("code", "phantom", "source", "explain", "report")
# These start by loading PyTorch.
OPEN_A_MODEL = (
    *("check_weights", "train_encoder", "encode_images", "initialise", "stage1", "stage2", "stage3", "stage4"),
    *("finetune", "generate", "classify", "explain", "final_model"),
)


def main(params: Params) -> None:
    start_up, started = time.process_time(), time.perf_counter()
    import torch

    torch.set_flush_denormal(True)
    from transformers import PreTrainedModel  # noqa: F401 (only to time it)

    from mrid.devices import choose_device
    from mrid.project.rehearsal.stages import Rehearsal

    device = choose_device(params.runtime.device, params.runtime.processes)
    torch.zeros(1, device=device)
    with_model = start_up + time.perf_counter() - started
    if params.runtime.launcher:
        print(f"On the launcher's machine: {Checks(params, paths.project_root()).local_device()}")

    folder = scratch_folder()
    sample = Sample.model_validate_json((folder / PLAN).read_bytes())
    rehearsal = Rehearsal(params, sample, device)
    # From here on the sample's folder is the project, so nothing of the real one can be touched.
    os.chdir(folder)
    os.environ["DVC_ROOT"] = str(folder)

    print(HEADER, flush=True)
    estimates = []
    for stage in read_stages(paths.PIPELINE):
        opens_a_model = stage in OPEN_A_MODEL or (stage == "stage0" and not params.stage0.is_skipped)
        start = with_model if opens_a_model else start_up
        if stage in NOT_RUN:
            estimates.append(Estimate(stage, start, [sample.work[stage]] if stage in sample.work else []))
        else:
            write_text(CURRENT_STAGE, stage)
            with advising_on_memory(stage, params), _naming(stage):
                script = import_module(f"stages.{stage}")
                estimates.append(rehearsal.run(stage, script.main, start))
            forget_finished(except_stage=stage)
        print(estimates[-1], flush=True)
    print(f"\n{summarise(estimates)}", *_left_out(params), sep="\n")


@contextmanager
def _naming(stage: str) -> Iterator[None]:
    try:
        yield
    except MridError as error:
        whole = f"`dvc repro {stage}` runs it on all, and writes any file that is named here"
        raise MridError(f"{stage} failed on a sample of the data ({whole}). {error}") from error


def _left_out(params: Params) -> list[str]:
    reasons = {
        "the LLM's answers": params.reversal.backend == "llm",
        "the published cohorts": params.evaluate.annotation is not None,
        "the traffic between processes": params.runtime.processes * params.runtime.machines > 1,
    }
    unknown = [name for name, applies in reasons.items() if applies]
    return [f"That leaves out the time for {' and '.join(unknown)}."] if unknown else []
