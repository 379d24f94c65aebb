"""What training and prediction need of a decoder: a tokenizer, a report's loss, generation, and given continuations.

Shapes: B studies, M input tokens, D width, T packed tokens, F prompts, W words.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from mrid.devices import to_device
from mrid.model.config import NetworkConfig
from mrid.model.decoders.search import Search
from mrid.model.layers import KeyValues, run_layer
from mrid.model.packing import Texts
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer, Tokens

if TYPE_CHECKING:
    from mrid.model.decoders.prompts import Continuations


class Tokenizer(Protocol):
    start: int  # read before a report's first token
    end: int  # written after its last
    special_ids: list[int]  # Of these, only `end` is ever written.

    def __len__(self) -> int: ...

    def encode(self, text: str, max_tokens: int | None = None) -> Tokens: ...

    def decode(self, ids: Sequence[int]) -> str: ...


class DecoderSetup(NamedTuple):
    config: NetworkConfig
    tokenizer: ReportTokenizer  # the shared stack's
    folder: Path  # It is empty when the decoder is first built. What is put there then goes into every bundle.
    frozen_dtype: torch.dtype  # for weights that are not trained


@dataclass
class DecoderInputs:
    """What a report is written from: I_d, and then any state tokens and clinical context."""

    tokens: Tensor  # [B, M, D]
    stack: TextStack

    @cached_property
    def key_values(self) -> list[KeyValues]:
        """For the shared stack, which projects them once for both Cro_t and Dec_t."""
        return self.stack.project_key_values(self.tokens)


class Targets(NamedTuple):
    """What a decoder reads and should write, packed alike."""

    inputs: Texts
    ids: Tensor  # [T]

    @classmethod
    def of(cls, reports: Sequence[Sequence[int] | np.ndarray], start: int) -> Self:
        ids = torch.from_numpy(np.concatenate(reports).astype(np.int64))
        return cls(Texts.of([np.append(start, report[:-1]) for report in reports]), ids)


class Decoder(nn.Module, ABC):
    """Its `state_dict` goes into bundles and checkpoints."""

    def __init__(self, setup: DecoderSetup) -> None:
        super().__init__()
        self.tokenizer: Tokenizer = setup.tokenizer

    @abstractmethod
    def token_losses(self, inputs: DecoderInputs, targets: Targets) -> Tensor:
        """The negative log-probability [T] of each of `targets.ids`."""

    @abstractmethod
    def generate(self, inputs: DecoderInputs, search: Search) -> list[list[int]]:
        """Each study's report, without its start and end tokens."""

    def score_continuations(self, inputs: DecoderInputs, continuations: "Continuations") -> Tensor:
        """The log-probability [B, F, W] of each word after each prompt. Override it only to be faster."""
        scores = []
        for start, *prompt in continuations.prompts:
            targets = Targets.of([(*prompt, *word) for word in continuations.words], start)
            score = partial(self._score_words, to_device(targets, inputs.tokens.device), len(prompt), inputs.stack)
            # A study is read once for each word, which is too much to keep for the backward pass.
            scores.append(torch.stack([run_layer(score, True, study) for study in inputs.tokens]))
        return torch.stack(scores, dim=1)

    def _score_words(self, targets: Targets, prompted: int, stack: TextStack, study: Tensor) -> Tensor:
        layout = targets.inputs.layout
        losses = self.token_losses(DecoderInputs(study.repeat(len(layout.real), 1, 1), stack), targets)
        return -layout.pad(losses[:, None])[:, prompted:].sum(dim=(1, 2))

    def prompt(self, finding: str) -> str:
        """The start of a report whose next word gives the finding's progression (section 6.4)."""
        return f"{finding} is"

    def recompute_activations(self) -> None:
        """Called under `runtime.activation_checkpointing`."""

    def for_prediction(self, device: torch.device, dtype: torch.dtype) -> Self:
        """It is never trained or saved after this."""
        return self.to(device, dtype).eval()
