"""Bundles of older formats, brought up to date as they are loaded. Each step is a pure function."""

import re
from typing import Any

from torch import Tensor

from mrid.text.vocabulary import CHEST

Config = dict[str, Any]
Weights = dict[str, Tensor]

_FORMAT_1_NAMES = {
    r"^joiner\.": "visual_projection.",
    r"^basis\.summarise$": "adapter.summarize",
    r"^basis\.": "adapter.",
    r"^dual\.places$": "dual.position_embeddings",
    r"\.within\.": ".self_attention.",
    r"\.(to_prior|to_priors|to_image)\.": ".cross_attention.",
    r"\.to_text\.": ".text_attention.",
    r"^history\.": "extensions.history.",
    r"^context\.questions$": "extensions.notes.queries",
    r"^context\.": "extensions.notes.",
    r"^masked_patch$": "objectives.midm.masked_patch",
    r"^difference_head\.": "objectives.midm.head.",
    r"^match_head\.": "objectives.irm.head.",
}
_FORMAT_1_REGIONS = 4


def migrate(config: Config, weights: Weights) -> tuple[Config, Weights]:
    for version, step in enumerate((_from_format_1, _from_format_2), start=1):
        if config["format_version"] == version:
            config, weights = step(config, weights)
    return config, weights


def _from_format_2(config: Config, weights: Weights) -> tuple[Config, Weights]:
    network = config["network"] | {"cross_attention_pre_norm": config["network"]["text_pre_norm"]}
    record = config["record"] | {"heads_give_progression": False}
    return config | {"format_version": 3, "network": network, "record": record}, weights


def _from_format_1(config: Config, weights: Weights) -> tuple[Config, Weights]:
    for old, new in _FORMAT_1_NAMES.items():
        weights = {re.sub(old, new, name): tensor for name, tensor in weights.items()}
    network = {"dual_encoder": "asymmetric"} | config["network"]
    local, shared = network.pop("local_components", 0), network.pop("change_components", 0)
    if local or shared:
        components, regions = weights["adapter.whiten"].shape[1], min(network["image_grid"], _FORMAT_1_REGIONS)
        network["adapter"] = {"components": components, "regions": regions, "local": local, "shared": shared}
    images = config["images"] | {"equalize_all": False}
    changed = {"format_version": 2, "network": network, "images": images, "checksums": {}}
    return {"vocabulary": CHEST.model_dump()} | config | changed, weights
