"""Image-report contrastive learning (equations 12 to 14).

Shapes: B this process's samples, G the group's, K the queue's length.
"""

import torch
from torch import Tensor
from torch.nn import functional

from mrid.devices import autocast
from mrid.training.forward import ForwardPass, Values
from mrid.training.momentum import EMPTY


def irc(forward: ForwardPass) -> Values:
    """Also moves the group's momentum embeddings into the queue."""
    batch, queue = forward.batch, forward.queue
    assert queue is not None and forward.momentum is not None
    slow_images, slow_texts = map(
        forward.distributed.gather, forward.momentum(forward.momentum_films, batch.texts)
    )  # G each
    images, texts = forward.image_embeddings, forward.text_embeddings  # B each

    positives = batch.group.first + torch.arange(len(images), device=images.device)
    keys = torch.cat([batch.group.keys, queue.keys])
    not_negative = (keys == keys[positives, None]) | (keys == EMPTY)  # [B, G + K]
    excluded = not_negative.scatter(1, positives[:, None], False)

    def one_way(queries: Tensor, candidates: Tensor) -> Tensor:
        logits = similarities(queries, candidates, forward.network.temperature)
        return functional.cross_entropy(logits.masked_fill(excluded, float("-inf")), positives, reduction="sum")

    image_to_report = one_way(images, torch.cat([slow_texts, queue.texts]))
    report_to_image = one_way(texts, torch.cat([slow_images, queue.images]))
    queue.push(slow_images, slow_texts, batch.group.keys)
    return {"irc": (image_to_report + report_to_image) / batch.totals.samples}


def similarities(queries: Tensor, candidates: Tensor, temperature: Tensor) -> Tensor:
    """In fp32 even under autocast: dividing by the temperature magnifies rounding."""
    with autocast(queries.device, enabled=False):
        return queries / temperature @ candidates.T
