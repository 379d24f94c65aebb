"""A Vision Transformer with a class token, such as ViT, DINOv2, DINOv3 or RAD-DINO."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from mrid.errors import MridError
from mrid.model.backbones.base import Backbone
from mrid.model.patches import UNTRAINED_STRIDE, UNTRAINED_WIDTH
from mrid.model.pretrained import check_layers, load_weights

# Backbones of detectors, which have a Vision Transformer's sizes and give only a grid.
DETECTORS = ("vitdet", "lw_detr_vit", "rf_detr_dinov2")


class VisionTransformer(Backbone):
    description = "a Vision Transformer such as ViT or DINOv2"
    max_learning_rate = 1e-4

    def __init__(self, model: Any) -> None:
        super().__init__()
        model.pooler = None
        self.model, config = model, model.config
        self.channels, self.stride, self.width = config.num_channels, config.patch_size, config.hidden_size
        if config.model_type.startswith("dinov"):  # a ViT's rate wipes out much of what it has learned
            self.max_learning_rate = 3e-6

    @classmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        sizes = (config.get(key) for key in ("patch_size", "num_hidden_layers", "hidden_size"))
        return all(isinstance(size, int) for size in sizes) and config.get("model_type") not in DETECTORS

    @classmethod
    def load(cls, name: str, layers: int | None) -> Self:
        from transformers import AutoConfig, AutoModel

        if not layers:
            return cls(load_weights(AutoModel, name, "pooler.")[0])
        check_layers(name, layers, AutoConfig.from_pretrained(name, trust_remote_code=False).num_hidden_layers)
        model, _ = load_weights(AutoModel, name, "pooler.", num_hidden_layers=layers)
        if hasattr(model.config, "stage_names"):  # these still name the last layer, and would not reload
            model.config.stage_names = model.config.stage_names[: layers + 1]
            model.config.set_output_features_output_indices(None, None)
        return cls(model)

    @classmethod
    def untrained(cls, layers: int) -> Self:
        """A tiny one, for runs that may download nothing."""
        from transformers import ViTConfig, ViTModel

        sizes = {"hidden_size": UNTRAINED_WIDTH, "intermediate_size": 96, "patch_size": UNTRAINED_STRIDE}
        return cls(ViTModel(ViTConfig(num_hidden_layers=layers, num_attention_heads=2, **sizes)))

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        tokens, side = self._tokens(pixels), pixels.shape[-1] // self.stride
        # Some checkpoints put register tokens between the class token and the patches.
        return tokens[:, 0], tokens[:, -(side**2) :].unflatten(1, (side, side)).permute(0, 3, 1, 2)

    def verify(self, crop: int) -> None:
        if self._tokens(torch.zeros(1, self.channels, crop, crop)).shape[1] <= (crop // self.stride) ** 2:
            raise MridError(
                f"model.image_encoder is a {self.model.config.model_type}, which does not give a class token and "
                "one token for each patch. Choose another, such as a ViT, a ConvNeXt or a ResNet."
            )

    def _tokens(self, pixels: Tensor) -> Tensor:
        return self.model(pixels, interpolate_pos_encoding=True).last_hidden_state
