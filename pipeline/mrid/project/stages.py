"""The table of stages: all that mrid knows of each, beside the inputs and outputs that `dvc.yaml` gives it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from mrid.params.schema import Params

# The samples are all training studies or, unless `train.single_studies` is on, only those with a prior.
Growth = Literal["studies", "encoded studies", "scored studies", "training samples", "training pairs"]


def _network_memory(params: Params) -> str:
    train, runtime = params.train, params.runtime
    per_process = train.batch_size // (runtime.processes * runtime.machines)
    passes = next((one for one in range(train.accumulation + 1, per_process + 1) if per_process % one == 0), None)
    fixes = [] if runtime.activation_checkpointing else ["set runtime.activation_checkpointing to true"]
    fixes += [f"raise train.accumulation from {train.accumulation} to {passes}"] if passes else []
    return ", or ".join(fixes) or "lower images.crop or choose smaller encoders under model"


def _encoder_memory(params: Params) -> str:
    return f"lower findings.batch_size from {params.findings.batch_size}"


def _decoding_memory(params: Params) -> str | None:
    return f"lower generate.batch_size from {params.generate.batch_size}" if params.generate.batch_size > 1 else None


def _worker_memory(_: Params) -> str:
    return "lower runtime.workers"


@dataclass(frozen=True)
class Stage:
    name: str
    # What does its work. `runtime.launcher` starts a stage that needs a device, and `runtime.processes` share it.
    runs_on: Literal["one core", "workers", "one device", "every device"] = "one core"
    # It runs on every `dvc repro`, to take fingerprints, and has none of its own.
    always_runs: bool = False
    # Every seed shares its outputs, so `mrid ablate` runs it once, before any training.
    is_shared: bool = False
    # It prepares films as the parent model's were, which no key of `params.yaml` says.
    packs_films: bool = False
    # What to change in `params.yaml` if it runs out of memory.
    saves_memory: Callable[[Params], str | None] = lambda _: None

    # For `mrid check`. It has done the first stages' work itself, and an untrained model is slow to explain.
    is_rehearsed: bool = True
    loads_torch: bool = False
    grows_with: Growth = "studies"

    @property
    def needs_device(self) -> bool:
        return self.runs_on in ("one device", "every device")


def _training(name: str, grows_with: Growth = "training samples") -> Stage:
    return Stage(name, "every device", saves_memory=_network_memory, loads_torch=True, grows_with=grows_with)


def _predicting(name: str) -> Stage:
    return Stage(name, "every device", saves_memory=_decoding_memory, loads_torch=True, grows_with="scored studies")


# In the order of `dvc.yaml`. Each has a script of its name in `stages/`.
STAGES = {
    stage.name: stage
    for stage in (
        Stage("code", always_runs=True, is_rehearsed=False),
        Stage("require_gpu", "one device"),
        Stage("phantom", "workers", saves_memory=_worker_memory, is_rehearsed=False),
        Stage("source", always_runs=True, is_rehearsed=False),
        Stage("check_weights", loads_torch=True),
        Stage("parse_reports"),
        Stage("published_cohorts", "workers", is_shared=True, packs_films=True, saves_memory=_worker_memory),
        Stage("pack_images", "workers", packs_films=True, saves_memory=_worker_memory),
        Stage("build_pairs"),
        Stage("build_timeline", is_shared=True),
        Stage("build_labels", is_shared=True),
        Stage("reverse", is_shared=True, grows_with="training pairs"),
        Stage("masking_table", is_shared=True),
        Stage("label_findings", is_shared=True),
        _training("stage0", "studies"),
        Stage("train_encoder", "one device", saves_memory=_encoder_memory, loads_torch=True),
        Stage("encode_images", "one device", loads_torch=True, grows_with="encoded studies"),
        Stage("initialise", loads_torch=True),
        _training("stage1"),
        _training("stage2"),
        _training("stage3"),
        _training("stage4"),
        _training("finetune", "training pairs"),
        _predicting("generate"),
        _predicting("classify"),
        Stage("evaluate", "one device", grows_with="scored studies"),
        Stage("explain", "one device", is_rehearsed=False, loads_torch=True),
        Stage("report", is_rehearsed=False),
        Stage("final_model"),
    )
}
# `mrid check` has the launcher start its rehearsal as it would a stage.
REHEARSAL = Stage("rehearsal", "one device")
