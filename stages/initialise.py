"""Build the tokenizer and the untrained network."""

import pandas as pd
import torch

from mrid.console import say
from mrid.files import read_json
from mrid.model.building import build_network
from mrid.model.bundle import Bundle
from mrid.model.card import Record
from mrid.model.devices import choose_device
from mrid.model.image_encoder import ImageEncoder
from mrid.params.schema import Params
from mrid.project import paths
from mrid.seeds import stable_hash
from mrid.training.basis_fitting import fit_basis
from mrid.training.samples import split_texts
from stages._films import open_films


def main(params: Params) -> None:
    torch.manual_seed(stable_hash(params.seed, "initialise"))
    training = split_texts(pd.read_parquet(paths.PAIRS), pd.read_parquet(paths.REPORTS), "train")
    text_encoder = paths.locate_weights(params.model.text_encoder, paths.project_root())
    network, tokenizer = build_network(
        params.model.model_copy(update={"text_encoder": text_encoder}),
        ImageEncoder.load(str(paths.IMAGE_ENCODER)).output_shape(params.images.crop),
        training["text"],
    )
    cut = sum(len(tokenizer.encode(text).ids) >= params.model.max_tokens for text in training["text"])
    record = Record(
        source=read_json(paths.SOURCE / "studies/source.json")["kind"],
        studies=len(training),
        pairs=int(training["prior_image_id"].count()),
        parameters=params.model_dump(include={"seed", "images", "model"}),
        metrics={"training_reports_cut_short": cut},
    )
    bundle = Bundle(network, tokenizer, params.images, paths.IMAGE_ENCODER, record)
    if network.basis:
        device = choose_device(params.runtime.device)
        fit_basis(network.basis, open_films(bundle, params.features, device), training, device)
    bundle.save(paths.INITIAL_MODEL)
    say(f"{sum(weight.numel() for weight in network.parameters()):,} trainable weights.")
    say(f"{cut:,} of {len(training):,} training reports exceed model.max_tokens and are cut short for training.")
