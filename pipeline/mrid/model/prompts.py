"""Progression as the decoder's next word after "<finding> is" (section 6.4).

Shapes: B pairs, F findings, Q continuations of a prompt, W words, P the most pieces in a word, C directions.
"""

import torch
from torch import Tensor, nn

from mrid.model.packing import Layout, Texts
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import (
    CHEST,
    Vocabulary,
)

Word = tuple[int, ...]


class ProgressionPrompts(nn.Module):
    """Scores every Table A1 word for every finding in one pass. It has no weights of its own."""

    ids: Tensor
    real: Tensor
    read_at: Tensor
    stem_of_piece: Tensor
    pieces: Tensor
    is_piece: Tensor
    other_class: Tensor

    def __init__(self, tokenizer: ReportTokenizer, vocabulary: Vocabulary = CHEST) -> None:
        super().__init__()
        self.findings = vocabulary.observations.progression

        def encode(text: str) -> Word:
            return tuple(tokenizer.encode(text).ids.tolist())

        classes = [_without_extensions({encode(term) for term in terms}) for _, terms in vocabulary.changes]
        words = [word for members in classes for word in members]
        # A stem is what has been written when a piece is predicted. Only the longest need a row of their own.
        stems = sorted({word[:length] for word in words for length in range(len(word))})
        rows = [stem for stem in stems if not any(_extends(other, stem) for other in stems)]
        row_of_stem = [next(i for i, row in enumerate(rows) if row[: len(stem)] == stem) for stem in stems]

        prompts = [(tokenizer.start, *encode(f"{name.replace('_', ' ')} is")) for name in self.findings]
        texts = Texts.of([prompt + row for prompt in prompts for row in rows])
        firsts = texts.layout.firsts.view(len(prompts), len(rows))[:, row_of_stem]
        read_at = firsts + torch.tensor([[len(prompt) + len(stem) - 1 for stem in stems] for prompt in prompts])

        depths = range(max(map(len, words)))
        buffers = {
            "ids": texts.layout.pad(texts.ids[:, None])[:, :, 0],  # [F * Q, L]
            "real": texts.layout.real,
            "read_at": texts.layout.slots[read_at],  # [F, stems]
            "stem_of_piece": [[stems.index(word[:i]) if i < len(word) else 0 for i in depths] for word in words],
            "pieces": [[word[i] if i < len(word) else 0 for i in depths] for word in words],  # [W, P]
            "is_piece": [[i < len(word) for i in depths] for word in words],
            "other_class": [[word not in members for word in words] for members in classes],  # [C, W]
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.as_tensor(values), persistent=False)

    def forward(self, stack: TextStack, visual: Tensor) -> Tensor:
        """Log-probabilities [B, F, C], normalised over the directions."""
        pairs = len(visual)
        texts = Texts(self.ids.flatten().repeat(pairs), Layout.padded(self.real.repeat(pairs, 1)))
        states = stack(texts, stack.project_key_values(visual), causal=True).unflatten(0, (pairs, -1))
        states = states.index_select(1, self.read_at.flatten()).unflatten(1, self.read_at.shape)
        next_piece = stack.logits(states).float().log_softmax(dim=-1)  # [B, F, stems, V]
        wanted = (self.stem_of_piece * next_piece.shape[-1] + self.pieces).flatten()
        pieces = next_piece.flatten(2).index_select(2, wanted).unflatten(2, self.pieces.shape)
        words = (pieces * self.is_piece).sum(dim=-1)
        return words[:, :, None].masked_fill(self.other_class, float("-inf")).logsumexp(dim=-1).log_softmax(dim=-1)


def _extends(word: Word, stem: Word) -> bool:
    return len(word) > len(stem) and word[: len(stem)] == stem


def _without_extensions(words: set[Word]) -> list[Word]:
    """The probability of "worse" already includes that of "worse ##ning"."""
    return sorted(word for word in words if not any(_extends(word, other) for other in words))
