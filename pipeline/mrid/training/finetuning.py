"""Few-shot and supervised progression classification (section 6.4).

Shapes: B pairs, F findings, C directions.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mrid.bundle.bundle import Bundle
from mrid.distributed import DistributedContext
from mrid.model.extensions.clinical_context import NO_CONTEXT
from mrid.model.extensions.notes import Context
from mrid.model.extensions.timeline import Timeline
from mrid.model.prompts import ProgressionPrompts
from mrid.seeds import random_for, stable_hash
from mrid.text.vocabulary import DIRECTIONS
from mrid.training.backgrounds import partly_forgotten
from mrid.training.features import FeatureSource, ImageBatch
from mrid.training.forward import Values
from mrid.training.task import Task


class LabelledBatch(NamedTuple):
    films: ImageBatch
    labels: Tensor  # [B, F, C] one-hot, and all zero for a finding with no label
    total_labels: int  # in the whole step
    context: Context | None


def share_of_patients(labels: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    patients = sorted(set(labels["patient_id"]), key=lambda patient: stable_hash(seed, "few shot", patient))
    return labels[labels["patient_id"].isin(patients[: math.ceil(share * len(patients))])]


class ProgressionTask(Task):
    """Cross-entropy on the same three probabilities that zero-shot classification reads."""

    def __init__(
        self,
        bundle: Bundle,
        films: FeatureSource,
        labels: pd.DataFrame,
        accumulation: int,
        distributed: DistributedContext,
        timeline: Timeline | None = None,
        background_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.network, self.prompts = bundle.network, ProgressionPrompts(bundle.tokenizer, bundle.vocabulary)
        self._films, self._accumulation, self._distributed = films, accumulation, distributed
        rows, pairs = pd.MultiIndex.from_frame(labels[["image_id", "prior_image_id"]]).factorize()
        self._pairs, self.samples = list(pairs), len(pairs)
        self._backgrounds = [timeline.background(*pair) if timeline else NO_CONTEXT for pair in self._pairs]
        self._tokenizer, self._dropout = bundle.tokenizer, background_dropout
        self._labels = np.zeros((len(pairs), len(self.prompts.findings), len(DIRECTIONS)), dtype=np.float32)
        findings, directions = labels["finding"].map(self.prompts.findings.index), labels["direction"]
        self._labels[rows, findings.to_numpy(int), directions.map(DIRECTIONS.index).to_numpy(int)] = 1

    def batches(self, rows: list[int], seed: int) -> list[LabelledBatch]:
        total = int(self._labels[rows].sum())
        shares = np.arange(len(rows)).reshape(self._accumulation, self._distributed.size, -1)[:, self._distributed.rank]
        batches = []
        for places in shares.tolist():
            mine = [rows[place] for place in places]
            known = [partly_forgotten(self._backgrounds[rows[place]], self._dropout, seed, place) for place in places]
            randoms = [random_for(seed, place) for place in places]
            films = self._films.load([self._pairs[row] for row in mine], randoms, known)
            context = Context.of(known, self._tokenizer, self.network.config.max_tokens)
            batches.append(LabelledBatch(films, torch.from_numpy(self._labels[mine]), total, context))
        return batches

    def forward(self, batch: LabelledBatch) -> Values:
        visual = self.network.encode_images(self._films.encode(batch.films))
        log_probabilities = self.prompts(self.network.text, self.network.with_context(visual.tokens, batch.context))
        return {"loss": -(log_probabilities * batch.labels).sum() / batch.total_labels}
