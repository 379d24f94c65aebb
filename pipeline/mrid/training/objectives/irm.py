"""Image-report matching (equations 15 and 16), with hard negatives drawn by IRC's similarity."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mrid.model.layers import KeyValues
from mrid.model.packing import Texts
from mrid.training.forward import ForwardPass
from mrid.training.objectives.base import Objective, Setup
from mrid.training.objectives.irc import similarities
from mrid.training.task import Values


class ImageReportMatching(Objective):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.head = nn.Linear(setup.network.config.width, 1)

    def forward(self, shared: ForwardPass) -> Values:
        batch, images, alone = shared.batch, shared.image_key_values, shared.distributed.size == 1
        summed = self._loss(shared, batch.texts, images, matched=True)
        if batch.group.has_negatives:
            wrong_texts, wrong_images = draw_negatives(shared)
            first, count = batch.group.first, len(shared.visual.tokens)
            texts = batch.group.texts.select(wrong_texts[first : first + count], may_wait=not alone)
            summed += self._loss(shared, texts, images, matched=False)
            if alone:
                summed += self._loss(shared, batch.texts, [one.select(wrong_images) for one in images], matched=False)
            # Every process has the group's texts but only its own images, so it judges the negatives that drew those.
            elif len(rows := ((wrong_images >= first) & (wrong_images < first + count)).nonzero()[:, 0]):
                drawn = [layer.select(wrong_images[rows] - first) for layer in images]
                summed += self._loss(shared, batch.group.texts.select(rows, may_wait=True), drawn, matched=False)
        return {"loss": summed / batch.totals.matches}

    def _loss(self, shared: ForwardPass, texts: Texts, images: Sequence[KeyValues], *, matched: bool) -> Tensor:
        summaries = shared.network.text(texts.starting_with(shared.tokenizer.match), images, first_only=True)
        logits = self.head(summaries).float()
        return -functional.logsigmoid(logits if matched else -logits).sum()


def draw_negatives(shared: ForwardPass) -> tuple[Tensor, Tensor]:
    """For each of the group's images a text, and for each text an image, with the softmax's probabilities."""
    group, gather = shared.batch.group, shared.distributed.gather
    temperature = shared.network.temperature.detach()
    logits = similarities(gather(shared.image_embeddings), gather(shared.text_embeddings), temperature)
    same_text = group.keys[:, None] == group.keys
    # The Gumbel-max trick needs no softmax, and so cannot fail on a NaN before the loss that caused it is named.
    drawn = (torch.stack([logits, logits.T]) + group.noise).masked_fill(same_text, float("-inf")).argmax(dim=2)
    return drawn[0], drawn[1]
