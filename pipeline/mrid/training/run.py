"""Running a stage of the curriculum in a workspace: its samples, its resume, its record and its bundle."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Decoding
from mrid.console import say
from mrid.devices import frozen_dtype
from mrid.distributed import DistributedContext, init_distributed
from mrid.findings.labels import StateTable
from mrid.images.store import ImageStore
from mrid.locations import locate_weights
from mrid.model.image_encoder import ImageEncoder
from mrid.model.inputs import Timeline
from mrid.params.schema import Duration, Params, StageParams
from mrid.seeds import stable_hash
from mrid.text.masking import WordMasker
from mrid.training.checkpoint import Checkpoint, keep_start
from mrid.training.curriculum import CurriculumStage, SingleImageStage, StageData, single_image_params
from mrid.training.curve import Row, write_curve
from mrid.training.features import CachedFeatures, FeatureCache, FeatureSource, OnlineFeatures
from mrid.training.loop import Pace, Trainer, count_steps
from mrid.training.resume import resume_folder
from mrid.training.samples import forward_samples, reversed_samples, split_texts
from mrid.training.starting_model import new_bundle
from mrid.training.trackers import tracking
from mrid.workspace import Workspace


def train_stage(name: str, start: Path, params: Params, workspace: Workspace) -> list[Pace]:
    """Run one of the stages 1 to 4 on the weights in `start`."""
    stage: StageParams = getattr(params, name)
    with training_process(params) as distributed:
        bundle, features = open_model(start, params, workspace, distributed)
        data = _stage_data(bundle, features, stage, params, workspace)._replace(columns=_columns(name, workspace))
        task = CurriculumStage(bundle, data, stage, params.train, params.objectives, distributed, params.seed)
        if distributed.is_main_process:
            if stage.keep_best and not data.validation:
                say("No validation study has a prior, so the last weights are kept, not the best.")
            for objective in stage.weights.keys() - task.weights.keys():
                say(f"{objective.upper()} is left out: no training study has a prior.")
        return fit_stage(name, task, bundle, params, workspace, distributed)


def _stage_data(
    bundle: Bundle, features: FeatureSource, stage: StageParams, params: Params, workspace: Workspace
) -> StageData:
    (pairs, reports), timeline = workspace.read_studies(), Timeline.read(workspace, bundle.network.config)
    training, validation = (
        forward_samples(pairs, reports, split, params.train.single_studies, timeline.study)
        for split in ("train", "val")
    )
    if stage.reversed:
        training += reversed_samples(pairs, pd.read_parquet(workspace.reversed), timeline)
    if bundle.network.config.state_findings and (heads := bundle.heads):
        states = StateTable(pd.concat(map(pd.read_parquet, (workspace.states, workspace.reversed_states))), heads)
        training, validation = ([sample.with_states(states) for sample in part] for part in (training, validation))
    return StageData(features, WordMasker(pd.read_parquet(workspace.masking), bundle.vocabulary), training, validation)


def _columns(stage: str, workspace: Workspace) -> dict[str, dict[str, float]]:
    table = pd.read_parquet(workspace.own_columns(stage)).set_index("image_id")
    return {str(name): values.dropna().to_dict() for name, values in table.items()}


def pretrain(params: Params, workspace: Workspace) -> list[Pace]:
    """Stage 0, which makes its own model and trains the image encoder with it."""
    with training_process(params) as distributed:
        model = single_image_params(params.model)
        torch.manual_seed(stable_hash(params.seed, "stage0"))
        name = locate_weights(model.image_encoder, workspace.project)
        encoder = ImageEncoder.load(name, model.image_layers, model.patch_pool)
        pairs, reports = workspace.read_studies()
        studies, shape = split_texts(pairs, reports, "train"), encoder.output_shape(params.images.crop)
        bundle = new_bundle(params.model_copy(update={"model": model}), workspace, studies, shape, image_encoder=Path())
        bundle.record = bundle.record.model_copy(update={"pairs": 0})
        bundle.network.recompute_activations(params.runtime.activation_checkpointing)

        singles = pairs.assign(prior_image_id=None)
        training, validation = (forward_samples(singles, reports, one, single_studies=True) for one in ("train", "val"))
        features = OnlineFeatures(ImageStore(workspace.images), encoder, params.images)
        masker = WordMasker(pd.read_parquet(workspace.masking), bundle.vocabulary)
        settings = params.stage0, params.train, params.objectives, distributed, params.seed
        data = StageData(features, masker, training, validation, _columns("stage0", workspace))
        task = SingleImageStage(encoder, bundle, data, *settings)
        return fit_stage("stage0", task, bundle, params, workspace, distributed)


def fit_stage(
    name: str,
    task: CurriculumStage,
    bundle: Bundle,
    params: Params,
    workspace: Workspace,
    distributed: DistributedContext,
) -> list[Pace]:
    """Train `bundle`, and save it under the stage's name, with the stage in its record."""
    stage: StageParams = getattr(params, name)
    steps, is_main_process = count_steps(stage, task.samples, params.train.batch_size), distributed.is_main_process
    trains_encoder = isinstance(task, SingleImageStage)
    used = params.model_dump(include={name, "train", "objectives", *(() if trains_encoder else ["features"])})
    curve, paces = list[Row](), list[Pace]()

    def as_trained(bundle: Bundle, encoder_folder: Path) -> Bundle:
        if isinstance(task, SingleImageStage):
            task.image_encoder.save(encoder_folder)
            bundle = replace(bundle, image_encoder_folder=encoder_folder)
        objective_weights = bundle.objective_weights | task.objective_weights()
        return replace(bundle, objective_weights=objective_weights, decoder_weights=task.decoder.state_dict())

    with resume_folder(name, params, workspace, distributed) as folder:
        if is_main_process:
            devices = f"{distributed.size} x {distributed.device.type}"
            say(f"{name}: {steps:,} steps on {task.samples:,} samples, on {devices}.")
        if steps:
            if is_main_process:
                prepare_snapshots(as_trained(bundle, folder / "first_image_encoder"), used, params, folder)
            trainer = Trainer(name, task, params.train, distributed, params.seed)
            curve, paces = fit(trainer, stage, folder / "checkpoint.pt", params, workspace, workspace.curve(name))
        if is_main_process:
            summary = {"steps": steps, "samples": task.samples} | _kept_loss(curve, stage.keep_best)
            bundle.record = bundle.record.extended(used, {name: summary})
            as_trained(bundle, folder / "image_encoder").save(workspace.models / name)
            write_curve(curve, workspace.curve(name))
    return paces


