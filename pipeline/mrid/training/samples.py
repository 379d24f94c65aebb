"""Which studies a stage trains on."""

from collections.abc import Callable
from itertools import starmap
from typing import NamedTuple

import pandas as pd

from mrid.console import say
from mrid.errors import MridError
from mrid.findings.labels import StateTable
from mrid.images.store import as_pairs
from mrid.model.inputs import Study, Timeline
from mrid.text.identifiers import BLANK, without_identifiers


class Sample(NamedTuple):
    study: Study
    text: str
    patient_id: str = ""  # for the intervals of validation scores

    def with_states(self, table: StateTable) -> "Sample":
        return self._replace(study=self.study.with_states(table.states(self.study.image_id, self.study.prior_image_id)))


def split_texts(pairs: pd.DataFrame, reports: pd.DataFrame, split: str) -> pd.DataFrame:
    """A split's rows of `pairs`, each with its `text`. Text reaches training through here alone."""
    rows = pairs[pairs["split"] == split].merge(reports[["study_id", "text"]], on="study_id")
    return _as_taught(rows) if split == "train" else rows


def _as_taught(rows: pd.DataFrame) -> pd.DataFrame:
    texts = pd.Series(without_identifiers(rows["text"].tolist(), rows["patient_id"].tolist()), rows.index, dtype="str")
    if changed := (texts != rows["text"]).sum():
        say(f"In {changed:,} of {len(rows):,} reports, the model sees {BLANK} for a name, a date or a long number.")
    return rows.assign(text=texts)


def forward_samples(
    pairs: pd.DataFrame,
    reports: pd.DataFrame,
    split: str,
    single_studies: bool,
    make_study: Callable[[str, str | None], Study] = Study,
) -> list[Sample]:
    rows = split_texts(pairs, reports, split)
    if split != "train":  # or the loss that chooses an epoch would count words that were never taught
        rows = _as_taught(rows)
    if not single_studies:
        rows = rows.dropna(subset="prior_image_id")
    if rows.empty and split == "train":
        raise MridError("No training study has a prior. Set train.single_studies to true to train without priors.")
    films = as_pairs(rows["image_id"], rows["prior_image_id"])
    return list(map(Sample, starmap(make_study, films), rows["text"], rows["patient_id"]))


def reversed_texts(pairs: pd.DataFrame, reversed_reports: pd.DataFrame) -> pd.DataFrame:
    """The training pairs whose reversed report was accepted, with its `text`. Their films are as they were taken."""
    return split_texts(pairs, reversed_reports[reversed_reports["accepted"].astype(bool)], "train")


def reversed_samples(pairs: pd.DataFrame, reversed_reports: pd.DataFrame, timeline: Timeline) -> list[Sample]:
    """Each accepted reversed report, with its pair's films swapped."""
    rows = reversed_texts(pairs, reversed_reports)
    return [
        Sample(Study(prior, current, timeline.reversed_context(current, prior)), text)
        for current, prior, text in zip(rows["image_id"], rows["prior_image_id"], rows["text"], strict=True)
    ]
