"""Which studies a stage trains on, and in what order."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.images.store import as_pairs
from mrid.model.extensions.clinical_context import NO_CONTEXT, ClinicalContext
from mrid.model.extensions.timeline import Timeline
from mrid.seeds import random_for


class Sample(NamedTuple):
    image_id: str
    prior_image_id: str | None
    text: str
    background: ClinicalContext = NO_CONTEXT


def split_texts(pairs: pd.DataFrame, reports: pd.DataFrame, split: str) -> pd.DataFrame:
    """A split's rows of `pairs`, each with its `text`. Text reaches training through here alone."""
    return pairs[pairs["split"] == split].merge(reports[["study_id", "text"]], on="study_id")


def forward_samples(
    pairs: pd.DataFrame, reports: pd.DataFrame, split: str, single_studies: bool, timeline: Timeline | None = None
) -> list[Sample]:
    rows = split_texts(pairs, reports, split)
    if not single_studies:
        rows = rows.dropna(subset="prior_image_id")
    if rows.empty and split == "train":
        raise MridError("No training study has a prior. Set train.single_studies to true to train without priors.")
    return [
        Sample(*pair, text, timeline.background(*pair) if timeline else NO_CONTEXT)
        for pair, text in zip(as_pairs(rows["image_id"], rows["prior_image_id"]), rows["text"], strict=True)
    ]


def reversed_samples(
    pairs: pd.DataFrame, reversed_reports: pd.DataFrame, timeline: Timeline | None = None
) -> list[Sample]:
    """Each accepted reversed report, with its pair's films swapped."""
    rows = split_texts(pairs, reversed_reports[reversed_reports["accepted"].astype(bool)], "train")
    return [
        Sample(prior, current, text, timeline.reversed_background(current, prior) if timeline else NO_CONTEXT)
        for current, prior, text in zip(rows["image_id"], rows["prior_image_id"], rows["text"], strict=True)
    ]


def repeats_for_findings(samples: Sequence[Sample], counts: pd.DataFrame, repeats: int) -> list[Sample]:
    """Each forward sample `repeats` more times for each of its findings."""
    findings = dict(zip(counts["image_id"], counts["findings"], strict=True))
    return [sample for sample in samples for _ in range(repeats * findings[sample.image_id])]


def rows_of_step(step: int, batch_size: int, count: int, seed: int) -> list[int]:
    """Epochs follow each other with no gap, so every batch is full and no sample is dropped."""
    places = (divmod(place, count) for place in range(step * batch_size, (step + 1) * batch_size))
    return [int(_epoch_order(seed, epoch, count)[index]) for epoch, index in places]


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return random_for(seed, "order", epoch).permutation(count)
