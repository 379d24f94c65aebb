"""Tiny random language models of several families, with a tokenizer that makes a space part of the next word."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WORDS = "is edema pneumonia consolidation pneumothorax improved stable worse effusion The the has no No lungs are clear"
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2}
ATTENDING = SMALL | {"intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
FAMILIES = {
    "llama": ATTENDING,
    "gemma2": ATTENDING
    | {"final_logit_softcapping": 2.0, "cache_implementation": "hybrid"},  # scales its embeddings, and bends its logits
    "gpt2": SMALL | {"num_attention_heads": 4, "max_position_embeddings": 64},  # learned positions, and dropout
    "mixtral": ATTENDING | {"num_local_experts": 3},  # its experts' adapters are of another kind
    "lfm2": ATTENDING | {"layer_types": ["conv", "full_attention"]},  # no mask hides a token from a convolution
}
_folder = TemporaryDirectory()


@cache
def tiny_language_model(family="llama"):
    return write_language_model(Path(_folder.name, family), family)


def write_language_model(folder, family="llama", **sizes):
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    words = [f"Ġ{word}" for word in WORDS.split()]
    merges = list(dict.fromkeys((word[:end], word[end]) for word in words for end in range(1, len(word))))
    tokens = ["<s>", "</s>", "<tool>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens(tokens[:3])
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>").save_pretrained(folder)

    markers = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    config = AutoConfig.for_model(family, vocab_size=len(tokens) + 5, **markers, **sizes or FAMILIES[family])
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config)
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=3.0)  # as chat models have
    model.save_pretrained(folder)
    return str(folder)
