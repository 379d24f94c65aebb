"""Pairing each study with its prior, in true time order, unless its report may compare with another film."""

from collections.abc import Collection

import pandas as pd

from mrid.sources.source import FRONTAL_VIEWS, OTHER_VIEW, SPLITS
from mrid.tables.frames import among

PAIR_COLUMNS = ["patient_id", "study_id", "image_id", "prior_study_id", "prior_image_id", "gap_days", "split"]
# Ten years. A longer gap comes more often from a placeholder, such as 1900-01-01, than from a real comparison.
MAX_GAP_DAYS = 3653.0
# In `listed_prior`, for a study that was compared with no other.
NO_PRIOR = "none"

REASONS = ("gap_too_long", "unusable_study_between", "order_unknown", "patient_has_an_undated_study")
NAMED_PRIOR_UNUSABLE = "named_prior_unusable"
SAME_VISIT_DAYS = 1 / 24


def choose_frontals(images: pd.DataFrame, readable: Collection[str]) -> pd.DataFrame:
    """One row per study with a readable frontal image.

    The film comes before its copies, if `signs_of_a_copy` is known. Then PA, AP, other frontals, and the first id.
    """
    rank = images["view"].map({view: rank for rank, view in enumerate(FRONTAL_VIEWS)})
    candidates = images.assign(rank=rank)[rank.notna() & among(images["image_id"], readable)]
    order = [name for name in ("signs_of_a_copy", "rank", "image_id") if name in candidates]
    chosen = candidates.sort_values(order).drop_duplicates("study_id").drop(columns="rank")
    if "listed_prior" in images:  # It may be on another of the study's rows.
        named = images[images["listed_prior"] != ""].drop_duplicates("study_id").set_index("study_id")
        chosen["listed_prior"] = named["listed_prior"].reindex(chosen["study_id"], fill_value="").array
    return chosen


def build_pairs(
    images: pd.DataFrame, readable: Collection[str], with_text: Collection[str], unpaired: Collection[str] = ()
) -> pd.DataFrame:
    """One row per study that has a readable frontal image and is among the study ids `with_text`.

    Its prior is that of `find_priors`, with or without text. The studies `unpaired` get none.
    """
    studies = choose_frontals(images[images["split"].isin(SPLITS)], readable)
    priors = find_priors(studies)
    pairs = studies.merge(priors[~among(priors["study_id"], unpaired)], on="study_id", how="left")
    pairs = pairs[among(pairs["study_id"], with_text)].sort_values(
        ["patient_id", "time", "study_id"], ignore_index=True
    )
    return pairs.assign(gap_days=(_in_days(pairs) - pairs["prior_time"]).round(8))[PAIR_COLUMNS]


def build_timeline(images: pd.DataFrame, readable: Collection[str], reports: pd.DataFrame) -> pd.DataFrame:
    """Every readable image, with its study's `time` in days, `prior_image_id`, `text` and `indication`."""
    films = images.assign(time=_in_days(images))[among(images["image_id"], readable)][["study_id", "image_id", "time"]]
    priors = find_priors(choose_frontals(images, readable))[["study_id", "prior_image_id"]]
    films = films.merge(reports[["study_id", "text", "indication"]], on="study_id", how="left")
    return films.merge(priors, on="study_id", how="left").sort_values("image_id", ignore_index=True)


def _in_days(images: pd.DataFrame) -> pd.Series:
    return images["time"].where(images["has_intervals"]) if "has_intervals" in images else images["time"]


def names_its_prior(frontals: pd.DataFrame) -> pd.Series:
    return frontals["listed_prior"] != "" if "listed_prior" in frontals else pd.Series(False, frontals.index)


def lacks_its_named_prior(frontals: pd.DataFrame) -> pd.Series:
    named = frontals.reindex(columns=["listed_prior"], fill_value="")["listed_prior"]
    return ~named.isin(["", NO_PRIOR]) & ~among(named, frontals["study_id"])


def find_priors(frontals: pd.DataFrame, max_gap: float | None = MAX_GAP_DAYS) -> pd.DataFrame:
    """Each study's prior among `frontals`: the one that it names, or else the latest earlier one."""
    latest, named = latest_earlier(frontals, max_gap), frontals[names_its_prior(frontals)]
    if named.empty:
        return latest
    chosen = named[["study_id", "time", "listed_prior"]].merge(
        frontals[["study_id", "image_id", "time"]].add_prefix("prior_"),
        left_on="listed_prior",
        right_on="prior_study_id",
    )
    if max_gap is not None:
        chosen = chosen[~(chosen["time"] - chosen["prior_time"] > max_gap)]
    return pd.concat([latest[~among(latest["study_id"], named["study_id"])], chosen[latest.columns]])


