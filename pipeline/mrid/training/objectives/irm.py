"""Image-report matching (equations 15 and 16), with hard negatives drawn by IRC's similarity."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from mrid.model.layers import KeyValues
from mrid.model.packing import Texts
from mrid.training.forward import ForwardPass, Values
from mrid.training.objectives.irc import similarities
from mrid.training.objectives.swapped import swapped_memory


def irm(forward: ForwardPass) -> Values:
    batch, memory = forward.batch, forward.image_memory
    summed = _loss(forward, batch.texts, memory, matched=True)
    if batch.group.has_negatives:
        wrong_texts, wrong_images = draw_negatives(forward)
        first, count = batch.group.first, len(forward.visual.tokens)
        texts = batch.group.texts.select(wrong_texts[first : first + count], may_wait=forward.distributed.size > 1)
        summed += _loss(forward, texts, memory, matched=False)
        if forward.distributed.size == 1:
            summed += _loss(forward, batch.texts, [layer.select(wrong_images) for layer in memory], matched=False)
        # Every process has the group's texts but only its own images, so it judges the negatives that drew those.
        elif len(rows := ((wrong_images >= first) & (wrong_images < first + count)).nonzero()[:, 0]):
            images = [layer.select(wrong_images[rows] - first) for layer in memory]
            summed += _loss(forward, batch.group.texts.select(rows, may_wait=True), images, matched=False)
    if len(batch.directional):
        summed += _loss(forward, batch.texts.select(batch.directional), swapped_memory(forward), matched=False)
    return {"irm": summed / batch.totals.matches}


def draw_negatives(forward: ForwardPass) -> tuple[Tensor, Tensor]:
    """For each of the group's images a text, and for each text an image, with the softmax's probabilities."""
    group, gather = forward.batch.group, forward.distributed.gather
    temperature = forward.network.temperature.detach()
    logits = similarities(gather(forward.image_embeddings), gather(forward.text_embeddings), temperature)
    same_text = group.keys[:, None] == group.keys
    # The Gumbel-max trick needs no softmax, and so cannot fail on a NaN before the loss that caused it is named.
    drawn = (torch.stack([logits, logits.T]) + group.noise).masked_fill(same_text, float("-inf")).argmax(dim=2)
    return drawn[0], drawn[1]


def _loss(forward: ForwardPass, texts: Texts, images: Sequence[KeyValues], *, matched: bool) -> Tensor:
    summaries = forward.network.text(texts.starting_with(forward.tokenizer.match), images, first_only=True)
    logits = forward.network.match_head(summaries).float()
    return -functional.logsigmoid(logits if matched else -logits).sum()