def fit(
    trainer: Trainer, length: Duration, checkpoint: Path, params: Params, workspace: Workspace, curve_file: Path | None
) -> tuple[list[Row], list[Pace]]:
    """Train for the whole `length` or, under a rehearsal's limits, for long enough to measure the pace."""
    if workspace.limits:
        curve, pace = trainer.rehearse(length, workspace.limits.scale)
        return curve, [pace]
    steps = count_steps(length, trainer.task.samples, trainer.train.batch_size)
    keep_best = isinstance(length, StageParams) and length.keep_best
    watched = curve_file if trainer.distributed.is_main_process else None
    with tracking(trainer.name, watched, checkpoint.parent, params, workspace) if watched else nullcontext():
        curve = trainer.fit(steps, Checkpoint(checkpoint, params.runtime.checkpoint_seconds), keep_best, curve_file)
    if watched:
        say(f"{trainer.name}: " + ", ".join(f"{key} {value:.4g}" for key, value in curve[-1].items()))
    return curve, []


@contextmanager
def training_process(params: Params) -> Iterator[DistributedContext]:
    # Sharp attention underflows, which Intel's CPUs are slow at. Threads inherit this, so it comes first.
    torch.set_flush_denormal(True)
    try:
        yield init_distributed(params.runtime.device, params.runtime.bf16_gradients)
    finally:
        torch.set_flush_denormal(False)


def open_model(
    folder: Path, params: Params, workspace: Workspace, distributed: DistributedContext
) -> tuple[Bundle, FeatureSource]:
    bundle, device = Bundle.load(folder), distributed.device
    bundle.network.recompute_activations(params.runtime.activation_checkpointing)
    if params.features.cache:
        return bundle, CachedFeatures(FeatureCache(workspace.features))
    encoder = bundle.load_image_encoder().cast(device, frozen_dtype(params.features.precision, device))
    return bundle, OnlineFeatures(ImageStore(workspace.images), encoder, bundle.images)


def prepare_snapshots(bundle: Bundle, used: dict[str, Any], params: Params, folder: Path) -> None:
    """A snapshot's card lists the parameters that are being `used`, and it decodes as the final model will."""
    record = bundle.record.extended(used, {}).model_copy(update={"generate": Decoding(**params.generate.model_dump())})
    keep_start(replace(bundle, record=record), folder)


def _kept_loss(curve: list[Row], keep_best: bool) -> dict[str, float]:
    losses = [row["val_rg"] for row in curve if "val_rg" in row]
    return {"val_rg": min(losses) if keep_best else losses[-1]} if losses else {}
