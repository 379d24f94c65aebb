"""Image-report contrastive learning (equations 12 to 14).

Shapes: B this process's samples, G the group's, K the queue's length.
"""

import torch
from torch import Tensor
from torch.nn import functional

from mrid.devices import autocast
from mrid.model.network import Network
from mrid.training.forward import ForwardPass
from mrid.training.objectives.base import Objective, Setup
from mrid.training.objectives.momentum import EMPTY, MomentumEncoders, Queue
from mrid.training.task import Values


class ImageReportContrast(Objective):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.momentum = MomentumEncoders(setup.network, setup.features, setup.params.momentum)
        self.queue = Queue(min(setup.params.queue_size, setup.samples), setup.network.config.projection_width)

    def forward(self, shared: ForwardPass) -> Values:
        """Also moves the group's momentum embeddings into the queue."""
        batch, queue = shared.batch, self.queue
        slow_images, slow_texts = map(shared.distributed.gather, self.momentum(shared))  # G each
        images, texts = shared.image_embeddings, shared.text_embeddings  # B each

        positives = batch.group.first + torch.arange(len(images), device=images.device)
        keys = torch.cat([batch.group.keys, queue.keys])
        not_negative = (keys == keys[positives, None]) | (keys == EMPTY)  # [B, G + K]
        excluded = not_negative.scatter(1, positives[:, None], False)

        def one_way(queries: Tensor, candidates: Tensor) -> Tensor:
            logits = similarities(queries, candidates, shared.network.temperature)
            return functional.cross_entropy(logits.masked_fill(excluded, float("-inf")), positives, reduction="sum")

        image_to_report = one_way(images, torch.cat([slow_texts, queue.texts]))
        report_to_image = one_way(texts, torch.cat([slow_images, queue.images]))
        queue.push(slow_images, slow_texts, batch.group.keys)
        return {"loss": (image_to_report + report_to_image) / batch.totals.samples}

    def after_step(self, network: Network) -> None:
        self.momentum.follow(network)


def similarities(queries: Tensor, candidates: Tensor, temperature: Tensor) -> Tensor:
    """In fp32 even under autocast: dividing by the temperature magnifies rounding."""
    with autocast(queries.device, enabled=False):
        return queries / temperature @ candidates.T
