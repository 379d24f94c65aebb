"""Time and history, which the paper leaves to future work: I_d learns when each prior was, and what earlier ones show.

It follows Enc_d, which still compares just the two latest films. Its branches start at zero.

Shapes: P studies with a prior, K priors at most, E films before the latest priors, N image tokens, D width.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from mrid.model.config import NetworkConfig
from mrid.model.dual_encoder import sinusoidal_positions, standardize
from mrid.model.extensions.base import Extension
from mrid.model.inputs import ClinicalContext, Study
from mrid.model.layers import CrossAttention, FeedForward
from mrid.text.tokenizer import ReportTokenizer

# An interval is told by where it stands against an hour, ten years, and times between.
LANDMARKS, SHORTEST_DAYS, LONGEST_DAYS = 16, 1 / 24, 3650


class Timing(NamedTuple):
    days: Tensor  # [P, K] from each prior to the current film; NaN if unknown
    present: Tensor  # [P, K] bool
    earlier_slots: Tensor  # [E] indices into the flattened [P * K]

    @classmethod
    def of(cls, contexts: Sequence[ClinicalContext]) -> Self:
        intervals = [[one.days, *(days for _, days in one.earlier)] for one in contexts]
        most = max(map(len, intervals), default=1)
        rows = [[math.nan if days is None else days for days in row + [None] * (most - len(row))] for row in intervals]
        present = torch.arange(most) < torch.tensor(list(map(len, intervals))).view(-1, 1)
        earlier = (present & (torch.arange(most) > 0)).flatten().nonzero()[:, 0]
        return cls(torch.tensor(rows, dtype=torch.float32).view(-1, most), present, earlier)


class History(Extension):
    landmarks: Tensor
    position_embeddings: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.register_buffer("landmarks", torch.linspace(math.log(SHORTEST_DAYS), math.log(LONGEST_DAYS), LANDMARKS))
        self.register_buffer("position_embeddings", sinusoidal_positions(config.image_grid, config.width), False)
        self.interval = nn.Linear(LANDMARKS, config.width, bias=False) if config.intervals else None
        self.earlier = EarlierFilms(config) if config.priors > 1 else None
        if self.interval:
            nn.init.zeros_(self.interval.weight)

    @staticmethod
    def is_enabled(config: NetworkConfig) -> bool:
        return config.priors > 1 or config.intervals

    def collate(self, studies: Sequence[Study], tokenizer: ReportTokenizer) -> Timing:
        return Timing.of([study.context for study in studies if study.prior_image_id is not None])

    def after_comparison(self, inputs: Timing, differences: Tensor, prior: Tensor, earlier: Tensor) -> Tensor:
        when = self._embed(inputs.days, differences)[:, :, None]
        states = differences + when[:, 0]
        if self.earlier:
            states = self.earlier(states, prior, earlier, when + self.position_embeddings, inputs)
        return standardize(states)

    def _embed(self, days: Tensor, like: Tensor) -> Tensor:
        """[P, K] to [P, K, D]. An unknown interval adds nothing."""
        if not self.interval:
            return like.new_zeros(*days.shape, 1)
        standing = (days.clamp_min(SHORTEST_DAYS / 60).log()[:, :, None] - self.landmarks).tanh().nan_to_num(0)
        return self.interval(standing.to(like.dtype))


class EarlierFilms(nn.Module):
    """One layer of attention to every prior at once, each marked with its turn."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.turns = nn.Parameter(torch.randn(config.priors, 1, config.width))
        self.cross_attention = CrossAttention(config, pre_norm=True)
        self.feed_forward = FeedForward(config, pre_norm=True)
        self.cross_attention.start_silent()
        self.feed_forward.start_silent()

    def forward(self, states: Tensor, prior: Tensor, earlier: Tensor, embeddings: Tensor, timing: Timing) -> Tensor:
        count, tokens = timing.present.shape[1], prior.shape[1]
        films = nn.functional.pad(prior[:, None], (0, 0, 0, 0, 0, count - 1))
        films = films.flatten(0, 1).index_copy(0, timing.earlier_slots, earlier).view_as(films)
        memory = self.cross_attention.project_key_values((films + embeddings + self.turns[:count]).flatten(1, 2))
        visible = timing.present.repeat_interleave(tokens, dim=1)[:, None, None]
        return self.feed_forward(self.cross_attention(states, memory._replace(visible=visible)))
