"""How an optional input joins the paper's network. Training and prediction know extensions only through this.

Shapes: B studies, P of them with a prior, E films before those priors, N image tokens, M added tokens, D width.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from mrid.model.config import NetworkConfig
from mrid.model.inputs import Study
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer


class Extension(nn.Module, ABC):
    """It is built from the network's configuration, and overrides one or both of the last two methods."""

    @staticmethod
    @abstractmethod
    def is_enabled(config: NetworkConfig) -> bool: ...

    @abstractmethod
    def collate(self, studies: Sequence[Study], tokenizer: ReportTokenizer) -> Any:
        """This extension's `inputs` for a batch: tensors, or named tuples of them, on the host."""

    def after_comparison(self, inputs: Any, differences: Tensor, prior: Tensor, earlier: Tensor) -> Tensor:
        """Revise I_d [P, N, D], given the projected priors [P, N, D] and earlier films [E, N, D]."""
        return differences

    def decoder_tokens(self, inputs: Any, studies: int, text: TextStack) -> Tensor | None:
        """Tokens [B, M, D] that Dec_t attends to beside the image's. No other objective sees them."""
        return None
