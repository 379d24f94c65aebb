"""The peer: `transformers`' VisionEncoderDecoderModel, and our decoder holding the same weights."""

from typing import Any

import torch
from torch import Tensor
from transformers import BertConfig, BertLMHeadModel, VisionEncoderDecoderModel, ViTConfig, ViTModel
from transformers.modeling_outputs import BaseModelOutput

from mrid.model.bert import copy_bert, copy_fused, copy_output
from mrid.model.config import NetworkConfig
from mrid.model.decoders.search import Search
from mrid.model.text_stack import TextStack


def make_peer(config: NetworkConfig, spread: float = 0.02) -> Any:
    """Random weights, fused attention, the cache on. Its encoder is never run: both sides get the same image tokens."""
    sizes = {"hidden_size": config.width, "num_attention_heads": config.heads, "attn_implementation": "sdpa"}
    bert = BertConfig(
        vocab_size=config.vocabulary_size,
        num_hidden_layers=config.text_layers,
        intermediate_size=config.feed_forward_width,
        max_position_embeddings=config.positions,
        layer_norm_eps=config.norm_epsilon,
        hidden_dropout_prob=config.dropout,
        attention_probs_dropout_prob=0.0,  # ours has none, and it would cost the peer its fused attention
        initializer_range=spread,
        is_decoder=True,
        add_cross_attention=True,
        **sizes,
    )
    encoder = ViTModel(ViTConfig(num_hidden_layers=0, **sizes)).requires_grad_(False)
    return VisionEncoderDecoderModel(encoder=encoder, decoder=BertLMHeadModel(bert)).eval()


def copy_peer(peer: Any, stack: TextStack) -> None:
    copy_bert(peer.decoder, stack, cls_id=0)
    for source, layer in zip(peer.decoder.bert.encoder.layer, stack.each_layer(), strict=True):
        attention = source.crossattention
        copy_fused([attention.self.query], layer.cross_attention.query)
        copy_fused([attention.self.key, attention.self.value], layer.cross_attention.key_value)
        copy_output(attention.output, layer.cross_attention)


@torch.inference_mode()
def peer_search(peer: Any, visual: Tensor, search: Search, use_cache: bool = True) -> list[list[int]]:
    written = peer.generate(
        encoder_outputs=BaseModelOutput(last_hidden_state=visual),
        decoder_start_token_id=search.start,
        eos_token_id=search.end,
        pad_token_id=search.end,
        max_new_tokens=search.max_tokens,
        num_beams=search.beams,
        suppress_tokens=list(search.banned) or None,
        use_cache=use_cache,
        **({"length_penalty": search.length_penalty} if search.beams > 1 else {}),
    )
    return [[token for token in report[1:] if token != search.end] for report in written.tolist()]
