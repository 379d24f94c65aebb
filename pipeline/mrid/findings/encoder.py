"""A project's image encoder: the pretrained one or the parent's, trained with its heads on the cohort's labels."""

from pathlib import Path

import pandas as pd
import torch

from mrid.bundle.bundle import IMAGE_ENCODER, WEIGHTS
from mrid.bundle.seen_films import read_seen_films, refuse_seen
from mrid.console import say
from mrid.devices import choose_device
from mrid.distributed import DistributedContext
from mrid.errors import MridError
from mrid.findings.calibration import MIN_LABELS, calibrate, score_films
from mrid.findings.heads import FindingHeads, carry_heads, joined_heads
from mrid.findings.labels import StateTable, taught_heads
from mrid.findings.training import UNLABELED, FindingTask, LabeledFilms, encoder_train_params
from mrid.images.store import ImageStore
from mrid.locations import locate_weights
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import Params
from mrid.seeds import stable_hash
from mrid.sources.cohort.build import read_cohort
from mrid.sources.lexicon import own_vocabulary
from mrid.tables.frames import among
from mrid.training.curve import Row
from mrid.training.loop import Pace, Trainer, count_steps
from mrid.training.resume import resume_folder
from mrid.training.run import fit
from mrid.training.start_from import parent_folder
from mrid.workspace import Workspace

STAGE = "train_encoder"
REMEDY = "They must not be in the val or test split of a project that starts from it. Move those patients to train."
REMEDY_FOR_VAL = "They must not be in the test split of a project that starts from it. Move those patients to val."


def starting_encoder(params: Params, workspace: Workspace) -> ImageEncoder:
    torch.manual_seed(0)  # for a random encoder, so that runs of several seeds can share a frozen one's features
    if parent := parent_folder(params, workspace):
        _check_scored_films(parent, workspace)
        return _parent_encoder(parent, params.seed, workspace)
    model, pretrained = params.model, workspace.single_image_model / IMAGE_ENCODER
    name = str(pretrained) if pretrained.is_dir() else locate_weights(model.image_encoder, workspace.project)
    return ImageEncoder.load(name, model.image_layers, model.patch_pool)


def train_encoder(encoder: ImageEncoder, params: Params, workspace: Workspace) -> tuple[list[Row], list[Pace]]:
    """In place. It ends frozen, with its heads calibrated on the validation split."""
    torch.manual_seed(stable_hash(params.seed, "heads"))
    taught, store = taught_heads(workspace), ImageStore(workspace.images)
    heads = encoder.heads or FindingHeads(taught, encoder.backbone.width)
    config, pairs = heads.config, pd.read_parquet(workspace.pairs)
    states = StateTable(pd.read_parquet(workspace.states), config)
    training, validation = (LabeledFilms.of(pairs[pairs["split"] == one], states, config) for one in ("train", "val"))
    # With next to no examples of a finding, the cohort could only teach the parent's head to say no.
    for films in (training, validation):
        films.presence[:, [name not in taught.findings for name in config.findings]] = UNLABELED
    task = FindingTask(encoder, heads, training, store, params.images, params.findings)

    train = encoder_train_params(params.findings, params.train.precision)
    alone = DistributedContext(choose_device(params.runtime.device))
    steps = count_steps(params.findings, len(training), train.batch_size)
    say(f"encoder: {steps:,} steps on {len(training):,} films, on {alone.device.type}.")
    with resume_folder(STAGE, params, workspace, alone) as folder:
        trainer = Trainer("encoder", task, train, alone, params.seed)
        trained = fit(trainer, params.findings, folder / "checkpoint.pt", params, workspace, workspace.curve(STAGE))

    encoder.requires_grad_(False).eval()
    fitted = calibrate(heads, validation, score_films(encoder, validation, store, params.images))
    constants = ", ".join(f"{name} {getattr(heads.config, name)}" for name in fitted)
    say(f"Fitted on the validation split: {constants or f'nothing, as it has fewer than {MIN_LABELS} labels'}.")
    return trained


def _check_scored_films(parent: Path, workspace: Workspace) -> None:
    store, images = ImageStore(workspace.images), read_cohort(workspace).images
    scored = images[images["split"].isin(["val", "test"]) & among(images["image_id"], store.ids)]
    seen = read_seen_films(parent / WEIGHTS)
    met_in, is_test = seen.splits_of(scored["image_id"], store.read), (scored["split"] == "test").to_numpy()
    refuse_seen(scored, met_in == "train", "trained", workspace.trained_on, REMEDY)
    refuse_seen(scored, is_test & (met_in == "val"), "validated", workspace.trained_on, REMEDY_FOR_VAL)
    for caution in seen.cautions:
        say(f"model.start_from: {caution}")


def _parent_encoder(parent: Path, seed: int, workspace: Workspace) -> ImageEncoder:
    """With heads for its own findings and the new cohort's."""
    encoder = ImageEncoder.load_saved(parent / IMAGE_ENCODER)
    if encoder.heads:
        known, taught = encoder.heads.config, taught_heads(workspace)
        config = joined_heads(known, taught, own_vocabulary(workspace).observations.clinical)
        if not config.findings:
            raise MridError("The lexicon has none of the findings of model.start_from. Set findings.enabled to true.")
        if dropped := [name for name in known.findings if name not in config.findings]:
            say(f"The lexicon lacks the parent's {', '.join(dropped)}, which will not be predicted.")
        if kept := [name for name in config.findings if name not in taught.findings]:
            say(f"The parent's heads for {', '.join(kept)} are kept, and learn nothing from this cohort.")
        torch.manual_seed(stable_hash(seed, "heads"))
        encoder.heads = carry_heads(encoder.heads, config)
    return encoder
