"""The model that training starts from: a new one, or that of `model.start_from`, with the record of its cohort."""

import math
import shutil
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from mrid.bundle.bundle import CONFIG, DECODER, Bundle
from mrid.bundle.schema import Ancestor, ImageConfig, Record
from mrid.bundle.seen_films import SeenFilms
from mrid.console import say
from mrid.findings.heads import not_taught
from mrid.findings.labels import taught_heads
from mrid.findings.states import NO_HEADS, HeadsConfig
from mrid.images.familiarity import MOST_FILMS_FITTED, Familiarity
from mrid.images.sketches import sketch_films
from mrid.images.store import ImageStore
from mrid.locations import locate_weights
from mrid.model.building import build_network, carry_network, extend_tokenizer, inherit
from mrid.model.config import LANGUAGE_MODEL, SHARED_STACK
from mrid.model.decoders.base import Decoder, Tokenizer
from mrid.model.decoders.checkpoints import keep_language_model
from mrid.model.image_encoder import saved_shape
from mrid.model.network import Network
from mrid.params.schema import Params
from mrid.seeds import stable_hash
from mrid.sources.cohort.build import read_cohort
from mrid.sources.cohort.splits import splits_digest
from mrid.sources.lexicon import own_lexicon, own_vocabulary
from mrid.sources.stored import is_from_labels, load_studies
from mrid.tables.frames import among
from mrid.text.identifiers import MIN_PATIENTS
from mrid.text.tokenizer import ReportTokenizer
from mrid.training.samples import split_texts
from mrid.training.start_from import equalizes_all, parent_folder
from mrid.workspace import Workspace


def starting_model(params: Params, workspace: Workspace) -> Bundle:
    """For stage 1, on the workspace's image encoder, and with whatever stage 0 has trained."""
    shape = saved_shape(workspace.image_encoder, params.images.crop)
    torch.manual_seed(stable_hash(params.seed, "initialise"))
    training = split_texts(*workspace.read_studies(), "train")
    heads = HeadsConfig.read(workspace.image_encoder)
    stated = heads.findings if heads and params.findings.state_tokens else ()
    if parent := parent_folder(params, workspace):
        bundle = _child_bundle(Bundle.load(parent), params, workspace, training, stated)
    else:
        bundle = new_bundle(params, workspace, training, shape, workspace.image_encoder, stated)
    bundle.record = bundle.record.extended(params.model_dump(include={"findings"}), {})
    if bundle.decoder_folder is None and params.model.decoder:
        name = locate_weights(params.model.decoder, workspace.project)
        decoder = add_decoder(bundle, name, workspace.initial_model / DECODER)
    else:
        decoder = bundle.load_decoder(torch.bfloat16)
    _count_cut_reports(bundle, decoder.tokenizer, training["text"])
    if (workspace.single_image_model / CONFIG).is_file():
        pretrained = Bundle.load(workspace.single_image_model)
        inherit(bundle.network, pretrained.network)
        bundle.objective_weights = pretrained.objective_weights
        used = {"stage0": pretrained.record.parameters["stage0"]}
        bundle.record = bundle.record.extended(used, pretrained.record.metrics)
    return bundle


def add_decoder(bundle: Bundle, name: str, folder: Path) -> Decoder:
    """Build the decoder that its network names, untrained, with its files in `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if bundle.network.config.decoder == LANGUAGE_MODEL:
        keep_language_model(name, folder)
    bundle.decoder_folder = folder
    decoder = bundle.load_decoder(torch.bfloat16)  # A large one may not fit in fp32.
    bundle.decoder_weights = decoder.state_dict()
    return decoder


def _count_cut_reports(bundle: Bundle, tokenizer: Tokenizer, texts: pd.Series) -> None:
    cut = sum(len(tokenizer.encode(text).ids) >= bundle.network.config.max_tokens for text in texts)
    say(f"{cut:,} of {len(texts):,} training reports exceed model.max_tokens and are cut short for training.")
    bundle.record = bundle.record.extended({}, {"training_reports_cut_short": cut})


def new_bundle(
    params: Params,
    workspace: Workspace,
    training: pd.DataFrame,
    image_shape: tuple[int, int],
    image_encoder: Path,
    state_findings: tuple[str, ...] = (),
) -> Bundle:
    """`training` has the training split's rows of the pairs table, with their texts."""
    text_encoder = locate_weights(params.model.text_encoder, workspace.project)
    model = params.model.model_copy(update={"text_encoder": text_encoder})
    texts, patients = training["text"], training["patient_id"]
    network, tokenizer = build_network(
        model, image_shape, texts, own_vocabulary(workspace), state_findings, patients, _least_patients(workspace)
    )
    return _describe(network, tokenizer, image_encoder, params, workspace, training)


