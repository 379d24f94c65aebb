"""Few-shot and supervised progression classification (section 6.4).

Shapes: B pairs, F findings, C directions.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mrid.bundle.bundle import Bundle
from mrid.distributed import DistributedContext
from mrid.model.decoder import ProgressionPrompts
from mrid.model.inputs import Study
from mrid.model.layers import WIDE
from mrid.model.network import Conditioning
from mrid.seeds import random_for, stable_hash
from mrid.text.vocabulary import DIRECTIONS
from mrid.training.batches import drop_context
from mrid.training.features import FeatureSource, ImageBatch
from mrid.training.task import Task, Values


class LabelledBatch(NamedTuple):
    images: ImageBatch
    conditioning: Conditioning
    labels: Tensor  # [B, F, C] one-hot, and all zero for a finding with no label
    total_labels: int  # in the whole step


def share_of_patients(labels: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    patients = sorted(set(labels["patient_id"]), key=lambda patient: stable_hash(seed, "few shot", patient))
    return labels[labels["patient_id"].isin(patients[: math.ceil(share * len(patients))])]


class ProgressionTask(Task):
    """Cross-entropy on the same three probabilities that zero-shot classification reads."""

    def __init__(
        self,
        bundle: Bundle,
        features: FeatureSource,
        labels: pd.DataFrame,
        studies: Mapping[tuple[str, str], Study],
        accumulation: int,
        context_dropout: float,
        distributed: DistributedContext,
    ) -> None:
        """`studies` has each labelled pair, under the ids of its two films."""
        super().__init__()
        self.network, self.prompts = bundle.network, ProgressionPrompts(bundle.tokenizer, bundle.vocabulary)
        self.is_narrow = self.network.config.width < WIDE
        self._features, self._accumulation, self._distributed = features, accumulation, distributed
        rows, pairs = pd.MultiIndex.from_frame(labels[["image_id", "prior_image_id"]]).factorize()
        self._studies, self.samples = [studies[pair] for pair in pairs], len(pairs)
        self._tokenizer, self._dropout = bundle.tokenizer, context_dropout
        self._labels = np.zeros((len(pairs), len(self.prompts.findings), len(DIRECTIONS)), dtype=np.float32)
        findings, directions = labels["finding"].map(self.prompts.findings.index), labels["direction"]
        self._labels[rows, findings.to_numpy(int), directions.map(DIRECTIONS.index).to_numpy(int)] = 1

    def batches(self, rows: list[int], seed: int) -> list[LabelledBatch]:
        total = int(self._labels[rows].sum())
        shares = np.arange(len(rows)).reshape(self._accumulation, self._distributed.size, -1)[:, self._distributed.rank]
        studies, batches = drop_context([self._studies[row] for row in rows], self._dropout, seed), []
        for positions in shares.tolist():
            mine = [studies[position] for position in positions]
            images = self._features.load(mine, [random_for(seed, position) for position in positions])
            labels = torch.from_numpy(self._labels[rows][positions])
            batches.append(LabelledBatch(images, self.network.collate(mine, self._tokenizer), labels, total))
        return batches

    def forward(self, batch: LabelledBatch) -> Values:
        visual = self.network.encode_images(self._features.encode(batch.images), batch.conditioning)
        inputs = self.network.decoder_inputs(visual.tokens, batch.conditioning)
        return {"loss": -(self.prompts(self.network.text, inputs) * batch.labels).sum() / batch.total_labels}
