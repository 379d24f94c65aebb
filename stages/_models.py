"""An untrained model for a project's training split."""

from pathlib import Path

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import ImageConfig, Record
from mrid.console import say
from mrid.hub import locate_weights
from mrid.model.building import build_network
from mrid.params.schema import Params
from mrid.project import paths
from mrid.sources.cohort.splits import splits_digest
from mrid.sources.snapshot import load_studies
from stages._lexicon import own_lexicon, own_vocabulary


def new_bundle(
    params: Params,
    training: pd.DataFrame,
    image_shape: tuple[int, int],
    image_encoder: Path,
    state_findings: tuple[str, ...] = (),
) -> Bundle:
    """`training` has the training split's rows of the pairs table, with their texts."""
    vocabulary = own_vocabulary()
    text_encoder = locate_weights(params.model.text_encoder, paths.project_root())
    model = params.model.model_copy(update={"text_encoder": text_encoder})
    network, tokenizer = build_network(
        model, image_shape, training["text"], vocabulary, state_findings, training["patient_id"]
    )
    cut = sum(len(tokenizer.encode(text).ids) >= model.max_tokens for text in training["text"])
    say(f"{cut:,} of {len(training):,} training reports exceed model.max_tokens and are cut short for training.")
    listed, kind, _ = load_studies(paths.SOURCE)
    record = Record(
        source=kind,
        splitting=params.data.model_dump(include={"val_share", "test_share", "split_seed"}),
        splits_digest=splits_digest(listed),
        studies=len(training),
        pairs=int(training["prior_image_id"].count()),
        parameters=params.model_dump(include={"seed", "images", "model"}),
        metrics={"training_reports_cut_short": cut},
    )
    images = ImageConfig(**params.images.model_dump())
    return Bundle(network, tokenizer, images, image_encoder, record, vocabulary, own_lexicon())
