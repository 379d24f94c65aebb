"""What the stages that train have in common."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.console import say
from mrid.distributed import DistributedContext, init_distributed
from mrid.findings.labels import StateTable
from mrid.params.schema import Params, StageParams
from mrid.project import paths
from mrid.project.resume import resume_folder
from mrid.text.masking import WordMasker
from mrid.training.checkpoint import Checkpoint
from mrid.training.curriculum import CurriculumStage, SingleImageStage, StageData
from mrid.training.curve import Row, write_curve
from mrid.training.features import FeatureSource
from mrid.training.loop import Trainer, count_steps
from mrid.training.samples import forward_samples, reversed_samples
from mrid.training.snapshot import keep_start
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
    distributed = init_distributed(params.runtime.device, params.runtime.bf16_gradients)
    bundle, features = open_model(start, params, distributed)
    (pairs, reports), timeline = read_studies(), open_timeline(bundle)
    training, validation = (
        forward_samples(pairs, reports, split, params.train.single_studies, timeline.study)
        for split in ("train", "val")
    )
    if stage.reversed:
        training += reversed_samples(pairs, pd.read_parquet(paths.REVERSED), timeline)
    if bundle.network.config.state_findings and (heads := bundle.heads):
        states = StateTable(pd.concat(map(pd.read_parquet, (paths.STATES, paths.REVERSED_STATES))), heads)
        training, validation = ([sample.with_states(states) for sample in part] for part in (training, validation))

    data = StageData(features, WordMasker(pd.read_parquet(paths.MASKING), bundle.vocabulary), training, validation)
    task = CurriculumStage(bundle, data, stage, params.train, params.objectives, distributed, params.seed)
    if distributed.is_main_process:
        if stage.keep_best and not validation:
            say("No validation study has a prior, so the last weights are kept, not the best.")
        for objective in stage.weights.keys() - task.weights.keys():
            say(f"{objective.upper()} is left out: no training study has a prior.")
    with resume_folder(name, params, distributed) as folder:
        curve = fit_stage(name, task, bundle, params, distributed, folder)
        if distributed.is_main_process:
            bundle.save(paths.MODELS / name)
            write_curve(curve, paths.CURVE_FILES[name])


def fit_stage(
    name: str,
    task: CurriculumStage,
    bundle: Bundle,
    params: Params,
    distributed: DistributedContext,
    state: Path,
) -> list[Row]:
    """Train `bundle` in place, and add the stage to its record."""
    stage: StageParams = getattr(params, name)
    samples = task.samples
    steps = count_steps(stage, samples, params.train.batch_size)
    if distributed.is_main_process:
        say(f"{name}: {steps:,} steps on {samples:,} samples, on {distributed.size} x {distributed.device.type}.")
    curve, used = [], params.model_dump(include={name, "features", "train", "objectives"})
    if steps and distributed.is_main_process:
        start = replace(bundle, objective_weights=bundle.objective_weights | task.objective_weights())
        if isinstance(task, SingleImageStage):  # its bundle has no saved encoder yet
            start.image_encoder_folder = state / "first_image_encoder"
            task.image_encoder.save(start.image_encoder_folder)
        prepare_snapshots(start, used, params, state)
    if steps:
        checkpoint = Checkpoint(state / "checkpoint.pt", params.runtime.checkpoint_seconds)
        curve = Trainer(name, task, params.train, distributed, params.seed).fit(steps, checkpoint, stage.keep_best)
    bundle.objective_weights |= task.objective_weights()
    summary = {"steps": steps, "samples": samples} | _kept_loss(curve, stage.keep_best)
    bundle.record = bundle.record.extended(used, {name: summary})
    if curve and distributed.is_main_process:
        say(f"{name}: " + ", ".join(f"{key} {value:.4g}" for key, value in curve[-1].items()))
    return curve


def prepare_snapshots(bundle: Bundle, used: dict[str, Any], params: Params, state: Path) -> None:
    """A snapshot's card lists the parameters that are being `used`, and it decodes as the final model will."""
    decoding = Decoding(**params.generate.model_dump())
    keep_start(
        replace(bundle, record=bundle.record.extended(used, {}).model_copy(update={"generate": decoding})), state
    )


def _kept_loss(curve: list[Row], keep_best: bool) -> dict[str, float]:
    losses = [row["val_rg"] for row in curve if "val_rg" in row]
    return {"val_rg": min(losses) if keep_best else losses[-1]} if losses else {}
