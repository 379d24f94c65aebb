"""Enc_i: a Vision Transformer, frozen in all but stage 0 (section 3.1).

Shapes: B films, C the crop's side, N = patches + 1, F width.
"""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from mrid.devices import autocast
from mrid.errors import MridError
from mrid.files import read_json, write_json
from mrid.images.transforms import augment
from mrid.model.pretrained import load_weights, opening
from mrid.params.model import RANDOM

PREPROCESSOR = "preprocessor_config.json"
PARAMETER = "model.image_encoder"
# Untrained and tiny, for runs that may download nothing.
RANDOM_VIT = {"hidden_size": 48, "num_attention_heads": 2, "intermediate_size": 96, "patch_size": 16}


class ImageEncoder(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, vit: Any, preprocessor: dict[str, Any], pool: int = 1) -> None:
        super().__init__()
        vit.pooler = None
        self.vit = vit.requires_grad_(False).eval()
        self.normalisation = {key: preprocessor[key] for key in ("image_mean", "image_std")}
        self.register_buffer("mean", torch.tensor(preprocessor["image_mean"]).reshape(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(preprocessor["image_std"]).reshape(-1, 1, 1))
        self.pool = pool
        self.patch: int = vit.config.patch_size * pool  # the side, in pixels, that one token covers

    @classmethod
    def load(cls, name: str, layers: int | None = None, pool: int | None = None) -> Self:
        """From a hub id, a folder or `random`, keeping the first `layers` layers.

        Each square of `pool` x `pool` patches is averaged into one token. A saved encoder remembers its own.
        """
        from transformers import AutoModel, ViTConfig, ViTModel
        from transformers.utils import cached_file

        if name == RANDOM:
            vit = ViTModel(ViTConfig(num_hidden_layers=layers or 2, **RANDOM_VIT))
            return cls(vit, {"image_mean": [0.5], "image_std": [0.5]}, pool or 1)
        with opening(PARAMETER, name):
            vit, _ = load_weights(AutoModel, name, "pooler.", **({"num_hidden_layers": layers} if layers else {}))
            if layers and hasattr(vit.config, "stage_names"):  # these still name the last layer, and would not reload
                vit.config.stage_names = vit.config.stage_names[: layers + 1]
                vit.config.set_output_features_output_indices(None, None)
            preprocessor = read_json(Path(cached_file(name, PREPROCESSOR)))
            return cls(vit, preprocessor, pool or preprocessor.get("patch_pool", 1))

    def save(self, folder: Path) -> None:
        with opening(PARAMETER, str(folder)):
            self.vit.save_pretrained(folder)
        write_json(folder / PREPROCESSOR, self.normalisation | {"patch_pool": self.pool})

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def cast(self, device: torch.device, dtype: torch.dtype) -> Self:
        self.vit.to(dtype)
        return self.to(device)

    def output_shape(self, crop: int) -> tuple[int, int]:
        return (crop // self.patch) ** 2 + 1, self.vit.config.hidden_size

    def encode(self, pixels: np.ndarray, views: np.ndarray, crop: int) -> Tensor:
        """Packed films [B, size, size], each under its view, to [B, N, F]."""
        device = self.mean.device
        return self(augment(torch.tensor(pixels, device=device), torch.tensor(views, device=device), crop))

    def forward(self, crops: Tensor, hidden_patches: Tensor | None = None) -> Tensor:
        """Grey crops [B, C, C] in 0..1 to [B, N, F]. `hidden_patches` [B, N - 1] are painted the mean grey first."""
        grid = crops.shape[-1] // self.patch
        pixels = ((crops[:, None] - self.mean) / self.deviation).expand(-1, self.vit.config.num_channels, -1, -1)
        if hidden_patches is not None:
            hidden = hidden_patches.view(-1, 1, grid, 1, grid, 1).expand(-1, 1, -1, self.patch, -1, self.patch)
            pixels = pixels.masked_fill(hidden.reshape(-1, 1, *crops.shape[1:]), 0)
        # Frozen, it has the precision that it was cast to. In training it follows the step's.
        with nullcontext() if next(self.parameters()).requires_grad else autocast(crops.device, enabled=False):
            tokens = self.vit(pixels.to(self.vit.dtype), interpolate_pos_encoding=True).last_hidden_state
        # Some checkpoints put register tokens between the global token and the patches.
        patches = tokens[:, -((grid * self.pool) ** 2) :].unflatten(1, (grid, self.pool, grid, self.pool))
        return torch.cat([tokens[:, :1], patches.mean(dim=(2, 4)).flatten(1, 2)], dim=1)


def check_image_encoder(name: str, layers: int | None, crop: int, pool: int = 1) -> tuple[int, int]:
    """The number of tokens and their width, from the checkpoint's configuration alone."""
    patch, width = RANDOM_VIT["patch_size"], RANDOM_VIT["hidden_size"]
    if name != RANDOM:
        from transformers import AutoConfig

        with opening(PARAMETER, name):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not isinstance(getattr(config, "patch_size", None), int) or not hasattr(config, "num_hidden_layers"):
            raise MridError(f"{PARAMETER} '{name}' is a {config.model_type}. Choose a ViT or DINOv2 checkpoint.")
        if layers and layers > config.num_hidden_layers:
            raise MridError(f"model.image_layers is {layers}, but '{name}' has {config.num_hidden_layers}. Lower it.")
        patch, width = config.patch_size, config.hidden_size
    if crop % (patch * pool):
        raise MridError(
            f"images.crop ({crop}) must be a multiple of the patch size of '{name}' ({patch}) "
            f"times model.patch_pool ({pool})."
        )
    return (crop // (patch * pool)) ** 2 + 1, width
