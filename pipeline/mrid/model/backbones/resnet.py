"""A ResNet, such as microsoft/resnet-18, on one grey channel."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from mrid.model.backbones.base import Backbone
from mrid.model.pretrained import check_layers, load_weights

STEM_STRIDE = 4


class ResNet(Backbone):
    description = "a ResNet"

    def __init__(self, model: Any) -> None:
        super().__init__()
        config, stem = model.config, model.embedder.embedder.convolution
        # A grey film is the same in every channel, so one channel with the summed filters does a third of the work.
        stem.weight = nn.Parameter(stem.weight.detach().sum(dim=1, keepdim=True))
        self.channels = stem.in_channels = model.embedder.num_channels = config.num_channels = 1
        self.stride = STEM_STRIDE * 2 ** (len(config.depths) - 1 + config.downsample_in_first_stage)
        self.width = config.hidden_sizes[-1]
        for module in model.modules():
            if isinstance(module, nn.ReLU):  # Nothing else reads its input, not even the backward pass.
                module.inplace = True
        self.model = model.to(memory_format=torch.channels_last)

    @classmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        return config.get("model_type") == "resnet"

    @classmethod
    def load(cls, name: str, layers: int | None) -> Self:
        from transformers import ResNetModel

        model, _ = load_weights(ResNetModel, name, "pooler.")
        if layers:
            config = model.config
            check_layers(name, layers, len(config.depths))
            model.encoder.stages = model.encoder.stages[:layers]
            config.depths, config.hidden_sizes = config.depths[:layers], config.hidden_sizes[:layers]
            config.stage_names = config.stage_names[: layers + 1]
            config.set_output_features_output_indices(None, None)
        return cls(model)

    def save(self, folder: Path) -> None:
        weights = {name: tensor.contiguous() for name, tensor in self.model.state_dict().items()}
        self.model.save_pretrained(folder, state_dict=weights)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        grid = self.model(pixels.contiguous(memory_format=torch.channels_last)).last_hidden_state
        return grid.mean(dim=(2, 3)), grid