def _child_bundle(
    parent: Bundle, params: Params, workspace: Workspace, training: pd.DataFrame, state_findings: tuple[str, ...]
) -> Bundle:
    tokenizer = parent.tokenizer
    # A pretrained BERT's word pieces spell any word. A counted vocabulary would spell a new one letter by letter.
    # A plugin's decoder may have weights for each word, which mrid cannot extend.
    if parent.network.config.text_pre_norm and parent.network.config.decoder in (SHARED_STACK, LANGUAGE_MODEL):
        texts, patients, most = training["text"], training["patient_id"], params.model.vocabulary_size
        own = ReportTokenizer.from_texts(texts, most, own_vocabulary(workspace), patients, _least_patients(workspace))
        tokenizer = extend_tokenizer(tokenizer, own)
        say(f"The vocabulary gains {len(tokenizer) - len(parent.tokenizer):,} tokens from the training reports.")
    network = carry_network(parent.network, params.model, len(tokenizer), state_findings)
    bundle = _describe(network, tokenizer, workspace.image_encoder, params, workspace, training)
    bundle.objective_weights = parent.objective_weights
    if parent.decoder_folder:
        named = {key: parent.record.parameters["model"][key] for key in ("decoder", "lora_rank")}
        bundle.record = bundle.record.extended({"model": bundle.record.parameters["model"] | named}, {})
        bundle.decoder_folder, bundle.decoder_weights = parent.decoder_folder, parent.decoder_weights
    bundle.seen_films |= parent.seen_films

    record = parent.record
    ancestor = Ancestor(**record.model_dump(include={"source", "studies", "pairs"}), weights=parent.weights_digest())
    inherited = not_taught(bundle.heads or NO_HEADS, taught_heads(workspace))
    drawn = tuple(name for name in inherited if record.source == "phantom" or name in record.phantom_findings)
    bundle.record = bundle.record.model_copy(update={"lineage": (ancestor, *record.lineage), "phantom_findings": drawn})
    return bundle


def _least_patients(workspace: Workspace) -> int:
    return workspace.limits.least(MIN_PATIENTS) if workspace.limits else MIN_PATIENTS


def _describe(
    network: Network,
    tokenizer: ReportTokenizer,
    image_encoder: Path,
    params: Params,
    workspace: Workspace,
    training: pd.DataFrame,
) -> Bundle:
    """The network as a bundle, with the record of the cohort that it is about to be trained on."""
    listed, kind, _ = load_studies(workspace.source)
    record = Record(
        source=kind,
        from_labels=is_from_labels(workspace.source),
        splitting=params.data.model_dump(include={"val_share", "test_share", "split_seed"}),
        splits_digest=splits_digest(listed),
        studies=len(training),
        pairs=int(training["prior_image_id"].count()),
        parameters=params.model_dump(include={"seed", "images"}) | {"model": _without_paths(params, workspace)},
    )
    images = ImageConfig(**params.images.model_dump(), equalize_all=equalizes_all(params, workspace))
    lexicon, vocabulary = own_lexicon(workspace), own_vocabulary(workspace)
    bundle = Bundle(network, tokenizer, images, image_encoder, record, vocabulary, lexicon)
    bundle.seen_films, bundle.familiarity = _seen_films(workspace), _familiarity(training, workspace)
    return bundle


def _without_paths(params: Params, workspace: Workspace) -> dict[str, Any]:
    """A bundle is shared, and a path can name a person or a hospital. A parent is named by the lineage."""
    inherited = {"image_encoder", "image_layers", "text_encoder"} if params.model.start_from else set()
    model = params.model.model_dump(exclude={"start_from", *inherited})
    for key in model.keys() & {"image_encoder", "text_encoder", "decoder"}:
        if model[key] and Path(locate_weights(model[key], workspace.project)).is_absolute():
            model[key] = "a local folder"
    return model


def _seen_films(workspace: Workspace) -> SeenFilms:
    """Every packed film of those patients, since one that no pair uses still shows the same chest."""
    store, listed = ImageStore(workspace.images), read_cohort(workspace).images
    packed = listed[among(listed["image_id"], store.ids)]
    train, val = (sketch_films(packed["image_id"][packed["split"] == split], store.read) for split in ("train", "val"))
    return SeenFilms(train, val)


def _familiarity(training: pd.DataFrame, workspace: Workspace) -> Familiarity:
    sample, store = training[:: math.ceil(len(training) / MOST_FILMS_FITTED)], ImageStore(workspace.images)
    return Familiarity.fit((store.read([film])[0] for film in sample["image_id"]), sample["patient_id"].factorize()[0])