def too_long_after_their_priors(frontals: pd.DataFrame) -> pd.Series:
    """The ids of the studies that would have a prior, but for the limit on the gap."""
    pairs = find_priors(frontals, max_gap=None).merge(frontals[["study_id", "time"]], on="study_id")
    return pairs.loc[pairs["time"] - pairs["prior_time"] > MAX_GAP_DAYS, "study_id"]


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


def find_doubts(images: pd.DataFrame, readable: Collection[str], reports: pd.DataFrame) -> pd.Series:
    """By study id, the first reason why its report may compare with another film than the prior that we could show.

    After "Large effusion", "Resolved" and "New small effusion", the first and last films show the opposite of what the
    last report says. Such a study is kept, but as a single film.
    """
    frontals = choose_frontals(images, readable)
    studies = _with_visits(images, reports)
    usable = among(studies["study_id"], frontals["study_id"])
    # A lateral film on a row of its own comes between no two visits.
    studies = studies[usable | ~studies["visit"].isin(studies.loc[usable, "visit"])]
    is_tied = studies.groupby(["patient_id", "time"])["visit"].transform("nunique") > 1
    is_undated = studies["time"].isna() & studies["is_own_visit"]

    pairs = latest_earlier(frontals, max_gap=None).dropna(subset="prior_study_id")
    is_named = names_its_prior(frontals)
    pairs = pairs.merge(frontals.loc[~is_named, ["study_id", "patient_id", "time"]], on="study_id")
    last_visit = latest_earlier(studies, max_gap=None).set_index("study_id")["prior_time"]
    tied = studies.loc[is_tied, "study_id"]
    tests = (
        pairs["time"] - pairs["prior_time"] > MAX_GAP_DAYS,
        pairs["prior_time"] < last_visit.reindex(pairs["study_id"]).to_numpy(),
        among(pairs["study_id"], tied) | among(pairs["prior_study_id"], tied),
        among(pairs["patient_id"], studies.loc[is_undated, "patient_id"]),
    )
    reason = pd.Series(None, pairs.index, dtype="str").case_when(list(zip(tests, REASONS, strict=True)))
    doubts = reason.set_axis(pairs["study_id"]).dropna()
    if is_named.any():
        named, lost = frontals.loc[is_named, "study_id"], frontals.loc[lacks_its_named_prior(frontals), "study_id"]
        found = {REASONS[0]: named[among(named, too_long_after_their_priors(frontals))], NAMED_PRIOR_UNUSABLE: lost}
        doubts = pd.concat([doubts, *(pd.Series(why, pd.Index(ids), dtype="str") for why, ids in found.items())])
    return doubts


def _with_visits(images: pd.DataFrame, reports: pd.DataFrame) -> pd.DataFrame:
    """One row per study. Those made together share a `visit`, unless they have reports or ids that tell them apart."""
    studies = images.drop_duplicates("study_id")[["patient_id", "study_id", "image_id", "time"]]
    texts = reports[["study_id"]].assign(text=pd.factorize(reports["text"])[0])
    studies = studies.merge(texts[texts["text"] >= 0], on="study_id", how="left").sort_values(["patient_id", "time"])
    is_lateral = ~among(studies["study_id"], images.loc[images["view"] != OTHER_VIEW, "study_id"])
    # With no study_id in the table, each image is a study under its own id.
    may_be_a_part = is_lateral | (studies["study_id"] == studies["image_id"])
    identity = studies["text"].fillna(pd.Series(-1 - studies.index, studies.index).mask(may_be_a_part))

    patient = studies["patient_id"]
    session = ((patient != patient.shift()) | ~(studies["time"].diff() <= SAME_VISIT_DAYS)).cumsum()
    owner = identity.groupby(session).ffill().groupby(session).bfill()
    return studies.assign(
        visit=studies.groupby([session, owner], dropna=False).ngroup(),
        is_own_visit=identity.notna() & ~studies.assign(identity=identity).duplicated(["patient_id", "identity"]),
    )
