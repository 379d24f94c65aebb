"""The prior report and the indication as context for Dec_t. Enc_t reads them, and a fixed number of tokens sum them up.

Shapes: B studies, C of them with any context, M summary tokens, N image tokens, D width.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from mrid.model.config import NetworkConfig
from mrid.model.dual_encoder import standardise
from mrid.model.extensions.clinical_context import ClinicalContext
from mrid.model.layers import CrossAttention, FeedForward
from mrid.model.packing import Texts
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer

INDICATION_SHARE = 0.25  # of a text's pieces, at most


class Context(NamedTuple):
    texts: Texts  # C, each as [TXT] indication [SEP] prior report [SEP]
    rows: Tensor  # [C] the study that each belongs to

    @classmethod
    def of(cls, backgrounds: Sequence[ClinicalContext], tokenizer: ReportTokenizer, max_tokens: int) -> Self | None:
        sequences = {}
        for row, one in enumerate(backgrounds):
            if one.indication or one.prior_report:
                asked = tokenizer.encode(one.indication or "", int(INDICATION_SHARE * max_tokens)).ids
                reported = tokenizer.encode(one.prior_report or "", max_tokens - len(asked) - 1).ids
                sequences[row] = [tokenizer.cls_id, *asked, tokenizer.end, *reported, tokenizer.end]
        return cls(Texts.of(list(sequences.values())), torch.tensor(list(sequences))) if sequences else None


class ContextReader(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.questions = nn.Parameter(torch.randn(config.context_tokens, config.width) * 0.02)
        self.text_attention = CrossAttention(config, pre_norm=True)
        self.feed_forward = FeedForward(config, pre_norm=True)

    def forward(self, visual: Tensor, context: Context | None, stack: TextStack) -> Tensor:
        """[B, N, D] to [B, N + M, D]. The summary follows the global token, so that the patches stay last."""
        summary = self.questions.expand(len(visual), -1, -1)
        if context:
            memory = self.text_attention.project_key_values(stack(context.texts), context.texts.layout)
            answers = self.feed_forward(self.text_attention(summary.index_select(0, context.rows), memory))
            summary = summary.index_copy(0, context.rows, answers.to(summary.dtype))
        return torch.cat([visual[:, :1], standardise(summary).to(visual.dtype), visual[:, 1:]], dim=1)
