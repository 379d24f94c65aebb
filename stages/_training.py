"""What the stages that train have in common."""

from pathlib import Path

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.console import say
from mrid.distributed import DistributedContext, init_distributed
from mrid.params.schema import Params
from mrid.params.training import StageParams
from mrid.project import paths
from mrid.project.resume import resume_folder
from mrid.text.masking import WordMasker
from mrid.training.checkpoint import Checkpoint
from mrid.training.curriculum import CurriculumStage
from mrid.training.curve import Row
from mrid.training.features import FeatureSource
from mrid.training.loop import Trainer
from mrid.training.optimizer import count_steps
from mrid.training.samples import Sample, forward_samples, repeats_for_findings, reversed_samples
from stages._features import open_features
from stages._studies import read_studies
from stages._timeline import open_timeline


def open_model(folder: Path, params: Params, distributed: DistributedContext) -> tuple[Bundle, FeatureSource]:
    bundle = Bundle.load(folder)
    bundle.network.recompute_activations(params.runtime.activation_checkpointing)
    return bundle, open_features(bundle, params.features, distributed.device)


def train_stage(name: str, start: Path, params: Params) -> None:
    """Run one stage of the curriculum on the weights in `start`."""
    stage: StageParams = getattr(params, name)
    distributed = init_distributed(params.runtime.device)
    bundle, films = open_model(start, params, distributed)
    (pairs, reports), timeline = read_studies(), open_timeline(bundle)
    training, validation = (
        forward_samples(pairs, reports, split, params.train.single_studies, timeline) for split in ("train", "val")
    )
    repeats = repeated(training, params)
    if stage.reversed:
        training += reversed_samples(pairs, pd.read_parquet(paths.REVERSED), timeline)

    masker = WordMasker(pd.read_parquet(paths.MASKING), bundle.vocabulary)
    drawn = training + repeats
    task = CurriculumStage(
        bundle, films, masker, drawn, validation, stage, params.train, params.objectives, distributed
    )
    if distributed.is_main_process:
        if stage.keep_best and not validation:
            say("No validation study has a prior, so the last weights are kept, not the best.")
        if stage.midm and "midm" not in task.weights:
            say("MIDM is left out: no training study has a prior.")
    with resume_folder(name, params, distributed) as folder:
        curve = fit_stage(name, task, len(training), bundle, params, distributed, folder)
        if distributed.is_main_process:
            bundle.save(paths.MODELS / name)
            write_curve(curve, paths.CURVES / f"{name}.csv")


def repeated(forward: list[Sample], params: Params) -> list[Sample]:
    times = params.train.finding_repeats
    return repeats_for_findings(forward, pd.read_parquet(paths.FINDING_COUNTS), times) if times else []


def fit_stage(
    name: str,
    task: CurriculumStage,
    samples: int,
    bundle: Bundle,
    params: Params,
    distributed: DistributedContext,
    state: Path,
) -> list[Row]:
    """Train `bundle` in place, and add the stage to its record. Steps are counted on `samples`, without repeats."""
    stage: StageParams = getattr(params, name)
    steps = count_steps(stage, samples, params.train.batch_size)
    if distributed.is_main_process:
        say(f"{name}: {steps:,} steps on {samples:,} samples, on {distributed.size} x {distributed.device.type}.")
    curve = []
    if steps:
        checkpoint = Checkpoint(state / "checkpoint.pt", params.runtime.checkpoint_seconds)
        curve = Trainer(name, task, params.train, distributed, params.seed).fit(steps, checkpoint, stage.keep_best)
    summary = {"steps": steps, "samples": samples} | _kept_loss(curve, stage.keep_best)
    used = params.model_dump(include={name, "features", "train", "objectives"})
    bundle.record = bundle.record.extended(used, {name: summary})
    if curve and distributed.is_main_process:
        say(f"{name}: " + ", ".join(f"{key} {value:.4g}" for key, value in curve[-1].items()))
    return curve


def write_curve(curve: list[Row], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(curve) if curve else pd.DataFrame(columns=["step", "loss"])
    table.to_csv(path, index=False, float_format="%.5g")


def _kept_loss(curve: list[Row], keep_best: bool) -> dict[str, float]:
    losses = [row["val_rg"] for row in curve if "val_rg" in row]
    return {"val_rg": min(losses) if keep_best else losses[-1]} if losses else {}
