"""The network before any training."""

import math
from collections.abc import Iterable

from mrid.model.bert import copy_bert, load_bert
from mrid.model.config import NetworkConfig
from mrid.model.difference_start import split_width, start_as_difference, start_listening
from mrid.model.network import Network
from mrid.params.model import RANDOM, Additions, ModelParams
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import CHEST, Vocabulary

LONGEST_PROMPT = 16


def build_network(
    params: ModelParams, image_shape: tuple[int, int], training_texts: Iterable[str], vocabulary: Vocabulary = CHEST
) -> tuple[Network, ReportTokenizer]:
    """A pretrained text encoder brings its own sizes, norm order and vocabulary.

    `image_shape` is the frozen encoder's tokens and width. The network's basis, if it has one, is yet to be fitted.
    """
    bert = None
    if params.text_encoder == RANDOM:
        tokenizer = ReportTokenizer.from_texts(training_texts, params.vocabulary_size, vocabulary)
    else:
        bert, tokenizer = load_bert(params.text_encoder)
    grid, image_width = math.isqrt(image_shape[0] - 1), image_shape[1]
    width, heads = (bert.config.hidden_size, bert.config.num_attention_heads) if bert else (params.width, params.heads)
    room = min(len(split_width(grid, width, heads)[1]) // 2, image_width) if params.difference_start else 0
    change_components = min(params.change_components, room)
    config = NetworkConfig(
        image_width=image_width,
        image_grid=grid,
        width=width,
        heads=heads,
        feed_forward_width=bert.config.intermediate_size if bert else 4 * width,
        projection_width=params.projection_width,
        dual_encoder=params.dual_encoder,
        dual_layers=params.dual_layers,
        dual_self_attention=params.dual_self_attention,
        text_layers=bert.config.num_hidden_layers if bert else params.text_layers,
        text_pre_norm=not bert,
        vocabulary_size=len(tokenizer),
        positions=bert.config.max_position_embeddings if bert else max(params.max_tokens + 2, LONGEST_PROMPT),
        max_tokens=params.max_tokens,
        local_components=room - change_components,
        change_components=change_components,
        norm_epsilon=bert.config.layer_norm_eps if bert else 1e-5,
        dropout=params.dropout,
        **params.model_dump(include={*Additions.model_fields, "context_tokens"}),
    )
    network = Network(config)
    if bert:
        copy_bert(bert, network.text, tokenizer.cls_id)
    else:
        if params.difference_start:
            start_listening(network)
        for layer in network.text.each_layer():
            layer.causal.load_state_dict(layer.bidirectional.state_dict())
    if params.difference_start:
        start_as_difference(network)
    return network, tokenizer


def inherit(network: Network, pretrained: Network) -> None:
    """Take all that stage 0 trained. A feature basis changes the image tokens, so what reads them starts anew."""
    fresh = {"dual", "visual_projection", "cross_attention", "image_projection"} if network.basis else {"dual"}
    weights = {name: value for name, value in pretrained.state_dict().items() if fresh.isdisjoint(name.split("."))}
    network.load_state_dict(network.state_dict() | weights)
