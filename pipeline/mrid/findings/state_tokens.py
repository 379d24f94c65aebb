"""The findings' states as tokens for Dec_t, one for each finding.

Shapes: B studies, K findings, A attributes of a state, D width.
"""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn

from mrid.findings.states import SIDES, FindingState
from mrid.model.config import NetworkConfig
from mrid.model.dual_encoder import standardize
from mrid.model.extensions.base import Extension
from mrid.model.inputs import Study
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import DIRECTIONS


class StateTokens(Extension):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        count, attributes = len(config.state_findings), len(_attributes(FindingState("")))
        self.findings = nn.Parameter(torch.randn(count, config.width))
        # What "left" or "worsening" means is shared by all findings, and each may add its own shade.
        self.shared = nn.Parameter(torch.randn(attributes, config.width))
        self.own = nn.Parameter(torch.randn(count, attributes, config.width) / 2)

    @staticmethod
    def is_enabled(config: NetworkConfig) -> bool:
        return bool(config.state_findings)

    def collate(self, studies: Sequence[Study], tokenizer: ReportTokenizer) -> Tensor:
        """[B, K, A]"""
        return torch.tensor([[_attributes(state) for state in study.context.states] for study in studies])

    def decoder_tokens(self, inputs: Tensor, studies: int, text: TextStack) -> Tensor:
        attributes = torch.einsum("bka,kad->bkd", inputs.to(self.own.dtype), self.shared + self.own)
        return standardize(self.findings + attributes)


@lru_cache(maxsize=4096)
def _attributes(state: FindingState) -> tuple[float, ...]:
    directions = state.direction_probabilities or [state.direction == direction for direction in DIRECTIONS]
    return tuple(map(float, (state.present, state.in_prior, *(state.side == side for side in SIDES), *directions)))
