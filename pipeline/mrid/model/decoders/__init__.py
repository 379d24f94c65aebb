"""What writes the report: the paper's Dec_t, a pretrained language model, or a plugin's, behind `base.Decoder`."""

from collections.abc import Callable

from mrid.model.config import LANGUAGE_MODEL, SHARED_STACK
from mrid.model.decoders.base import Decoder, DecoderSetup
from mrid.model.decoders.language_model import LanguageModel
from mrid.model.decoders.shared_stack import SharedStack

DECODERS: dict[str, Callable[[DecoderSetup], Decoder]] = {SHARED_STACK: SharedStack, LANGUAGE_MODEL: LanguageModel}


def decoder_kind(name: str | None) -> str:
    """Its key in `DECODERS`, for a value of `model.decoder`."""
    return SHARED_STACK if name is None else name if name in DECODERS else LANGUAGE_MODEL
