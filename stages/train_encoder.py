"""Train the image encoder and its finding heads on the cohort or, with `findings.enabled` false, take it as it is."""

import pandas as pd
import torch

from mrid.console import say
from mrid.devices import choose_device
from mrid.distributed import DistributedContext
from mrid.findings.calibration import MIN_LABELS, calibrate, score_films
from mrid.findings.heads import FindingHeads
from mrid.findings.labels import StateTable
from mrid.findings.training import UNLABELED, FindingTask, LabeledFilms, encoder_train_params
from mrid.images.store import ImageStore
from mrid.locations import locate_weights
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.resume import resume_folder
from mrid.project.start_from import parent_folder
from mrid.seeds import stable_hash
from mrid.training.checkpoint import Checkpoint
from mrid.training.curve import Row, write_curve
from mrid.training.loop import Trainer, count_steps
from stages._parent_encoder import check_scored_films, parent_encoder
from stages._taught import taught_heads


def main(params: Params) -> None:
    torch.manual_seed(0)  # for a random encoder, so that runs of several seeds can share a frozen one's features
    if parent := parent_folder(params):
        check_scored_films(parent)
    encoder = parent_encoder(parent, params.seed) if parent else _pretrained_encoder(params)
    write_curve(_train(encoder, params) if params.findings.enabled else [], paths.CURVE_FILES["train_encoder"])
    encoder.save(paths.IMAGE_ENCODER)


def _pretrained_encoder(params: Params) -> ImageEncoder:
    pretrained = paths.SINGLE_IMAGE_MODEL / paths.IMAGE_ENCODER.name
    name = str(pretrained) if pretrained.is_dir() else locate_weights(params.model.image_encoder, paths.project_root())
    return ImageEncoder.load(name, params.model.image_layers, params.model.patch_pool)


def _train(encoder: ImageEncoder, params: Params) -> list[Row]:
    torch.manual_seed(stable_hash(params.seed, "heads"))
    taught, store = taught_heads(), ImageStore(paths.IMAGES)
    heads = encoder.heads or FindingHeads(taught, encoder.backbone.width)
    config, pairs = heads.config, pd.read_parquet(paths.PAIRS)
    states = StateTable(pd.read_parquet(paths.STATES), config)
    training, validation = (LabeledFilms.of(pairs[pairs["split"] == one], states, config) for one in ("train", "val"))
    # With next to no examples of a finding, the cohort could only teach the parent's head to say no.
    for films in (training, validation):
        films.presence[:, [name not in taught.findings for name in config.findings]] = UNLABELED
    task = FindingTask(encoder, heads, training, store, params.images, params.findings)

    train = encoder_train_params(params.findings, params.train.precision)
    alone = DistributedContext(choose_device(params.runtime.device))
    steps = count_steps(params.findings, len(training), train.batch_size)
    say(f"encoder: {steps:,} steps on {len(training):,} films, on {alone.device.type}.")
    with resume_folder("train_encoder", params, alone) as folder:
        checkpoint = Checkpoint(folder / "checkpoint.pt", params.runtime.checkpoint_seconds)
        curve = Trainer("encoder", task, train, alone, params.seed).fit(steps, checkpoint)
    say("encoder: " + ", ".join(f"{key} {value:.4g}" for key, value in curve[-1].items()))

    encoder.requires_grad_(False).eval()
    fitted = calibrate(heads, validation, score_films(encoder, validation, store, params.images))
    constants = ", ".join(f"{name} {getattr(heads.config, name):g}" for name in fitted)
    say(f"Fitted on the validation split: {constants or f'nothing, as it has fewer than {MIN_LABELS} labels'}.")
    return curve
