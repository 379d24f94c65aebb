"""`model.start_from`: the parameters that the parent model settles. Every stage asks, so this loads no PyTorch."""

from pathlib import Path
from typing import Any

from mrid.errors import MridError
from mrid.files import read_json
from mrid.findings.states import HeadsConfig
from mrid.locations import locate_model
from mrid.model.config import LANGUAGE_MODEL, SHARED_STACK
from mrid.params.loading import differences, with_overrides
from mrid.params.schema import CURRICULUM, RANDOM, Additions, Params
from mrid.workspace import Workspace

# Of `findings.learning_rate` and `train.learning_rate`, which suit weights that know nothing yet.
LEARNING_RATE_SHARE = 0.25
SIZES = ("width", "heads", "text_layers", "dual_encoder", "dual_layers", "dual_self_attention", "projection_width")
ENCODERS = ("model.image_encoder", "model.image_layers", "model.text_encoder")
# These only point the stages at the parent's own files.
POINTERS = (*ENCODERS, "model.decoder", "data.lexicon")
OWN_MODELS = (
    *(Workspace.models / stage for stage in CURRICULUM),
    *(Workspace.initial_model, Workspace.image_encoder, Workspace.classifiers, Workspace.final_model),
)


def parent_folder(params: Params, workspace: Workspace) -> Path | None:
    if (given := params.model.start_from) is None:
        return None
    root = workspace.project
    folder = locate_model(given, root).resolve()
    if any(folder.is_relative_to((root / own).resolve()) for own in OWN_MODELS):
        raise MridError(
            f"model.start_from is {given}, which this run would overwrite. Copy it to models/parent, and name that."
        )
    if not all((folder / name).is_file() for name in ("config.json", "tokenizer.json", "image_encoder/config.json")):
        raise MridError(
            f"model.start_from: there is no mrid model in {folder}. Name a model's folder, such as another project's "
            "models/final, or set it to null. A model on Hugging Face must be downloaded first."
        )
    return folder


def parent_heads(params: Params, workspace: Workspace) -> HeadsConfig | None:
    folder = parent_folder(params, workspace)
    return HeadsConfig.read(folder / "image_encoder") if folder else None


def equalizes_all(params: Params, workspace: Workspace) -> bool:
    """False for a parent or a given model that was trained on 8-bit pixels as saved, as all of format 1 were."""
    folder = workspace.given_model or parent_folder(params, workspace)
    return not folder or read_json(folder / "config.json")["images"].get("equalize_all", False)


def with_parent(saved: Params, workspace: Workspace) -> Params:
    """The parameters that the stages run with. `saved` are those of `params.yaml`."""
    if not (folder := parent_folder(saved, workspace)):
        return saved
    try:
        overrides = _from_parent(folder, saved)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise MridError(
            f"model.start_from: the model in {folder} is damaged ({type(error).__name__}). Copy it again."
        ) from error
    for block in ("findings", "train"):
        overrides[f"{block}.learning_rate"] = getattr(saved, block).learning_rate * LEARNING_RATE_SHARE
    # The decoder shares its layers, so a stage without its loss would train it to forget.
    skipped = [stage for stage in CURRICULUM if stage == "stage0" or not getattr(saved, stage).rg]
    return with_overrides(saved, overrides | {f"{stage}.epochs": 0 for stage in skipped})


def inherited_values(saved: Params, params: Params) -> dict[str, Any]:
    """What the stages run with in place of the values in `params.yaml`, without the parent's paths."""
    return {key: value for key, value in differences(saved, params).items() if key not in POINTERS}


def _from_parent(folder: Path, saved: Params) -> dict[str, Any]:
    config, encoder = read_json(folder / "config.json"), folder / "image_encoder"
    network = {"dual_encoder": "asymmetric"} | config["network"]
    overrides = {f"model.{key}": network[key] for key in SIZES}
    overrides["model.comparison_start"] = network.get("comparison_start", False)
    overrides |= {f"images.{key}": config["images"][key] for key in ("size", "crop")}
    overrides |= dict(zip(ENCODERS, (str(encoder), None, RANDOM), strict=True))
    overrides["model.patch_pool"] = read_json(encoder / "preprocessor_config.json").get("patch_pool", 1)
    if (decoder := network.get("decoder", SHARED_STACK)) != SHARED_STACK:
        if saved.model.decoder not in (None, config["record"]["parameters"]["model"]["decoder"]):
            raise MridError("The model of model.start_from brings its own decoder. Set model.decoder to null.")
        overrides["model.decoder"] = None if decoder == LANGUAGE_MODEL else decoder
        overrides["model.lora_rank"] = network["lora_rank"]
    # What the parent reads, it goes on reading. The project may add more.
    overrides |= {
        f"model.{key}": max(getattr(saved.model, key), network.get(key, False)) for key in Additions.model_fields
    }
    if network.get("prior_report") or network.get("indication"):
        overrides["model.context_tokens"] = network["context_tokens"]
    if network.get("state_findings"):
        overrides["findings.state_tokens"] = True
    # New heads would rescale the features that the parent's network was trained on.
    if HeadsConfig.read(encoder) is None:
        overrides["findings.enabled"] = False
    if saved.data.lexicon is None and (folder / "lexicon").is_dir():
        overrides["data.lexicon"] = str(folder / "lexicon")
    return overrides
