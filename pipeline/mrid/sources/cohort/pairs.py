"""Pairing each study with its prior, in true time order."""

from collections.abc import Collection

import pandas as pd

from mrid.sources.frames import among
from mrid.sources.source import FRONTAL_VIEWS, SPLITS

PAIR_COLUMNS = ["patient_id", "study_id", "image_id", "prior_study_id", "prior_image_id", "gap_days", "split"]
# Ten years. A longer gap comes more often from a placeholder, such as 1900-01-01, than from a real comparison.
MAX_GAP_DAYS = 3653.0


def choose_frontals(images: pd.DataFrame, readable: Collection[str]) -> pd.DataFrame:
    """One row per study with a readable frontal image: PA before AP before other frontals, then the first id."""
    rank = images["view"].map({view: rank for rank, view in enumerate(FRONTAL_VIEWS)})
    candidates = images.assign(rank=rank)[rank.notna() & among(images["image_id"], readable)]
    return candidates.sort_values(["rank", "image_id"]).drop_duplicates("study_id").drop(columns="rank")


def build_pairs(
    images: pd.DataFrame, readable: Collection[str], with_text: Collection[str], unpaired: Collection[str] = ()
) -> pd.DataFrame:
    """One row per study that has a readable frontal image and is among the study ids `with_text`.

    Its prior is the patient's latest strictly earlier study with a readable frontal image, with or without text.
    The studies `unpaired` get none.
    """
    studies = choose_frontals(images[images["split"].isin(SPLITS)], readable)
    priors = latest_earlier(studies)
    pairs = studies.merge(priors[~among(priors["study_id"], unpaired)], on="study_id", how="left")
    pairs = pairs[among(pairs["study_id"], with_text)].sort_values(
        ["patient_id", "time", "study_id"], ignore_index=True
    )
    return pairs.assign(gap_days=(pairs["time"] - pairs["prior_time"]).round(8))[PAIR_COLUMNS]


def build_timeline(images: pd.DataFrame, readable: Collection[str], reports: pd.DataFrame) -> pd.DataFrame:
    """Every readable image, with its study's `time` in days, `prior_image_id`, `text` and `indication`."""
    films = images.loc[among(images["image_id"], readable), ["study_id", "image_id", "time"]]
    priors = latest_earlier(choose_frontals(images, readable))[["study_id", "prior_image_id"]]
    films = films.merge(reports[["study_id", "text", "indication"]], on="study_id", how="left")
    return films.merge(priors, on="study_id", how="left").sort_values("image_id", ignore_index=True)


def latest_earlier(studies: pd.DataFrame, max_gap: float | None = MAX_GAP_DAYS) -> pd.DataFrame:
    """For each study of known time, the same patient's latest strictly earlier one; of equals, the last id."""
    timed = studies.dropna(subset="time").sort_values(["time", "study_id"])
    priors = timed[["patient_id", "study_id", "image_id", "time"]].rename(
        columns={"study_id": "prior_study_id", "image_id": "prior_image_id", "time": "prior_time"}
    )
    matched = pd.merge_asof(
        timed[["patient_id", "study_id", "time"]],
        priors,
        left_on="time",
        right_on="prior_time",
        by="patient_id",
        allow_exact_matches=False,
        tolerance=max_gap,
    )
    return matched.drop(columns=["patient_id", "time"])
