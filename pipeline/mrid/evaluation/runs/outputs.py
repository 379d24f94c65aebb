"""What a run is evaluated on."""

from dataclasses import dataclass, field

import pandas as pd

NO_OTHER_PATIENT = "this split has no other patient to take a prior from"


@dataclass(frozen=True)
class RunOutputs:
    """A cohort and a model's answers. All but `pairs` and `reports` cover the evaluated split only.

    :param pairs: a row for each study, with its ids, its prior's ids, `gap_days` and `split`.
    :param reports: `study_id` and `text`.
    :param predictions: `task`, `study_id`, `reference`, `prediction` and, if they are known, `draft` and `truncated`.
    :param controls: `control`, `study_id` and `prediction`, for the altered pairs.
    :param progression: each progression label's probabilities, under each `setting`.
    :param findings: the heads' answers, as `inference.cohort.detect_findings` gives them.
    :param similarity: MS-CXR-T's sentence pairs.
    :param retrieval: as `inference.cohort.retrieve_reports` gives it.
    :param published: the rows of the published cohorts, each with its `prediction`.
    :param constants_from: the split whose reports supply the constant baselines.
    """

    pairs: pd.DataFrame
    reports: pd.DataFrame
    predictions: pd.DataFrame
    controls: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["control"]))
    progression: pd.DataFrame = field(default_factory=pd.DataFrame)
    findings: pd.DataFrame = field(default_factory=pd.DataFrame)
    similarity: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["category", "subset", "similarity"]))
    retrieval: pd.DataFrame = field(default_factory=pd.DataFrame)
    published: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["cohort"]))
    published_dropped: dict[str, int] = field(default_factory=dict)
    constants_from: str = "train"
