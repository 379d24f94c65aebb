"""What is asked of Dec_t: a report, by beam search, and a progression, as its next word (section 6.4).

The search knows only token ids, and scores and stops as `transformers` does.

Shapes: B studies (in a search, those still being decoded), K beams, H heads, E head width, V vocabulary, t tokens so
far, F findings, Q continuations of a prompt, W words, P the most tokens in a word, C directions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mrid.model.layers import KeyValues, attend, packing_weights, split_heads
from mrid.model.packing import Layout, Texts
from mrid.model.text_stack import TextStack
from mrid.text.tokenizer import ReportTokenizer
from mrid.text.vocabulary import CHEST, Vocabulary

IMPOSSIBLE = float("-inf")

Word = tuple[int, ...]


@dataclass(frozen=True)
class Search:
    start: int
    end: int
    max_tokens: int
    beams: int = 3
    length_penalty: float = 1.0
    banned: Sequence[int] = ()


class IncrementalDecoder:
    """Dec_t, one token at a time.

    A study's beams are K queries into one memory, both for its image and for its past tokens. Each beam sees its own
    ancestors through a mask, so the cache is never reordered or copied per beam.
    """

    def __init__(self, stack: TextStack, visual: Tensor, beams: int, max_tokens: int) -> None:
        self.stack = stack
        self.image = [
            KeyValues(keys.contiguous(), values.contiguous()) for keys, values, *_ in stack.project_key_values(visual)
        ]
        studies, heads, _, head_width = self.image[0].keys.shape
        self.past = visual.new_empty(len(self.image), 2, studies, heads, max_tokens * beams, head_width)
        self.ancestors = visual.new_zeros(studies, beams, 0, dtype=torch.bool)  # [B, K, t * K]
        self.itself = torch.eye(beams, dtype=torch.bool, device=visual.device)

    def step(self, tokens: Tensor) -> Tensor:
        """The log-probabilities [B, K, V] of what follows `tokens` [B, K]."""
        studies, beams, filled = self.ancestors.shape
        self.ancestors = torch.cat([self.ancestors, self.itself.expand(studies, -1, -1)], dim=2)
        states = self.stack.embed(tokens, tokens.new_full((1,), filled // beams))
        for layer, past, image in zip(self.stack.each_layer(), self.past, self.image, strict=True):
            queries, keys, values = layer.causal.query_key_value(layer.causal.enter(states)).chunk(3, dim=-1)
            past[0, :, :, filled : filled + beams] = split_heads(keys, layer.causal.heads)
            past[1, :, :, filled : filled + beams] = split_heads(values, layer.causal.heads)
            keys, values = past[:, :, :, : filled + beams]
            states = layer.causal.leave(states, attend(queries, KeyValues(keys, values, self.ancestors[:, None])))
            states = layer.feed_forward(layer.cross_attention(states, image))
        return self.stack.logits(self.stack.final_norm(states)).float().log_softmax(dim=-1)

    def descend_from(self, parents: Tensor) -> None:
        self.ancestors = self.ancestors.take_along_dim(parents[:, :, None], dim=1)

    def keep(self, studies: Tensor) -> None:
        self.image = [memory.select(studies) for memory in self.image]
        self.ancestors = self.ancestors[studies]
        filled = self.ancestors.shape[2]
        self.past[:, :, : len(studies), :, :filled] = self.past[:, :, studies, :, :filled]
        self.past = self.past[:, :, : len(studies)]


@torch.inference_mode()
@packing_weights()
def beam_search(stack: TextStack, visual: Tensor, search: Search) -> list[list[int]]:
    """The best report for each study's image tokens, without its start and end tokens."""
    count, beams, device = len(visual), search.beams, visual.device
    decoder = IncrementalDecoder(stack, visual, beams, search.max_tokens)
    banned = torch.tensor(search.banned, dtype=torch.long, device=device)
    studies = torch.arange(count, device=device)
    live = torch.full((count, beams, 1), search.start, device=device)
    live_scores = torch.full((count, beams), IMPOSSIBLE, device=device)
    live_scores[:, 0] = 0
    finished_scores = torch.full_like(live_scores, IMPOSSIBLE)  # each study's best K, falling
    best = torch.full((count, search.max_tokens), search.end, device=device)

    for length in range(1, search.max_tokens + 1):
        scores = decoder.step(live[:, :, -1]).index_fill_(2, banned, IMPOSSIBLE) + live_scores[:, :, None]
        vocabulary = scores.shape[2]
        # Twice K, so that K go on even if every beam's best token ends it.
        scores, choices = scores.flatten(1).topk(2 * beams)
        parents, tokens = choices // vocabulary, choices % vocabulary
        candidates = torch.cat([live.take_along_dim(parents[:, :, None], dim=1), tokens[:, :, None]], dim=2)
        ended = (tokens == search.end) | (length == search.max_tokens)

        normaliser = length**search.length_penalty
        ending_scores = (scores / normaliser).masked_fill(~ended, IMPOSSIBLE)[:, :beams]
        top_score, top = ending_scores.max(dim=1)
        leader = candidates.take_along_dim(top[:, None, None], dim=1)[:, 0, 1:]
        improved = top_score > finished_scores[:, 0]
        best[studies, :length] = torch.where(improved[:, None], leader, best[studies, :length])
        finished_scores = torch.cat([finished_scores, ending_scores], dim=1).topk(beams).values

        live_scores, survivors = scores.masked_fill(ended, IMPOSSIBLE).topk(beams)
        live = candidates.take_along_dim(survivors[:, :, None], dim=1)
        decoder.descend_from(parents.gather(1, survivors))

        hopeful = (live_scores[:, 0] / normaliser > finished_scores[:, -1]).nonzero()[:, 0]
        if not len(hopeful):
            break
        if len(hopeful) < len(studies):
            decoder.keep(hopeful)
            studies, live = studies[hopeful], live[hopeful]
            live_scores, finished_scores = live_scores[hopeful], finished_scores[hopeful]
    return [[token for token in report if token != search.end] for report in best.tolist()]


