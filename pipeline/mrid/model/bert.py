"""Starting the text stack from a BERT checkpoint."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mrid.console import say
from mrid.errors import MridError
from mrid.files import read_json
from mrid.model.layers import SelfAttention, Sublayer
from mrid.model.pretrained import import_transformers, load_weights, opening
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer

PARAMETER = "model.text_encoder"


def check_bert(name: str, max_tokens: int) -> None:
    if max_tokens > (most := _read_config(name)[0].max_position_embeddings - 2):
        raise MridError(f"model.max_tokens is {max_tokens}, but '{name}' allows at most {most}. Lower it.")


def _read_config(name: str) -> tuple[Any, bool]:
    """The checkpoint's BertConfig, and whether it is a CXR-BERT.

    That names classes of its own, which are BERT's with a projection added. So BERT's load it, and its code never runs.
    """
    import_transformers()
    from transformers import BertConfig
    from transformers.utils import cached_file

    with opening(PARAMETER, name):
        stored = read_json(Path(cached_file(name, "config.json")))
        kind = stored.pop("model_type", "checkpoint with no model_type")
        is_cxr_bert = kind == "cxr-bert" or "CXRBert" in str([stored.get("architectures"), stored.get("auto_map")])
        if not (kind == "bert" or is_cxr_bert) or stored.get("hidden_act", "gelu") != "gelu":
            raise MridError(f"{PARAMETER} '{name}' is a {kind}. Choose a standard BERT checkpoint, or a CXR-BERT.")
        return BertConfig.from_dict(stored), is_cxr_bert


def load_bert(name: str) -> tuple[Any, ReportTokenizer]:
    config, is_cxr_bert = _read_config(name)
    from transformers import AutoTokenizer, BertForMaskedLM, BertTokenizer

    with opening(PARAMETER, name):
        bert, missing = load_weights(BertForMaskedLM, name, "cls.", config=config)
        words = (BertTokenizer if is_cxr_bert else AutoTokenizer).from_pretrained(name, trust_remote_code=False)
        tokenizer = ReportTokenizer(words.backend_tokenizer)
    if len(tokenizer) < bert.config.vocab_size // 2:
        raise MridError(
            f"{PARAMETER} '{name}' has weights for {bert.config.vocab_size:,} tokens, and a vocabulary of "
            f"{len(tokenizer):,}. Add its vocab.txt or tokenizer.json."
        )
    if missing:
        say(f"'{name}' has no masked-word head, so that head starts untrained.")
    return bert, tokenizer


@torch.no_grad()
def copy_bert(bert: Any, stack: TextStack, cls_id: int) -> None:
    """Fill `stack` from a BERT with its word head. Attention to the image is new, so it starts by adding nothing."""
    embeddings, head = bert.bert.embeddings, bert.cls.predictions
    stack.words.weight.copy_(_extended(embeddings.word_embeddings.weight, len(stack.word_bias), cls_id))
    stack.word_bias.copy_(_extended(head.bias, len(stack.word_bias), cls_id))
    # A report is one segment, so the segment embedding is a constant.
    stack.positions.weight.copy_(embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0])
    _copy(embeddings.LayerNorm, stack.embedding_norm)
    _copy(head.transform.dense, stack.word_head[0])
    _copy(head.transform.LayerNorm, stack.word_head[2])
    for source, layer in zip(bert.bert.encoder.layer, stack.each_layer(), strict=True):
        _copy_attention(source.attention, layer.bidirectional)
        _copy_attention(source.attention, layer.causal)
        layer.cross_attention.start_silent()
        _copy(source.intermediate.dense, layer.feed_forward.expand)
        copy_output(source.output, layer.feed_forward)


def copy_output(source: Any, sublayer: Sublayer) -> None:
    _copy(source.dense, sublayer.output)
    _copy(source.LayerNorm, sublayer.norm)


def copy_fused(sources: list[nn.Linear], target: nn.Linear) -> None:
    target.load_state_dict({key: torch.cat([getattr(source, key) for source in sources]) for key in ("weight", "bias")})


def _copy_attention(source: Any, attention: SelfAttention) -> None:
    copy_fused([source.self.query, source.self.key, source.self.value], attention.query_key_value)
    copy_output(source.output, attention)


def _copy(source: nn.Module, target: nn.Module) -> None:
    target.load_state_dict(source.state_dict())


def _extended(rows: Tensor, length: int, cls_id: int) -> Tensor:
    """[MATCH] and [START] stand where BERT has [CLS], so they start as copies of it."""
    added = rows[cls_id].expand(max(length - len(rows), 0), *rows.shape[1:])
    return torch.cat([rows, added])[:length]
