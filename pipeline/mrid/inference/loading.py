"""Opening a bundle that may be a stranger's: only JSON, TOML and safetensors are fetched or read."""

from os import PathLike
from pathlib import Path
from typing import get_args

from mrid.bundle.bundle import CONFIG, DECODER, IMAGE_ENCODER, LEXICON, TOKENIZER, WEIGHTS, Bundle
from mrid.devices import choose_device
from mrid.errors import MridError
from mrid.findings.states import HEADS_CONFIG
from mrid.inference.predictor import Predictor
from mrid.locations import HUB_ID, STARTER, locate_model
from mrid.model.image_encoder import HEADS_WEIGHTS, PREPROCESSOR
from mrid.model.pretrained import refuse_redirects
from mrid.params.schema import Device
from mrid.text.vocabulary import LEXICON_FILES
from mrid.workspace import Workspace

ENCODER_FILES = (CONFIG, WEIGHTS, PREPROCESSOR)
DEVICES = get_args(Device)


def load_predictor(
    source: str | PathLike[str] | None,
    device: str = "auto",
    revision: str | None = None,
    allow_unfamiliar: bool = False,
) -> Predictor:
    """With no `source`, the working folder's final model or, where there is none, the one that comes with mrid."""
    if device not in DEVICES:
        raise MridError(f"The device '{device}' is unknown. Choose one of {', '.join(DEVICES)}.")
    if source is None:
        source = Workspace.final_model if Workspace.final_model.exists() else STARTER
    folder = _download(str(source), revision) if _is_hub_id(source) else locate_model(source, Path())
    bundle = Bundle.load(folder)
    refuse_redirects(bundle.image_encoder_folder, ENCODER_FILES)
    predictor = Predictor(bundle, choose_device(device), bundle.record.generate)
    predictor.allows_unfamiliar = allow_unfamiliar
    return predictor


def _is_hub_id(source: str | PathLike[str]) -> bool:
    """A mistyped folder, or models/final before training, must not fetch somebody else's model."""
    match = HUB_ID.fullmatch(source) if isinstance(source, str) else None
    return match is not None and match["owner"] != "models" and not Path(match["owner"]).exists()


def _download(hub_id: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    wanted = [
        CONFIG,
        WEIGHTS,
        TOKENIZER,
        *(f"{IMAGE_ENCODER}/{name}" for name in (*ENCODER_FILES, HEADS_CONFIG, HEADS_WEIGHTS)),
    ]
    wanted += [f"{DECODER}/*.json", f"{DECODER}/*.safetensors"]
    wanted += [f"{LEXICON}/{name}" for name in LEXICON_FILES]
    try:
        return Path(snapshot_download(hub_id, revision=revision, allow_patterns=wanted))
    except Exception as error:  # the hub client and its HTTP library share no base class
        raise MridError(
            f"'{hub_id}' is not a folder, and cannot be fetched from Hugging Face ({type(error).__name__}). "
            "Check the name, the network and your access."
        ) from error
