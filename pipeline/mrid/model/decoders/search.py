"""Dec_t's beam search. It knows only token ids, and scores and stops as `transformers` does.

Shapes: B studies that are still being decoded, K beams, V vocabulary, t tokens so far.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mrid.model.layers import KeyValues, attend, packing_weights, split_heads
from mrid.model.text_stack import TextStack

IMPOSSIBLE = float("-inf")


@dataclass(frozen=True)
class Search:
    start: int
    end: int
    max_tokens: int
    beams: int = 3
    length_penalty: float = 1.0
    banned: Sequence[int] = ()

    def through(self, stack: TextStack, visual: Tensor) -> list[list[int]]:
        """A method, so that only the stages that make a search depend on its code."""
        return beam_search(stack, visual, self)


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
