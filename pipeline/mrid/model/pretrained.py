"""Opening Hugging Face checkpoints strictly, with errors that name the parameter to change."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mrid.errors import MridError
from mrid.imports import import_lean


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


def load_weights(model_class: Any, name: str, may_lack: str, **overrides: Any) -> tuple[Any, list[str]]:
    """The model, and which of its weights under the prefix `may_lack` the checkpoint did not hold."""
    import torch

    # By default, once the model is on a GPU, the library may fetch kernels from the hub and swap them in.
    model, report = model_class.from_pretrained(
        name, output_loading_info=True, trust_remote_code=False, use_kernels=False, dtype=torch.float32, **overrides
    )
    missing = sorted(report["missing_keys"])
    if needed := [key for key in missing if not key.startswith(may_lack)]:
        raise MridError(f"'{name}' lacks {len(needed)} weights, such as {needed[0]}. Choose a complete checkpoint.")
    return model, missing


def check_layers(name: str, wanted: int, available: int) -> None:
    if wanted > available:
        raise MridError(f"model.image_layers is {wanted}, but '{name}' has {available}. Lower it.")
