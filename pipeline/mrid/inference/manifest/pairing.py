"""Each study of a manifest with its prior: the one that the user chose, or else the latest earlier one."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

import pandas as pd

from mrid.errors import MridError
from mrid.sources.cohort.pairs import build_pairs, choose_frontals
from mrid.sources.problems import rows

TIED_PRIOR = "The prior is one of several studies at that time. To choose another, add a prior_study_id column."
UNUSABLE_PRIOR = "The study that prior_study_id names has no usable frontal film."
PRIOR_COLUMNS = ["prior_study_id", "prior_image_id", "gap_days"]


def pair_studies(images: pd.DataFrame, readable: Collection[str], file_name: str) -> pd.DataFrame:
    """The columns of `build_pairs`; `tied`, if another prior is as recent; and `refused`, a reason or ""."""
    chosen = _chosen_priors(images, file_name)
    studies = build_pairs(images, readable, images["study_id"])
    frontals = choose_frontals(images, readable).set_index("study_id")
    is_tied = frontals.duplicated(["patient_id", "time"], keep=False)
    wanted = studies["study_id"].map(chosen).astype("str")
    priors = frontals.reindex(wanted).set_axis(studies.index)
    given = (wanted, priors["image_id"], (frontals["time"][studies["study_id"]].to_numpy() - priors["time"]).round(8))
    for column, values in zip(PRIOR_COLUMNS, given, strict=True):
        studies[column] = studies[column].mask(wanted.notna(), values)
    return studies.assign(
        tied=wanted.isna() & studies["prior_study_id"].isin(frontals.index[is_tied]),
        refused=(wanted.notna() & studies["prior_image_id"].isna()).map({True: UNUSABLE_PRIOR, False: ""}),
    )


def _chosen_priors(images: pd.DataFrame, file_name: str) -> dict[str, str]:
    """By study, for those that name one."""
    named = images[images["listed_prior"] != ""]
    studies, wanted = images.drop_duplicates("study_id").set_index("study_id"), named["listed_prior"]
    if named.empty:
        return {}
    faults = {
        "names no other study of that patient": (
            (wanted.map(studies["patient_id"]) != named["patient_id"]) | (wanted == named["study_id"])
        ),
        "names a later study": wanted.map(studies["time"]) > named["time"],
        "differs between the rows of one study": wanted.groupby(named["study_id"]).transform("nunique") > 1,
    }
    for fault, is_wrong in faults.items():
        if is_wrong.any():
            raise MridError(f"{file_name}: prior_study_id in {rows(named.index[is_wrong])} {fault}. Correct it.")
    chosen = dict(zip(named["study_id"], wanted, strict=True))
    try:
        TopologicalSorter({study: [prior] for study, prior in chosen.items()}).prepare()
    except CycleError as error:
        circle = rows(named.index[named["study_id"].isin(error.args[1])])
        raise MridError(f"{file_name}: prior_study_id in {circle} goes round in a circle. Correct it.") from None
    return chosen
