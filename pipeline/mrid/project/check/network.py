"""Trying a chosen decoder or a plugin's dual-image encoder on noise, so that a fault shows before any training."""

from pathlib import Path

import torch
from torch import Tensor

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import ImageConfig
from mrid.errors import MridError
from mrid.model.building import build_network
from mrid.model.decoders.base import DecoderInputs, Targets
from mrid.model.decoders.search import Search
from mrid.params.schema import RANDOM, ModelParams
from mrid.training.starting_model import add_decoder

STUDIES, IMAGE_TOKENS, IMAGE_WIDTH = 2, 17, 8
REPORTS = ["No edema.", "The effusion has increased."]


@torch.no_grad()
def try_network(params: ModelParams, decoder: str | None, folder: Path) -> None:
    """`decoder` is where `params.decoder` lies. Its files are left in `folder`."""
    params = params.model_copy(update={"text_encoder": RANDOM})
    network, tokenizer = build_network(params, (IMAGE_TOKENS, IMAGE_WIDTH), REPORTS)
    tokens = torch.randn(STUDIES, IMAGE_TOKENS, params.width)
    compared = network.dual(tokens, network.dual.project_prior(tokens))
    _require_shape(compared, tokens.shape, f"`compare` of model.dual_encoder '{params.dual_encoder}'")
    if decoder is None:
        return
    bundle = Bundle(network, tokenizer, ImageConfig(size=1, crop=1, rotation=0), Path())
    add_decoder(bundle, decoder, folder)
    writer, inputs = bundle.load_decoder().eval(), DecoderInputs(compared, network.text)
    words = writer.tokenizer
    targets = Targets.of([words.encode(report, params.max_tokens).ids for report in REPORTS], words.start)
    try:
        losses = writer.token_losses(inputs, targets)
        written = writer.generate(inputs, Search(words.start, words.end, max_tokens=2))
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise MridError(f"model.decoder '{params.decoder}' cannot write from a study's tokens ({cause}).") from error
    _require_shape(losses, targets.ids.shape, f"`token_losses` of model.decoder '{params.decoder}'")
    if len(written) != STUDIES:
        raise MridError(f"`generate` of model.decoder '{params.decoder}' must give one report for each study.")


def _require_shape(found: Tensor, shape: torch.Size, name: str) -> None:
    if found.shape != shape:
        raise MridError(f"{name} must give the shape {list(shape)} here, and gave {list(found.shape)}.")
