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
from mrid.sources.problems import some
from mrid.sources.report_table import (
    PREDICTION_COLUMNS,
    REFERENCE_COLUMNS,
    one_row_per_study,
    read_report_rows,
    rows_of_task,
)


def read_submission(
    references: Readable, predictions: Readable, *, whole_cells: bool = False, task: str | None = None
) -> pd.DataFrame:
    """Columns `study_id`, `reference`, `prediction` and, if either table has it, `patient_id`, ordered by study."""
    true = _read_reports(references, REFERENCE_COLUMNS, whole_cells, task)
    predicted = _read_reports(predictions, PREDICTION_COLUMNS, whole_cells, task)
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
    joined = pd.DataFrame({"reference": true["report"], "prediction": predicted["report"]})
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
    unit = "patient_id" if "patient_id" in studies else "study_id"
    pairs = list(zip(studies["reference"], studies["prediction"], strict=True))
    statistics = scorer.measure({"model": pairs})["model"]
    findings = scorer.observations.clinical
    metrics = estimates(report_draws(bootstrap.totals(statistics, studies[unit].tolist()), scorer.observations))
    cohort = describe_cohort(studies["study_id"], studies[unit])
    if unit == "study_id":
        del cohort["patients"]
    empty = {f"empty_{side}s": int((studies[side].str.strip() == "").sum()) for side in ("reference", "prediction")}
    return {
        **headline(metrics),
        "metrics": metrics,
        "change_confusion": named_confusion(statistics["changes"].sum(axis=0)) if "changes" in statistics else {},
        "distinct": {
            "model": distinct_share(studies["prediction"]),
            "references": distinct_share(studies["reference"]),
        },
        "cohort": cohort | empty,
        "protocol": describe_method(
            scorer.labelers.names, bootstrap, "patients" if unit == "patient_id" else "studies", len(findings)
        ),
        "left_out": scorer.left_out | undefined(statistics, metrics),
    }


def _read_reports(path: Readable, columns: Sequence[str], whole_cells: bool, task: str | None) -> pd.DataFrame:
    table = read_report_rows(path, columns, ["patient_id"], whole_cells=whole_cells)
    return one_row_per_study(path, rows_of_task(path, table, task))
