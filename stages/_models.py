"""An untrained model for a project's training split."""

from pathlib import Path
from typing import Any

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import ImageConfig, Record
from mrid.bundle.seen_films import SeenFilms
from mrid.console import say
from mrid.images.sketches import sketch_films
from mrid.images.store import ImageStore
from mrid.locations import locate_weights
from mrid.model.building import build_network
from mrid.model.network import Network
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.start_from import equalizes_all
from mrid.sources.cohort.leaks import with_final_splits
from mrid.sources.cohort.splits import splits_digest
from mrid.sources.stored import is_from_labels, load_studies
from mrid.tables.frames import among
from mrid.text.tokenizer import ReportTokenizer
from stages._lexicon import own_lexicon, own_vocabulary


def new_bundle(
    params: Params,
    training: pd.DataFrame,
    image_shape: tuple[int, int],
    image_encoder: Path,
    state_findings: tuple[str, ...] = (),
) -> Bundle:
    """`training` has the training split's rows of the pairs table, with their texts."""
    text_encoder = locate_weights(params.model.text_encoder, paths.project_root())
    model = params.model.model_copy(update={"text_encoder": text_encoder})
    network, tokenizer = build_network(
        model, image_shape, training["text"], own_vocabulary(), state_findings, training["patient_id"]
    )
    return describe_bundle(network, tokenizer, params, training, image_encoder)


def describe_bundle(
    network: Network, tokenizer: ReportTokenizer, params: Params, training: pd.DataFrame, image_encoder: Path
) -> Bundle:
    """The network as a bundle, with the record of the cohort that it is about to be trained on."""
    cut = sum(len(tokenizer.encode(text).ids) >= params.model.max_tokens for text in training["text"])
    say(f"{cut:,} of {len(training):,} training reports exceed model.max_tokens and are cut short for training.")
    listed, kind, _ = load_studies(paths.SOURCE)
    record = Record(
        source=kind,
        from_labels=is_from_labels(paths.SOURCE),
        splitting=params.data.model_dump(include={"val_share", "test_share", "split_seed"}),
        splits_digest=splits_digest(listed),
        studies=len(training),
        pairs=int(training["prior_image_id"].count()),
        parameters=params.model_dump(include={"seed", "images"}) | {"model": _without_paths(params)},
        metrics={"training_reports_cut_short": cut},
    )
    images = ImageConfig(**params.images.model_dump(), equalize_all=equalizes_all(params))
    bundle = Bundle(network, tokenizer, images, image_encoder, record, own_vocabulary(), own_lexicon())
    bundle.seen_films = _seen_films(with_final_splits(listed, pd.read_parquet(paths.PAIRS)))
    return bundle


def _without_paths(params: Params) -> dict[str, Any]:
    """A bundle is shared, and a path can name a person or a hospital. A parent is named by the lineage."""
    inherited = {"image_encoder", "image_layers", "text_encoder"} if params.model.start_from else set()
    model = params.model.model_dump(exclude={"start_from", *inherited})
    for key in model.keys() & {"image_encoder", "text_encoder"}:
        if Path(locate_weights(model[key], paths.project_root())).is_absolute():
            model[key] = "a local folder"
    return model


def _seen_films(listed: pd.DataFrame) -> SeenFilms:
    """Every packed film of those patients, since one that no pair uses still shows the same chest."""
    store = ImageStore(paths.IMAGES)
    packed = listed[among(listed["image_id"], store.ids)]
    train, val = (sketch_films(packed["image_id"][packed["split"] == split], store.read) for split in ("train", "val"))
    return SeenFilms(train, val)
