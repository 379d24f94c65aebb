"""The network before any training: a new one, or a trained one that is carried over to a new cohort."""

import math
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from tokenizers import Tokenizer, models

from mrid.findings.heads import copy_by_finding
from mrid.model.bert import copy_bert, load_bert
from mrid.model.comparison import start_as_comparison
from mrid.model.config import SHARED_STACK, NetworkConfig
from mrid.model.decoders import decoder_kind
from mrid.model.network import Network
from mrid.model.plugged import arguments_of
from mrid.params.schema import RANDOM, Additions, ModelParams
from mrid.text.identifiers import MIN_PATIENTS
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import CHEST, Vocabulary

LONGEST_PROMPT = 16

BY_FINDING = ("extensions.state_tokens.findings", "extensions.state_tokens.own")


def build_network(
    params: ModelParams,
    image_shape: tuple[int, int],
    training_texts: Iterable[str],
    vocabulary: Vocabulary = CHEST,
    state_findings: tuple[str, ...] = (),
    patients: Iterable[str] | None = None,
    least_patients: int = MIN_PATIENTS,
) -> tuple[Network, ReportTokenizer]:
    """`image_shape` is the frozen encoder's tokens and width. `state_findings` each get a state token."""
    sizes = params.model_dump(include=set(NetworkConfig.model_fields)) | _parts(params.dual_encoder, params)
    if params.text_encoder == RANDOM:
        words = params.vocabulary_size
        bert, tokenizer = None, ReportTokenizer.from_texts(training_texts, words, vocabulary, patients, least_patients)
        positions = max(params.max_tokens + 2, LONGEST_PROMPT)
        sizes |= {"feed_forward_width": 4 * params.width, "positions": positions, "norm_epsilon": 1e-5}
    else:
        # A pretrained text encoder brings its own sizes, norm order and vocabulary.
        bert, tokenizer = load_bert(params.text_encoder)
        sizes |= {
            "width": bert.config.hidden_size,
            "heads": bert.config.num_attention_heads,
            "text_layers": bert.config.num_hidden_layers,
            "feed_forward_width": bert.config.intermediate_size,
            "positions": bert.config.max_position_embeddings,
            "norm_epsilon": bert.config.layer_norm_eps,
        }
    sizes["vocabulary_size"] = len(tokenizer)
    config = NetworkConfig(
        **sizes,
        image_grid=math.isqrt(image_shape[0] - 1),
        image_width=image_shape[1],
        text_pre_norm=not bert,
        distance_bias=not bert,
        state_findings=state_findings,
    )
    network = Network(config)
    if config.comparison_start:
        start_as_comparison(network)
    if bert:
        copy_bert(bert, network.text, tokenizer.cls_id)
    else:
        for layer in network.text.each_layer():
            layer.causal.load_state_dict(layer.bidirectional.state_dict())
    return network, tokenizer


def _parts(dual_encoder: str, params: ModelParams) -> dict[str, Any]:
    kind = decoder_kind(params.decoder)
    rank = 0 if kind == SHARED_STACK else params.lora_rank
    return {"decoder": kind, "lora_rank": rank, "plugin_arguments": arguments_of(dual_encoder, kind)}


def inherit(network: Network, pretrained: Network) -> None:
    """Take all that stage 0 trained, which is everything but Enc_d and the extensions."""
    weights = {name: value for name, value in pretrained.state_dict().items() if not name.startswith("dual.")}
    network.load_state_dict(network.state_dict() | weights)


@torch.no_grad()
def carry_network(parent: Network, params: ModelParams, words: int, state_findings: tuple[str, ...]) -> Network:
    """The parent's network, with room for more words, positions, findings and clinical context.

    What it knew is kept, and what is new starts untrained.
    """
    chosen = params.model_dump(include={*Additions.model_fields, "context_tokens", "max_tokens", "dropout"})
    positions = max(parent.config.positions, params.max_tokens + 2, LONGEST_PROMPT)
    grown: dict[str, Any] = {"vocabulary_size": words, "positions": positions, "state_findings": state_findings}
    if parent.config.decoder == SHARED_STACK:
        grown |= _parts(parent.config.dual_encoder, params)
    network = Network(parent.config.model_copy(update=chosen | grown))
    weights = network.state_dict()
    for name, known in parent.state_dict().items():
        if name in BY_FINDING:
            copy_by_finding(weights[name], state_findings, known, parent.config.state_findings)
        else:
            weights[name][tuple(map(slice, known.shape))] = known
    return network


def extend_tokenizer(parent: ReportTokenizer, cohorts: ReportTokenizer) -> ReportTokenizer:
    """The parent's tokens under their own ids, and then those that only the new cohort's tokenizer has."""
    extended, offered = _unwrapped(parent), _unwrapped(cohorts).get_vocab()
    vocabulary = extended.get_vocab()
    for token in sorted(offered, key=offered.__getitem__):
        vocabulary.setdefault(token, len(vocabulary))
    extended.model = models.WordPiece(vocabulary, unk_token="[UNK]")
    return ReportTokenizer(extended)


def _unwrapped(tokenizer: ReportTokenizer) -> Tokenizer:
    with TemporaryDirectory() as folder:
        tokenizer.save(file := Path(folder, "tokenizer.json"))
        return Tokenizer.from_file(str(file))
