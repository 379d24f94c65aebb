"""Who is in the cohort, and why everything else is not. Aggregates only: this is committed."""

import hashlib
from collections.abc import Collection
from typing import Any

import pandas as pd

from mrid.sources.cohort.headers import ANOTHER_PATIENT, NOT_FRONTAL_CHEST
from mrid.sources.cohort.pairs import REASONS, latest_earlier
from mrid.sources.source import FRONTAL_VIEWS, HELD_OUT, OTHER_VIEW, SPLITS, UNKNOWN_VIEW
from mrid.tables.frames import among

RULE = (
    "One frontal image for each study with findings or an impression. "
    "The prior is the patient's latest strictly earlier study with a readable frontal image, "
    "unless the report may compare with another."
)


def describe_cohort(
    images: pd.DataFrame,
    readable: Collection[str],
    reports: pd.DataFrame,
    pairs: pd.DataFrame,
    contradicted: pd.DataFrame,
    doubts: pd.Series,
) -> dict[str, Any]:
    """Counts per split and exclusions. Each listed study, and each listed image, is counted exactly once.

    `contradicted` has the `image_id` and `reason` of the films that their headers rule out, which are not `readable`.
    """
    studies = images.drop_duplicates("study_id")
    study = studies["study_id"]
    frontal = images["view"].isin(FRONTAL_VIEWS)
    is_readable = among(images["image_id"], readable)
    is_contradicted = among(images["image_id"], contradicted["image_id"])
    used = among(images["image_id"], pd.concat([pairs["image_id"], pairs["prior_image_id"]]).dropna())

    def has(image_test: pd.Series) -> pd.Series:
        return among(study, images.loc[image_test, "study_id"])

    excluded_studies = count_first_reasons(
        {
            "ms_cxr_t_patient": studies["split"] == HELD_OUT,
            "no_frontal_view": ~has(frontal),
            "not_downloaded": ~has(frontal & images["downloaded"]),
            "unreadable_image": ~has(frontal & (is_readable | is_contradicted)),
            "contradicted_by_header": ~has(frontal & is_readable),
            "no_report": ~among(study, reports["study_id"]),
            "no_findings_or_impression": ~among(study, reports.loc[reports["text"].notna(), "study_id"]),
        }
    )
    excluded_images = count_first_reasons(
        {
            "ms_cxr_t_patient": images["split"] == HELD_OUT,
            "lateral_or_other_view": images["view"] == OTHER_VIEW,
            "unknown_view": images["view"] == UNKNOWN_VIEW,
            "not_downloaded": ~images["downloaded"],
            **{
                reason: among(images["image_id"], contradicted.loc[contradicted["reason"] == reason, "image_id"])
                for reason in (NOT_FRONTAL_CHEST, ANOTHER_PATIENT)
            },
            "unreadable": ~is_readable,
            "study_has_another_frontal": ~used & among(images["study_id"], images.loc[used, "study_id"]),
            "no_text_and_not_a_prior": ~used,
        }
    )
    pairs = _with_times(pairs, studies)
    withheld = doubts[among(doubts.index.to_series(), pairs["study_id"])]
    return {
        "rule": RULE,
        "listed": {"patients": studies["patient_id"].nunique(), "studies": len(studies), "images": len(images)},
        "splits": {split: _describe_split(pairs[pairs["split"] == split]) for split in SPLITS},
        "excluded_studies": excluded_studies,
        "excluded_images": excluded_images,
        "priors_withheld": dict.fromkeys(REASONS, 0) | withheld.value_counts().to_dict(),
    }


def count_first_reasons(reasons: dict[str, pd.Series]) -> dict[str, int]:
    """Count each row under the first reason that applies to it."""
    table = pd.DataFrame(reasons).astype(bool)
    return {reason: int(count) for reason, count in (table & (table.cumsum(axis=1) == 1)).sum().items()}


def _with_times(pairs: pd.DataFrame, studies: pd.DataFrame) -> pd.DataFrame:
    """Add each pair's `time`, and whether a listed study that could not be used lies between its two."""
    time = studies.set_index("study_id")["time"]
    last_visit = latest_earlier(studies).set_index("study_id")["prior_time"]
    skips = last_visit.reindex(pairs["study_id"]).to_numpy() > time.reindex(pairs["prior_study_id"]).to_numpy()
    return pairs.assign(time=time.reindex(pairs["study_id"]).to_numpy(), skips_a_visit=skips)


def _describe_split(pairs: pd.DataFrame) -> dict[str, Any]:
    ids = pairs["study_id"] + "\t" + pairs["image_id"] + "\t" + pairs["prior_image_id"].fillna("")
    return {
        "patients": pairs["patient_id"].nunique(),
        "studies": len(pairs),
        "with_prior": int(pairs["prior_study_id"].notna().sum()),
        "pairs_that_skip_a_visit": int(pairs["skips_a_visit"].sum()),
        "time_unknown": int(pairs["time"].isna().sum()),
        "ids_sha256": hashlib.sha256("\n".join(sorted(ids)).encode()).hexdigest()[:16],
    }
