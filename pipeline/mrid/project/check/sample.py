"""A few patients of each split, as the `source` stage would hand them on, and how they compare with the whole."""

import time
from dataclasses import replace

import pandas as pd
from pydantic import BaseModel

from mrid.params.schema import Params
from mrid.plugins import columns_by_stage
from mrid.process import available_cores
from mrid.project.check.estimate import Work
from mrid.seeds import stable_hash
from mrid.sources.cohort.build import Listing
from mrid.sources.cohort.splits import split_named
from mrid.sources.lexicon import copy_lexicon, own_vocabulary
from mrid.sources.load import Dataset, load_dataset
from mrid.sources.own_columns import store_own_columns
from mrid.sources.phantom.patient import make_patient
from mrid.sources.phantom.writer import write_phantom
from mrid.sources.source import SPLITS
from mrid.sources.stored import store_source
from mrid.tables.frames import among
from mrid.workspace import Workspace

TRAINING_STUDIES = 96
FURTHER_REPORTS_PER_PAIR = 4  # with its prior, and three controls
LONG_SERIES = 12  # A patient with more studies is taken last, since one could outweigh the sample.
PHANTOM_PATIENTS_DRAWN, PHANTOM_PATIENTS_COUNTED = 30, 2_000


class SplitSizes(BaseModel):
    studies: dict[str, float]
    pairs: dict[str, float]


class CohortSample(BaseModel):
    whole: SplitSizes
    taken: SplitSizes
    work: dict[str, Work]  # of `phantom` and `source`, on the whole

    def scale(self, *splits: str, paired: bool = False) -> float:
        """How many times larger the whole is. Studies stand in for pairs if the sample has none."""
        kind = "pairs" if paired and any(self.taken.pairs[split] for split in splits) else "studies"
        whole, taken = (sum(getattr(one, kind)[split] for split in splits) for one in (self.whole, self.taken))
        return whole / taken if taken else 0.0


def write_sample(workspace: Workspace, params: Params, dataset: Dataset | None, reading_seconds: float) -> CohortSample:
    """With no `dataset`, a few of the phantom's patients are drawn."""
    work = {"source": Work(1, "reading", reading_seconds)} if dataset else {}
    if dataset is None:
        phantom, started = params.phantom, time.perf_counter()
        drawn = min(phantom.patients, PHANTOM_PATIENTS_DRAWN)
        write_phantom(workspace.phantom, drawn, phantom.seed, 1, phantom.timed)
        each = (time.perf_counter() - started) / drawn / parallel_workers(params)
        work["phantom"] = Work(phantom.patients, "patients", each)
        dataset = load_dataset(params.data, workspace.project, workspace.phantom)
    patients = _patients(dataset)
    chosen = pd.concat(
        _choose(patients, split, params) for split in dict.fromkeys(("train", "val", params.evaluate.split))
    )
    _write_source(workspace, dataset, chosen["patient_id"], params)
    whole = _count_phantom(params) if "phantom" in work else _count(patients)
    return CohortSample(whole=whole, taken=_count(chosen), work=work)


def parallel_workers(params: Params) -> int:
    return min(params.runtime.workers or available_cores(), available_cores())


def _patients(dataset: Dataset) -> pd.DataFrame:
    """Each one's split, studies and pairs, as far as they are known before any report or film is opened."""
    source = dataset.source
    studies, _ = Listing(source.images, dataset.files["image_id"]).pair(reports=None)
    studies = studies[among(studies["study_id"], source.reports.table["study_id"])]
    patients = studies.groupby(["patient_id", "split"], as_index=False)
    return patients.agg(studies=("study_id", "size"), pairs=("prior_study_id", "count"))


def _choose(patients: pd.DataFrame, split: str, params: Params) -> pd.DataFrame:
    """The split's first patients, in a fixed random order, who between them fill a batch."""
    order = patients[patients["split"] == split]
    order = order.assign(long=order["studies"] > LONG_SERIES, draw=order["patient_id"].map(stable_hash))
    order = order.sort_values(["long", "draw"])
    before = order[["studies", "pairs"]].cumsum() - order[["studies", "pairs"]]
    if split == "train":
        needed = before["studies"] < max(TRAINING_STUDIES, params.train.batch_size, params.findings.batch_size)
        pairs = params.train.batch_size
    else:
        needed = before["studies"] + FURTHER_REPORTS_PER_PAIR * before["pairs"] < params.generate.batch_size
        pairs = 1
    return order[needed | ((before["pairs"] < pairs) & (order["pairs"] > 0))]


def _count(patients: pd.DataFrame) -> SplitSizes:
    return SplitSizes(**patients.groupby("split")[["studies", "pairs"]].sum().reindex(SPLITS, fill_value=0).to_dict())


def _count_phantom(params: Params) -> SplitSizes:
    phantom = params.phantom
    counted = min(phantom.patients, PHANTOM_PATIENTS_COUNTED)
    rows, weight = [], phantom.patients / counted
    for index in range(counted):
        patient = make_patient(phantom.seed, index, phantom.timed)
        studies = sum(visit.frontal is not None for visit in patient.visits)
        rows.append((split_named(patient.split), weight * studies, weight * max(studies - 1, 0)))
    return _count(pd.DataFrame(rows, columns=["split", "studies", "pairs"]))


def _write_source(workspace: Workspace, dataset: Dataset, patients: pd.Series, params: Params) -> None:
    """Chest ImaGenome takes minutes to read, so the sample's progression labels come from its reports."""
    source = dataset.source
    images = source.images[among(source.images["patient_id"], patients)]
    reports, labels = source.reports.table, source.progression
    source = replace(
        source,
        images=images,
        reports=replace(source.reports, table=reports[among(reports["study_id"], images["study_id"])]),
        progression=labels[among(labels["patient_id"], patients)],
        chest_imagenome=None,
    )
    files = dataset.files[among(dataset.files["image_id"], images["image_id"])]
    copy_lexicon(params.data, workspace)
    is_frontal_chest = own_vocabulary(workspace).is_frontal_chest
    store_source(workspace.source, source, files, dataset.comparison_stamps[:0], is_frontal_chest)
    store_own_columns(workspace, source, columns_by_stage(params, workspace.project))
