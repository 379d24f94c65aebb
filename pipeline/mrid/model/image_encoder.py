"""Enc_i (section 3.1): a backbone, and the finding heads if it was trained on the cohort. The curriculum freezes it.

Shapes: B films, S the crop's side, G cells along a side of the backbone's grid, N = patches + 1, F width, K findings.
"""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from mrid.devices import autocast
from mrid.errors import MridError
from mrid.files import read_json, write_json
from mrid.findings.heads import FindingHeads
from mrid.findings.states import HEADS_CONFIG, HeadsConfig
from mrid.images.transforms import augment
from mrid.model.backbones import BACKBONES, Backbone
from mrid.model.backbones.vit import VisionTransformer
from mrid.model.patches import count_tokens
from mrid.model.plugged import BY_PLUGIN
from mrid.model.pretrained import import_transformers, opening
from mrid.params.schema import RANDOM

PREPROCESSOR, HEADS_WEIGHTS = "preprocessor_config.json", "heads.safetensors"
PARAMETER = "model.image_encoder"


class UnknownBackboneError(MridError):
    pass


class Encoded(NamedTuple):
    features: Tensor  # [B, N, F] the global token, then the patches
    scores: Tensor | None  # [B, K, 4] as `FindingHeads.forward` gives them

    def unbind(self) -> list["Encoded"]:
        """Each film's own copy, without the first dimension."""
        scores = [None] * len(self.features) if self.scores is None else [one.clone() for one in self.scores]
        return list(map(Encoded, map(Tensor.clone, self.features), scores))


class ImageEncoder(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: Backbone, preprocessor: dict[str, Any], pool: int = 1) -> None:
        super().__init__()
        self.backbone, self.pool = backbone, pool
        self.heads: FindingHeads | None = None
        self.normalization = {key: preprocessor[key] for key in ("image_mean", "image_std")}
        for name, values in zip(("mean", "deviation"), self.normalization.values(), strict=True):
            per_channel = torch.tensor(values).reshape(-1, 1, 1)
            self.register_buffer(name, per_channel.mean(dim=0, keepdim=True) if backbone.channels == 1 else per_channel)
        self.requires_grad_(False).eval()

    @classmethod
    def load(cls, name: str, layers: int | None = None, pool: int | None = None) -> Self:
        """Frozen, from a hub id, a folder or `random`, keeping the first `layers` layers.

        Each square of `pool` x `pool` cells is averaged into one token. A saved encoder remembers its own.
        """
        import_transformers()
        from transformers.utils import cached_file

        if name == RANDOM:
            return cls(VisionTransformer.untrained(layers or 2), {"image_mean": [0.5], "image_std": [0.5]}, pool or 1)
        with opening(PARAMETER, name):
            config = read_json(Path(cached_file(name, "config.json")))
            if not (kind := next((kind for kind in BACKBONES if kind.accepts(config)), None)):
                choices = " or ".join(kind.description for kind in BACKBONES)
                found = config.get("model_type", "checkpoint with no model_type")
                raise UnknownBackboneError(f"{PARAMETER} '{name}' is a {found}. Choose {choices}, or {BY_PLUGIN}.")
            backbone, preprocessor = kind.load(name, layers), read_json(Path(cached_file(name, PREPROCESSOR)))
            return cls(backbone, preprocessor, pool or preprocessor.get("patch_pool", 1))

    @classmethod
    def load_saved(cls, folder: Path) -> Self:
        """What `save` wrote, with its heads."""
        if not folder.is_dir():  # its name would be taken for a hub id
            raise MridError(f"There is no image encoder in {folder}. Run `dvc repro`.")
        encoder = cls.load(str(folder))
        if config := HeadsConfig.read(folder):
            with torch.random.fork_rng(devices=[]):
                encoder.heads = FindingHeads(config, encoder.backbone.width)
            encoder.heads.load_state_dict(load_file(folder / HEADS_WEIGHTS))
        return encoder.requires_grad_(False).eval()

    def save(self, folder: Path) -> None:
        from transformers.utils import logging

        logging.disable_progress_bar()
        self.backbone.save(folder)
        sizes = {"patch_pool": self.pool, "stride": self.backbone.stride, "width": self.backbone.width}
        write_json(folder / PREPROCESSOR, self.normalization | sizes)
        if self.heads:
            save_file(self.heads.state_dict(), folder / HEADS_WEIGHTS)
            write_json(folder / HEADS_CONFIG, self.heads.config.model_dump())

    def cast(self, device: torch.device, dtype: torch.dtype) -> Self:
        """The heads stay in fp32, because a direction is a small difference between two severities."""
        self.backbone.to(dtype)
        return self.to(device)

    def output_shape(self, crop: int) -> tuple[int, int]:
        return count_tokens(crop, self.backbone.stride, self.pool), self.backbone.width

    def encode(self, pixels: np.ndarray, augmentations: np.ndarray, crop: int) -> Encoded:
        """Packed films [B, size, size], each under its augmentation."""
        device = self.mean.device
        return self(augment(torch.tensor(pixels, device=device), torch.tensor(augmentations, device=device), crop))

    def forward(self, crops: Tensor, hidden_patches: Tensor | None = None) -> Encoded:
        """Grey crops [B, S, S] in 0..1. `hidden_patches` [B, N - 1] are painted the mean grey first."""
        whole, grid = self.feature_maps(crops, hidden_patches)
        patches = functional.adaptive_avg_pool2d(grid, grid.shape[-1] // self.pool).flatten(2).mT
        return Encoded(torch.cat([whole[:, None], patches], dim=1), self.heads(grid) if self.heads else None)

    def feature_maps(self, crops: Tensor, hidden_patches: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The whole film's vector [B, F] and the grid [B, F, G, G]."""
        pixels = ((crops[:, None] - self.mean) / self.deviation).expand(-1, self.backbone.channels, -1, -1)
        if hidden_patches is not None:
            side = crops.shape[-1] // self.backbone.stride // self.pool
            hidden = functional.interpolate(hidden_patches.view(-1, 1, side, side).float(), crops.shape[1:])
            pixels = pixels.masked_fill(hidden.bool(), 0)
        weight = next(self.backbone.parameters())
        # Frozen, it has the precision that it was cast to. In training it follows the step's.
        with nullcontext() if weight.requires_grad else autocast(crops.device, enabled=False):
            whole, grid = self.backbone(pixels.to(weight.dtype))
        return self.heads.standardize(whole, grid) if self.heads else (whole, grid)


def saved_shape(folder: Path, crop: int) -> tuple[int, int]:
    """The `output_shape` of what `save` wrote, without the seconds that importing `transformers` takes."""
    if "stride" not in (saved := read_json(folder / PREPROCESSOR)):  # An earlier mrid saved it.
        return ImageEncoder.load_saved(folder).output_shape(crop)
    return count_tokens(crop, saved["stride"], saved["patch_pool"]), saved["width"]


def check_image_encoder(name: str, layers: int | None, crop: int, pool: int = 1) -> tuple[int, int]:
    """The number of tokens and their width, once the checkpoint has been seen to work."""
    encoder = ImageEncoder.load(name, layers, pool)
    shape = encoder.output_shape(crop)
    with opening(PARAMETER, name):
        encoder.backbone.verify(crop)
    return shape
