"""What a run is evaluated on."""

from dataclasses import dataclass

import pandas as pd

NO_OTHER_PATIENT = "this split has no other patient to take a prior from"


@dataclass(frozen=True)
class RunOutputs:
    """What the earlier stages wrote. All but `pairs` and `reports` cover the evaluated split only."""

    pairs: pd.DataFrame
    reports: pd.DataFrame
    predictions: pd.DataFrame
    controls: pd.DataFrame
    published: pd.DataFrame
    published_dropped: dict[str, int]
    progression: pd.DataFrame
    similarity: pd.DataFrame
