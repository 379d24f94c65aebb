"""The prior report and the indication as context for Dec_t. Enc_t reads them, and a fixed number of tokens sum them up.

Shapes: B studies, C of them with any context, M summary tokens, D width.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from mrid.model.config import NetworkConfig
from mrid.model.dual_encoder import standardize
from mrid.model.extensions.base import Extension
from mrid.model.inputs import ClinicalContext, Study
from mrid.model.layers import CrossAttention, FeedForward
from mrid.model.packing import Texts
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer

INDICATION_SHARE = 0.25  # of a text's tokens, at most


class Notes(NamedTuple):
    texts: Texts  # C, each as [TXT] indication [SEP] prior report [SEP]
    rows: Tensor  # [C] the study that each belongs to

    @classmethod
    def of(cls, contexts: Sequence[ClinicalContext], tokenizer: ReportTokenizer, max_tokens: int) -> Self | None:
        sequences = {}
        for row, one in enumerate(contexts):
            if one.indication or one.prior_report:
                asked = tokenizer.encode(one.indication or "", int(INDICATION_SHARE * max_tokens)).ids
                reported = tokenizer.encode(one.prior_report or "", max_tokens - len(asked) - 1).ids
                sequences[row] = [tokenizer.cls_id, *asked, tokenizer.end, *reported, tokenizer.end]
        return cls(Texts.of(list(sequences.values())), torch.tensor(list(sequences))) if sequences else None


class NotesReader(Extension):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.max_tokens = config.max_tokens
        self.queries = nn.Parameter(torch.randn(config.context_tokens, config.width) * 0.02)
        self.text_attention = CrossAttention(config, pre_norm=True)
        self.feed_forward = FeedForward(config, pre_norm=True)

    @staticmethod
    def is_enabled(config: NetworkConfig) -> bool:
        return config.prior_report or config.indication

    def collate(self, studies: Sequence[Study], tokenizer: ReportTokenizer) -> Notes | None:
        return Notes.of([study.context for study in studies], tokenizer, self.max_tokens)

    def decoder_tokens(self, inputs: Notes | None, studies: int, text: TextStack) -> Tensor:
        summary = self.queries.expand(studies, -1, -1)
        if inputs:
            notes = self.text_attention.project_key_values(text(inputs.texts), inputs.texts.layout)
            answers = self.feed_forward(self.text_attention(summary.index_select(0, inputs.rows), notes))
            summary = summary.index_copy(0, inputs.rows, answers.to(summary.dtype))
        return standardize(summary)
