"""Few-shot and supervised progression classification (section 6.4).

Shapes: B pairs, F findings, C directions.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mrid.inference.timeline import Timeline
from mrid.model.background import NOTHING_KNOWN
from mrid.model.bundle import Bundle
from mrid.model.context import Context
from mrid.model.progression import ProgressionPrompts
from mrid.model.world import World
from mrid.seeds import random_for, stable_hash
from mrid.text.vocabulary import DIRECTIONS
from mrid.training.backgrounds import partly_forgotten
from mrid.training.films import FilmSource, Loaded
from mrid.training.forward import Values
from mrid.training.task import Task


class LabelledBatch(NamedTuple):
    films: Loaded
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
        films: FilmSource,
        labels: pd.DataFrame,
        accumulation: int,
        world: World,
        timeline: Timeline | None = None,
        background_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.network, self.prompts = bundle.network, ProgressionPrompts(bundle.tokenizer, bundle.vocabulary)
        self._films, self._accumulation, self._world = films, accumulation, world
        rows, pairs = pd.MultiIndex.from_frame(labels[["image_id", "prior_image_id"]]).factorize()
        self._pairs, self.samples = list(pairs), len(pairs)
        self._backgrounds = [timeline.background(*pair) if timeline else NOTHING_KNOWN for pair in self._pairs]
        self._tokenizer, self._dropout = bundle.tokenizer, background_dropout
        self._labels = np.zeros((len(pairs), len(self.prompts.findings), len(DIRECTIONS)), dtype=np.float32)
        findings, directions = labels["finding"].map(self.prompts.findings.index), labels["direction"]
        self._labels[rows, findings.to_numpy(int), directions.map(DIRECTIONS.index).to_numpy(int)] = 1

    def batches(self, rows: list[int], seed: int) -> list[LabelledBatch]:
        total = int(self._labels[rows].sum())
        shares = np.arange(len(rows)).reshape(self._accumulation, self._world.size, -1)[:, self._world.rank]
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
        visual = self.network.see(self._films.encode(batch.films))
        log_probabilities = self.prompts(self.network.text, self.network.with_context(visual.tokens, batch.context))
        return {"loss": -(log_probabilities * batch.labels).sum() / batch.total_labels}
