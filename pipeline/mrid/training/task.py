"""What the training loop needs to know about the thing that it trains."""

from abc import ABC, abstractmethod
from typing import Any

from torch import nn

from mrid.model.network import Network
from mrid.training.forward import Values


class Task(nn.Module, ABC):
    """Its `state_dict` is all that a resume restores, beside the optimizer."""

    network: Network
    samples: int

    @property
    def trained(self) -> nn.Module:
        """All that the optimizer moves."""
        return self.network

    @abstractmethod
    def batches(self, rows: list[int], seed: int) -> list[Any]:
        """This process's batches for the step that takes these samples. Runs in the loader's thread."""

    @abstractmethod
    def forward(self, batch: Any) -> Values:
        """The batch's part of the step's `loss`, and of each value to log."""

    def after_step(self) -> None:
        """Called once the weights have moved."""

    def validate(self) -> float | None:
        """The validation RG loss, if the task has one."""
        return None
