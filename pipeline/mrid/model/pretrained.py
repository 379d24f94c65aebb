"""Opening Hugging Face checkpoints strictly, with errors that name the parameter to change."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mrid.errors import MridError
from mrid.files import read_json
from mrid.imports import import_lean

CONFIG, WEIGHTS = "config.json", "model.safetensors"
# With these, `transformers` would take its weights from another file, or fetch a kernel's code.
REDIRECTING_KEYS = re.compile(r"transformers_weights|quantization_config|(?!cache_).*_implementation.*")
REDIRECTING_FILE = "adapter_config.json"


def import_transformers() -> None:
    """Call it before any other import of the library, which it makes quicker."""
    import_lean("transformers.modeling_utils")


@contextmanager
def opening(parameter: str, name: str) -> Iterator[None]:
    from transformers.utils import logging

    # Missing weights are checked by `load_weights`; the rest of the library's report is noise.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    # After a pickled checkpoint, the library would download a converted copy too, in a thread that the exit waits for.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    try:
        yield
    except MridError:
        raise
    except Exception as error:  # the hub client, safetensors and transformers share no base class
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise MridError(
            f"Cannot load {parameter} '{name}': {cause} Give a Hugging Face id that you can reach, or a local folder."
        ) from error


def load_weights(
    model_class: Any, name: str, may_lack: str | tuple[()] = (), **overrides: Any
) -> tuple[Any, list[str]]:
    """The model, and which of its weights under the prefix `may_lack` the checkpoint did not hold."""
    import torch

    # By default, once the model is on a GPU, the library may fetch kernels from the hub and swap them in.
    safe = {"trust_remote_code": False, "use_kernels": False}
    model, report = model_class.from_pretrained(
        name, output_loading_info=True, **{"dtype": torch.float32} | overrides | safe
    )
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not key.startswith(may_lack)]:
        raise MridError(f"'{name}' lacks {len(needed)} weights, such as {needed[0]}. Choose a complete checkpoint.")
    return model, missing


def refuse_redirects(folder: Path, needed: Iterable[str]) -> None:
    """For a checkpoint in a bundle. Without its safetensors file, `transformers` would fall back on a pickle."""
    for name in needed:
        if not (folder / name).is_file():
            raise MridError(f"The model is damaged: {folder / name} is missing. Copy or train it again.")
    try:
        redirects = list(filter(REDIRECTING_KEYS.fullmatch, _keys(dict(read_json(folder / CONFIG)))))
    except (ValueError, TypeError):
        raise MridError(f"The model is damaged: {folder / CONFIG} cannot be read. Copy or train it again.") from None
    if (folder / REDIRECTING_FILE).exists():
        redirects.append(REDIRECTING_FILE)
    if redirects:
        raise MridError(f"{folder} has {redirects[0]}, which would load weights or code from elsewhere. Remove it.")


def _keys(config: dict[str, Any]) -> Iterator[str]:
    """With those of the configurations within it."""
    for key, value in config.items():
        yield from (key, *(_keys(value) if isinstance(value, dict) else ()))


def check_layers(name: str, wanted: int, available: int) -> None:
    if wanted > available:
        raise MridError(f"model.image_layers is {wanted}, but '{name}' has {available}. Lower it.")
