"""The network before any training."""

import math
from collections.abc import Iterable

from mrid.model.bert import copy_bert, load_bert
from mrid.model.config import NetworkConfig
from mrid.model.difference_start import FeatureStatistics, start_as_difference
from mrid.model.network import Network
from mrid.params.model import RANDOM, ModelParams
from mrid.text.tokenizer import ReportTokenizer

LONGEST_PROMPT = 16


def build_network(
    params: ModelParams, statistics: FeatureStatistics, training_texts: Iterable[str]
) -> tuple[Network, ReportTokenizer]:
    """A pretrained text encoder brings its own sizes, norm order and vocabulary."""
    bert = None
    if params.text_encoder == RANDOM:
        tokenizer = ReportTokenizer.from_texts(training_texts, params.vocabulary_size)
    else:
        bert, tokenizer = load_bert(params.text_encoder)
    tokens, image_width = statistics.mean.shape
    width = bert.config.hidden_size if bert else params.width
    config = NetworkConfig(
        image_width=image_width,
        image_grid=math.isqrt(tokens - 1),
        width=width,
        heads=bert.config.num_attention_heads if bert else params.heads,
        feed_forward_width=bert.config.intermediate_size if bert else 4 * width,
        projection_width=params.projection_width,
        dual_layers=params.dual_layers,
        dual_self_attention=params.dual_self_attention,
        text_layers=bert.config.num_hidden_layers if bert else params.text_layers,
        text_pre_norm=not bert,
        vocabulary_size=len(tokenizer),
        positions=bert.config.max_position_embeddings if bert else max(params.max_tokens + 2, LONGEST_PROMPT),
        max_tokens=params.max_tokens,
        joiner=image_width != width or params.difference_start,
        norm_epsilon=bert.config.layer_norm_eps if bert else 1e-5,
        dropout=params.dropout,
    )
    network = Network(config)
    if bert:
        copy_bert(bert, network.text, tokenizer.summary)
    else:
        for layer in network.text.each_layer():
            layer.causal.load_state_dict(layer.bidirectional.state_dict())
    if params.difference_start:
        start_as_difference(network, statistics)
    return network, tokenizer
