"""Bundles of older formats, brought up to date as they are loaded. Each step is a pure function."""

import re
from typing import Any

from torch import Tensor

Config = dict[str, Any]
Weights = dict[str, Tensor]

_FORMAT_1_NAMES = {
    r"^joiner\.": "visual_projection.",
    r"^dual\.places$": "dual.position_embeddings",
    r"\.within\.": ".self_attention.",
    r"\.(to_prior|to_priors|to_image)\.": ".cross_attention.",
    r"\.to_text\.": ".text_attention.",
}


def migrate(config: Config, weights: Weights) -> tuple[Config, Weights]:
    return _from_format_1(config, weights) if config["format_version"] == 1 else (config, weights)


def _from_format_1(config: Config, weights: Weights) -> tuple[Config, Weights]:
    for old, new in _FORMAT_1_NAMES.items():
        weights = {re.sub(old, new, name): tensor for name, tensor in weights.items()}
    return config | {"format_version": 2}, weights
