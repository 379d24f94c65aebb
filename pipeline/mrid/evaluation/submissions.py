"""Scores anybody's reports, from two tables that are joined by study id."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap, estimates
from mrid.evaluation.metrics import report_draws, undefined
from mrid.evaluation.metrics.change_f1 import named_confusion
from mrid.evaluation.protocol import describe_cohort, describe_method
from mrid.evaluation.scorer import Scorer, distinct_share, headline
from mrid.files import Readable
from mrid.sources.cohort.splits import split_named
from mrid.sources.columns import OTHER_NAMES
from mrid.sources.problems import some
from mrid.sources.report_table import (
    PREDICTION_COLUMNS,
    REFERENCE_COLUMNS,
    one_row_per_study,
    read_report_rows,
    rows_of_task,
)

MARKS = ("patient_id", "split", "refused", "truncated")
NO_SPLIT = "none"


def read_submission(
    references: Readable,
    predictions: Readable,
    *,
    whole_cells: bool = False,
    task: str | None = None,
    split: str | None = None,
) -> pd.DataFrame:
    """Columns `study_id`, `reference`, `prediction`, `split`, `refused`, `truncated` and any `patient_id`."""
    true = _read_reports(references, REFERENCE_COLUMNS, whole_cells, task)
    predicted = _read_reports(predictions, PREDICTION_COLUMNS, whole_cells, task)
    splits = _of_one_split(true, predicted, split)
    true, predicted = (table[table.index.isin(splits.index)] for table in (true, predicted))
    faults = [
        f"{path} lacks {len(absent)} of the study ids in {other_path}: {some(absent)}."
        for path, table, other_path, other in (
            (predictions, predicted, references, true),
            (references, true, predictions, predicted),
        )
        if len(absent := other.index.difference(table.index))
    ]
    if faults:
        raise MridError(" ".join([*faults, "Give each study one row in both tables."]))
    joined = pd.DataFrame({"reference": true["report"], "prediction": predicted["report"], "split": splits})
    joined["refused"] = (joined["prediction"] == "") & (predicted["refused"] != "" if "refused" in predicted else False)
    joined["truncated"] = predicted["truncated"].str.lower() == "true" if "truncated" in predicted else False
    for path, table in ((predictions, predicted), (references, true)):
        if "patient_id" in table and (known := table["patient_id"] != "").any():
            if not known.all():
                raise MridError(
                    f"{path} has no patient_id for study {some(table.index[~known])}. "
                    "Fill it in, or remove the column to resample studies instead of patients."
                )
            if "patient_id" in joined and (other := joined["patient_id"].ne(table["patient_id"])).any():
                raise MridError(
                    f"The two tables give a different patient_id for study {some(other.index[other])}. "
                    "Correct it, or remove the column from one table."
                )
            joined["patient_id"] = table["patient_id"]
    return joined.sort_index().rename_axis("study_id").reset_index()


def score_submission(studies: pd.DataFrame, scorer: Scorer, bootstrap: Bootstrap) -> dict[str, Any]:
    """The headline values, then every metric with its interval, the protocol, and what was left out."""
    refused, studies = int(studies["refused"].sum()), studies[~studies["refused"]]
    if studies.empty:
        raise MridError("There is nothing to score: `mrid predict` refused every study. Its `refused` column says why.")
    unit = "patient_id" if "patient_id" in studies else "study_id"
    pairs = list(zip(studies["reference"], studies["prediction"], strict=True))
    statistics = scorer.measure({"model": pairs})["model"]
    findings = scorer.observations.clinical
    metrics = estimates(report_draws(bootstrap.totals(statistics, studies[unit].tolist()), scorer.observations))
    cohort = describe_cohort(studies["study_id"], studies[unit])
    if unit == "study_id":
        del cohort["patients"]
    empty = {f"empty_{side}s": int((studies[side].str.strip() == "").sum()) for side in ("reference", "prediction")}
    cohort |= {"refused_predictions": refused, "truncated_predictions": int(studies["truncated"].sum())}
    return {
        **headline(metrics),
        "metrics": metrics,
        "change_confusion": named_confusion(statistics["changes"].sum(axis=0)) if "changes" in statistics else {},
        "distinct": {
            "model": distinct_share(studies["prediction"]),
            "references": distinct_share(studies["reference"]),
        },
        "cohort": cohort | empty | {"split": studies["split"].iloc[0] or None},
        "protocol": describe_method(
            scorer.labelers.names, bootstrap, "patients" if unit == "patient_id" else "studies", len(findings)
        ),
        "left_out": scorer.left_out | undefined(statistics, metrics),
    }


def _of_one_split(true: pd.DataFrame, predicted: pd.DataFrame, chosen: str | None) -> pd.Series:
    """The split of each study to score, or "". Training data would inflate a score that it is pooled into."""
    studies = true.index.union(predicted.index)
    listed, predicted_as = (
        table.reindex(studies, columns=["split"])["split"].astype("str").fillna("").map(_split_name)
        for table in (true, predicted)
    )
    if (differs := (listed != predicted_as) & (listed != "") & (predicted_as != "")).any():
        raise MridError(
            f"The two tables give a different split for study {some(studies[differs])}. "
            "Correct it, or remove the column from one table."
        )
    splits = listed.mask(listed == "", predicted_as).replace("", NO_SPLIT)
    counts = ", ".join(f"{count:,} in {name}" for name, count in splits.value_counts().items())
    if chosen is None and splits.nunique() > 1:
        raise MridError(f"The studies are of several splits ({counts}), which are never pooled. Give one as --split.")
    if chosen is not None and (splits := splits[splits == _split_name(str(chosen))]).empty:
        raise MridError(f"No study is in the split {chosen}: there are {counts}.")
    return splits.replace(NO_SPLIT, "")


def _split_name(cell: str) -> str:
    return split_named(cell) or cell.lower()


def _read_reports(path: Readable, columns: Sequence[str], whole_cells: bool, task: str | None) -> pd.DataFrame:
    table = read_report_rows(path, columns, [*MARKS, *OTHER_NAMES["split"]], whole_cells=whole_cells)
    for other in table.columns.intersection(OTHER_NAMES["split"]):
        if "split" not in table and table[other].map(split_named).notna().any():
            table = table.assign(split=table[other])
    return one_row_per_study(path, rows_of_task(path, table, task))
