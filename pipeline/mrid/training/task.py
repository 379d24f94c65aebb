"""What the training loop needs to know about the thing that it trains."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mrid.devices import choose_dtype
from mrid.params.schema import Precision

# A `loss` and any other values to log. Summed over a step's batches, they give the step's.
Values = dict[str, Tensor]


class Task(nn.Module, ABC):
    """The optimizer moves those of its weights that need gradients, and a resume restores its `state_dict`."""

    samples: int
    # A CPU plans each bf16 product anew for every length of text, which costs a narrow network more than it saves.
    is_narrow = False

    def precision(self, chosen: Precision, device: torch.device) -> torch.dtype:
        """Of its steps. `chosen` is `train.precision`."""
        prefers_fp32 = chosen == "auto" and device.type == "cpu" and self.is_narrow
        return torch.float32 if prefers_fp32 else choose_dtype(chosen, device)

    def trained_weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def epoch_order(self, random: np.random.Generator) -> np.ndarray:
        """Every sample's row, once."""
        return random.permutation(self.samples)

    @abstractmethod
    def batches(self, rows: list[int], seed: int) -> list[Any]:
        """This process's batches for the step that takes these samples. Runs in the loader's thread."""

    @abstractmethod
    def forward(self, batch: Any) -> Values: ...

    def after_step(self) -> None:
        """Called once the weights have moved."""

    def validate(self) -> dict[str, float]:
        """Columns for the curve. The weights with the lowest `val_rg` are the best."""
        return {}
