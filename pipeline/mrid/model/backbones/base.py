"""What the image encoder needs of a network.

Shapes: B films, C channels, S the crop's side, G = S / stride, F width.
"""

import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor, nn


class Backbone(nn.Module, ABC):
    description: ClassVar[str]  # as in "Choose a ResNet."
    # Pretrained weights are not trained faster than this, whatever rate the new layers around them take.
    max_learning_rate: float = math.inf

    channels: int
    stride: int  # the side, in pixels, of one cell of the grid
    width: int

    @classmethod
    @abstractmethod
    def accepts(cls, config: dict[str, Any]) -> bool:
        """Whether this class loads the checkpoint that has this `config.json`."""

    @classmethod
    @abstractmethod
    def load(cls, name: str, layers: int | None) -> Self:
        """From a Hugging Face id or a folder, keeping only the first `layers` layers or stages."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a `config.json` and a `model.safetensors` that `load` reads."""

    @abstractmethod
    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Normalized pixels [B, C, S, S] to a vector for the whole film [B, F], and a grid [B, F, G, G]."""

    def verify(self, crop: int) -> None:
        """Raise a MridError if a checkpoint that loads would still not give what `forward` promises."""
