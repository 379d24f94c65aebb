"""A language model's files: fetched once, kept in the bundle, and opened from there with no network and no code."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from mrid.errors import MridError
from mrid.files import read_json, write_json
from mrid.model.pretrained import CONFIG, WEIGHTS, import_transformers, load_weights, opening, refuse_redirects
from mrid.text.tokenizer import Tokens

PARAMETER = "model.decoder"
TOKENIZER, MARKERS = "tokenizer.json", "markers.json"


class LanguageTokenizer:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        tokenizer.encode_special_tokens = True  # "</s>" typed in a report is only text
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.start, self.end = map(read_json(folder / MARKERS).__getitem__, ("start", "end"))
        self.special_ids = [index for index, token in tokenizer.get_added_tokens_decoder().items() if token.special]

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, text: str, max_tokens: int | None = None) -> Tokens:
        """A report's line breaks and double spaces are its layout, and would each be a token to learn."""
        return Tokens.of(self._tokenizer, " ".join(text.split()), max_tokens)

    def decode(self, ids: Sequence[int] | np.ndarray) -> str:
        return " ".join(self._tokenizer.decode(list(ids)).split())


def keep_language_model(name: str, folder: Path) -> None:
    """Copy a checkpoint, by its Hugging Face id or its folder, as one file of weights in its own precision."""
    _import_libraries()
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    with opening(PARAMETER, name):
        if getattr(AutoConfig.from_pretrained(name, trust_remote_code=False), "quantization_config", None):
            raise MridError(f"{PARAMETER} '{name}' is quantized, so it cannot be tuned here. Choose its full version.")
        model, _ = load_weights(AutoModelForCausalLM, name, dtype="auto")
        words = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = _text_part(model)
    if not (tokenizer := getattr(words, "backend_tokenizer", None)):
        raise MridError(f"{PARAMETER} '{name}' has a tokenizer that only Python code can run. Choose another model.")
    rows, end = model.config.vocab_size, words.eos_token_id
    if end is None or not rows // 2 <= len(words) <= rows:
        raise MridError(
            f"{PARAMETER} '{name}' has weights for {rows:,} tokens, and no tokenizer of that size with a token that "
            "ends a text. Add its tokenizer.json and tokenizer_config.json, or choose a causal language model."
        )
    model.generation_config = type(model.generation_config)()  # The checkpoint's may ask for sampling.
    model.save_pretrained(folder, max_shard_size="1000GB")
    tokenizer.save(str(folder / TOKENIZER))
    write_json(folder / MARKERS, {"start": end if words.bos_token_id is None else words.bos_token_id, "end": end})


def _text_part(model: Any) -> Any:
    """Of a model that also reads pictures, such as MedGemma."""
    from transformers import AutoModelForCausalLM

    if (config := model.config.get_text_config()) is model.config:
        return model
    with torch.device("meta"):
        text = AutoModelForCausalLM.from_config(config)
    setattr(text, text.base_model_prefix, model.get_decoder())
    text.set_output_embeddings(model.get_output_embeddings())
    return text


def open_language_model(folder: Path, dtype: torch.dtype) -> tuple[Any, LanguageTokenizer]:
    """What `keep_language_model` wrote, frozen. It may have come in a stranger's bundle."""
    _import_libraries()
    from transformers import AutoModelForCausalLM, GenerationConfig

    refuse_redirects(folder, (CONFIG, WEIGHTS, TOKENIZER, MARKERS))
    with opening(PARAMETER, str(folder)):
        plain = GenerationConfig()
        model, _ = load_weights(AutoModelForCausalLM, str(folder), dtype=dtype, generation_config=plain)
        return model.requires_grad_(False), LanguageTokenizer(folder)


def _import_libraries() -> None:
    if not find_spec("peft"):
        raise MridError("A language model as the decoder needs peft. In mrid's folder, run: pip install '.[decoder]'")
    import_transformers()
