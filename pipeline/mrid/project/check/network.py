"""Trying a chosen decoder or a plugin's dual-image encoder on noise, so that a fault shows before any training."""

from pathlib import Path

import torch
from torch import Tensor

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import ImageConfig
from mrid.errors import MridError
from mrid.model.building import build_network
from mrid.model.decoders.base import Decoder, DecoderInputs, Targets
from mrid.model.decoders.prompts import Continuations
from mrid.model.decoders.search import Search
from mrid.params.schema import RANDOM, ModelParams
from mrid.training.starting_model import add_decoder

STUDIES, IMAGE_TOKENS, IMAGE_WIDTH = 2, 17, 8


@torch.no_grad()
def try_network(params: ModelParams, decoder: str | None, folder: Path) -> None:
    """`decoder` is where `params.decoder` lies. Its files are left in `folder`."""
    params = params.model_copy(update={"text_encoder": RANDOM})
    network, tokenizer = build_network(params, (IMAGE_TOKENS, IMAGE_WIDTH), [])
    tokens = torch.randn(STUDIES, IMAGE_TOKENS, params.width)
    compared = network.dual(tokens, network.dual.project_prior(tokens))
    _require_shape(compared, tokens.shape, f"`compare` of model.dual_encoder '{params.dual_encoder}'")
    if decoder is None:
        return
    bundle = Bundle(network, tokenizer, ImageConfig(size=1, crop=1, rotation=0), Path())
    writer, name, dtype = add_decoder(bundle, decoder, folder), f"model.decoder '{params.decoder}'", torch.bfloat16
    try:
        writer = writer.for_prediction(compared.device, dtype)
        _try_decoder(writer, DecoderInputs(compared.to(dtype), network.text.to(dtype)), name)
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise MridError(f"{name} cannot write from a study's tokens ({cause}).") from error


def _try_decoder(decoder: Decoder, inputs: DecoderInputs, name: str) -> None:
    words = decoder.tokenizer
    first, *others = (int(words.encode(letter).ids[0]) for letter in "abc")
    losses = []
    for second in others:
        targets = Targets.of([[first, second, second, words.end]] * STUDIES, words.start)
        losses.append(decoder.token_losses(inputs, targets))
        _require_shape(losses[-1], targets.ids.shape, f"`token_losses` of {name}")
    if not torch.allclose(losses[0][::4], losses[1][::4], rtol=1e-3):
        raise MridError(f"{name} can see the words that it is to predict. Choose a causal language model.")
    if len(decoder.generate(inputs, Search(words.start, words.end, max_tokens=2))) != STUDIES:
        raise MridError(f"`generate` of {name} must give one report for each study.")
    decoder.score_continuations(inputs, Continuations([(words.start, first)], [(one,) for one in others]))


def _require_shape(found: Tensor, shape: torch.Size, name: str) -> None:
    if found.shape != shape:
        raise MridError(f"{name} must give the shape {list(shape)} here, and gave {list(found.shape)}.")
