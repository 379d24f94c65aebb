"""The progression labels that are trained and tested on: for each split, those of the best origin that has any."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mrid.sources.cohort.accounts import count_first_reasons
from mrid.sources.cohort.pairs import choose_frontals, find_priors
from mrid.sources.mimic.progression import read_comparisons
from mrid.sources.source import HELD_OUT, LABEL_COLUMNS, SPLITS
from mrid.tables.frames import among, empty_table
from mrid.text.copied import repeats_its_prior
from mrid.text.language import language_problem
from mrid.text.vocabulary import DIRECTIONS, Vocabulary
from mrid.workers import map_shards

KEY = ["image_id", "prior_image_id", "finding"]
READ_FROM_REPORTS = ("chest_imagenome", "rule_labeler")


def build_labels(
    given: pd.DataFrame,
    chest_imagenome: Path | None,
    images: pd.DataFrame,
    readable: Collection[str],
    pairs: pd.DataFrame,
    reports: pd.DataFrame,
    lexicon: Path | None = None,
    unpaired: Collection[str] = (),
    workers: int | None = 1,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The labels, and a summary of their origins, counts and drops.

    `given` has MS-CXR-T's labels, which are all for testing, the user's own, and those of the dataset's
    radiologists. The reports of the studies
    `unpaired` may compare with another film, so those get only labels whose prior a person has named.
    """
    findings = Vocabulary.read(lexicon).observations.progression
    chosen: dict[str, pd.DataFrame] = {}
    dropped: dict[str, dict[str, int]] = {}
    # Best first. An origin is read only if a split still needs labels: the last two take minutes on MIMIC.
    origins: dict[str, Callable[[], pd.DataFrame]] = {
        "ms_cxr_t": lambda: given[given["origin"] == "ms_cxr_t"],
        **{
            origin: partial(_with_images, given[given["origin"] == origin], images, readable, unpaired)
            for origin in ["manifest", *sorted(set(given["origin"]) - {"ms_cxr_t", "manifest"})]
        },
        "chest_imagenome": lambda: _from_chest_imagenome(chest_imagenome, images, unpaired),
        "rule_labeler": lambda: _from_reports(pairs[~pairs["split"].isin(list(chosen))], reports, lexicon, workers),
    }
    left_out = {}
    if problem := language_problem(reports["text"].dropna(), lexicon):
        del origins["rule_labeler"]
        left_out["left_out"] = {"rule_labeler": problem}
    for origin, read in origins.items():
        if len(chosen) == len(SPLITS) or (candidates := read()).empty:
            continue
        copied = origin in READ_FROM_REPORTS and repeats_its_prior(candidates, reports)
        labels, dropped[origin] = _usable(
            candidates.assign(origin=origin, copied=copied), readable, list(chosen), findings
        )
        chosen |= dict(list(labels.groupby("split")))
    labels = pd.concat([empty_table(LABEL_COLUMNS), *chosen.values()])[LABEL_COLUMNS].astype("str")
    labels = labels.sort_values(["split", "patient_id", "study_id", *KEY], ignore_index=True)
    splits = {split: _describe(labels[labels["split"] == split], findings) for split in SPLITS}
    return labels, {"splits": splits, "dropped": dropped, **left_out}


def _usable(
    labels: pd.DataFrame, readable: Collection[str], settled: list[str], findings: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """A finding of a pair is kept only if everything said about it, of any side or region, has one direction."""
    labels = labels.reset_index(drop=True)
    key = ["study_id", "prior_study_id", *KEY]
    labels["conflicting"] = labels.groupby(key, dropna=False)["direction"].transform("nunique") > 1
    labels = labels.drop_duplicates(key)
    reasons = {
        "image_not_listed": labels["split"].isna(),
        "ms_cxr_t_patient": labels["split"] == HELD_OUT,
        "split_has_a_better_origin": labels["split"].isin(settled),
        "no_prior": labels["prior_study_id"].isna(),
        "image_not_packed": ~(among(labels["image_id"], readable) & among(labels["prior_image_id"], readable)),
        "same_report": labels["copied"],
        "directions_conflict": labels["conflicting"],
    }
    if not (listed := labels["finding"].isin(findings)).all():
        reasons["finding_not_in_lexicon"] = ~listed
    return labels[~pd.DataFrame(reasons).any(axis=1)], count_first_reasons(reasons)


def _with_images(
    labels: pd.DataFrame, images: pd.DataFrame, readable: Collection[str], unpaired: Collection[str]
) -> pd.DataFrame:
    """The user names studies. Give each its chosen image, and the cohort's prior where the user named none."""
    if labels.empty:
        return labels
    frontals = choose_frontals(images, readable)
    image_of = frontals.set_index("study_id")["image_id"]
    usual_prior = find_priors(frontals).set_index("study_id")["prior_study_id"].drop(unpaired, errors="ignore")
    prior = labels["prior_study_id"].fillna(labels["study_id"].map(usual_prior))
    return labels.assign(
        image_id=labels["study_id"].map(image_of), prior_study_id=prior, prior_image_id=prior.map(image_of)
    )


def _from_chest_imagenome(location: Path | None, images: pd.DataFrame, unpaired: Collection[str]) -> pd.DataFrame:
    if location is None:
        return empty_table(LABEL_COLUMNS)
    known = images[["image_id", "patient_id", "study_id", "time", "split"]]
    labels = read_comparisons(location).merge(known, on="image_id", how="left")
    labels = labels.merge(known.add_prefix("prior_"), on="prior_image_id", how="left")
    is_prior = (labels["prior_patient_id"] == labels["patient_id"]) & (labels["prior_time"] < labels["time"])
    return labels.assign(prior_study_id=labels["prior_study_id"].where(is_prior & ~among(labels["study_id"], unpaired)))


def _from_reports(
    pairs: pd.DataFrame, reports: pd.DataFrame, lexicon: Path | None, workers: int | None
) -> pd.DataFrame:
    """What the current report of each pair says has changed."""
    pairs = pairs.dropna(subset="prior_study_id").merge(reports[["study_id", "text"]], on="study_id")
    if pairs.empty:
        return empty_table(LABEL_COLUMNS)
    changes = map_shards(partial(_stated_changes, lexicon=lexicon), pairs[["study_id", "text"]], workers)
    return pairs.merge(pd.concat(changes), on="study_id")


def _stated_changes(reports: pd.DataFrame, lexicon: Path | None) -> pd.DataFrame:
    from mrid.text.labeler import RuleLabeler  # spaCy takes seconds to import.

    labeler = RuleLabeler(lexicon)
    changes = [
        (study_id, change.finding, change.direction)
        for study_id, labels in zip(reports["study_id"], labeler.label_many(reports["text"].tolist()), strict=True)
        for change in labels.changes
        if change.finding in labeler.observations.progression
    ]
    return pd.DataFrame(changes, columns=["study_id", "finding", "direction"], dtype="str")


def _describe(labels: pd.DataFrame, findings: Sequence[str]) -> dict[str, Any]:
    counts = labels.value_counts(["finding", "direction"])
    return {
        "origin": next(iter(labels["origin"]), None),
        "labels": len(labels),
        "pairs": len(labels.drop_duplicates(["image_id", "prior_image_id"])),
        "patients": labels["patient_id"].nunique(),
        "findings": {
            finding: {direction: int(counts.get((finding, direction), 0)) for direction in DIRECTIONS}
            for finding in findings
        },
    }