class ProgressionPrompts(nn.Module):
    """Scores every Table A1 word after "<finding> is", for every finding in one pass. It has no weights of its own."""

    ids: Tensor
    real: Tensor
    read_at: Tensor
    prefix_of_token: Tensor
    tokens: Tensor
    is_token: Tensor
    other_class: Tensor

    def __init__(self, tokenizer: ReportTokenizer, vocabulary: Vocabulary = CHEST) -> None:
        super().__init__()
        self.findings = vocabulary.observations.progression

        def encode(text: str) -> Word:
            return tuple(tokenizer.encode(text).ids.tolist())

        words_of_direction = [_without_extensions(set(map(encode, terms))) for _, terms in vocabulary.changes]
        words = [word for members in words_of_direction for word in members]
        # A prefix is what has been written when one of a word's tokens is predicted.
        prefixes = sorted({word[:length] for word in words for length in range(len(word))})
        prompts = [(tokenizer.start, *encode(f"{name.replace('_', ' ')} is")) for name in self.findings]
        texts, read_at = _continue_prompts(prompts, prefixes)

        prefix_of_token = torch.zeros(len(words), max(map(len, words)), dtype=torch.long)  # [W, P]
        tokens, is_token = torch.zeros_like(prefix_of_token), torch.zeros_like(prefix_of_token, dtype=torch.bool)
        for row, word in enumerate(words):
            for column, token in enumerate(word):
                prefix_of_token[row, column] = prefixes.index(word[:column])
                tokens[row, column], is_token[row, column] = token, True
        buffers = {
            "ids": texts.layout.pad(texts.ids[:, None])[:, :, 0],  # [F * Q, L]
            "real": texts.layout.real,
            "read_at": texts.layout.slots[read_at],  # [F, prefixes]
            "prefix_of_token": prefix_of_token,
            "tokens": tokens,
            "is_token": is_token,
            "other_class": torch.tensor([[word not in members for word in words] for members in words_of_direction]),
        }
        for name, values in buffers.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, stack: TextStack, visual: Tensor) -> Tensor:
        """Log-probabilities [B, F, C], normalised over the directions."""
        pairs = len(visual)
        texts = Texts(self.ids.flatten().repeat(pairs), Layout.padded(self.real.repeat(pairs, 1)))
        states = stack(texts, stack.project_key_values(visual), causal=True).unflatten(0, (pairs, -1))
        states = states.index_select(1, self.read_at.flatten()).unflatten(1, self.read_at.shape)
        next_token = stack.logits(states).float().log_softmax(dim=-1)  # [B, F, prefixes, V]
        wanted = (self.prefix_of_token * next_token.shape[-1] + self.tokens).flatten()
        tokens = next_token.flatten(2).index_select(2, wanted).unflatten(2, self.tokens.shape)
        words = (tokens * self.is_token).sum(dim=-1)
        return words[:, :, None].masked_fill(self.other_class, float("-inf")).logsumexp(dim=-1).log_softmax(dim=-1)


def _continue_prompts(prompts: list[Word], prefixes: list[Word]) -> tuple[Texts, Tensor]:
    """Each prompt followed by each of the longest prefixes, and where [F, prefixes] in those every prefix ends."""
    longest = [prefix for prefix in prefixes if not any(_extends(other, prefix) for other in prefixes)]
    holders = [next(i for i, one in enumerate(longest) if one[: len(prefix)] == prefix) for prefix in prefixes]
    texts = Texts.of([prompt + prefix for prompt in prompts for prefix in longest])
    starts = texts.layout.firsts.view(len(prompts), len(longest))[:, holders]
    lengths = torch.tensor([len(prompt) for prompt in prompts])[:, None] + torch.tensor(list(map(len, prefixes)))
    return texts, starts + lengths - 1


def _extends(word: Word, prefix: Word) -> bool:
    return len(word) > len(prefix) and word[: len(prefix)] == prefix


def _without_extensions(words: set[Word]) -> list[Word]:
    """The probability of "worse" already includes that of "worse ##ning"."""
    return sorted(word for word in words if not any(_extends(word, other) for other in words))
