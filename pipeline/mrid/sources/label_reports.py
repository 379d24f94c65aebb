"""A cohort with labels and no reports. Each study gets plain sentences, which the pipeline reads as a report."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import pandas as pd

from mrid.sources.cohort.pairs import choose_frontals, find_priors
from mrid.sources.source import LABEL_COLUMNS, Reports
from mrid.text.plain_sentences import NOTHING_SEEN, plain_sentence

Grades = dict[tuple[str, str], float]  # by finding and side, which may be ""


class _State(NamedTuple):
    finding: str
    present: bool
    side: str | None
    direction: str | None
    in_prior: bool


class LabeledStudies:
    """Each study in `labeled` that has a frontal film, compared with the prior that the cohort gives it.

    `present` has a row for each finding in a study: `study_id`, `finding` and, optionally, `side` and `grade`.
    Without grades a finding can only come or go, and nothing is said of one that is in both films.
    """

    def __init__(self, images: pd.DataFrame, labeled: Collection[str], present: pd.DataFrame) -> None:
        self._images, self._compared = images, list(_compare(images, labeled, present))

    def reports(self) -> Reports:
        rows = [
            (study, " ".join(plain_sentence(*state) for state in states) or NOTHING_SEEN)
            for study, _, states in self._compared
        ]
        table = pd.DataFrame(rows, columns=["study_id", "findings"], dtype="str").assign(impression="", indication="")
        return Reports(table, from_labels=True)

    def progression(self, origin: str) -> pd.DataFrame:
        """The directions in those reports, as a source's `progression`."""
        rows = [
            (study, prior, state.finding, state.direction)
            for study, prior, states in self._compared
            for state in states
            if state.direction
        ]
        labels = pd.DataFrame(rows, columns=["study_id", "prior_study_id", "finding", "direction"], dtype="str")
        studies = self._images[["study_id", "patient_id", "split"]].drop_duplicates("study_id")
        return labels.merge(studies, on="study_id").assign(origin=origin).reindex(columns=LABEL_COLUMNS).astype("str")


def _compare(
    images: pd.DataFrame, labeled: Collection[str], present: pd.DataFrame
) -> Iterator[tuple[str, str | None, list[_State]]]:
    is_graded = "grade" in present
    present = present.reindex(columns=["study_id", "finding", "side", "grade"])
    sides, grades_given = present["side"].astype("str").fillna(""), present["grade"].fillna(1)
    grades: dict[str, Grades] = defaultdict(dict)
    for study, finding, side, grade in zip(present["study_id"], present["finding"], sides, grades_given, strict=True):
        grades[study][finding, side] = grade
    frontals = choose_frontals(images, images["image_id"])
    priors = find_priors(frontals).dropna(subset="prior_study_id")
    prior_of = dict(zip(priors["study_id"], priors["prior_study_id"], strict=True))
    # A lateral film on a row of its own has no prior, so its sentences would differ and make it another visit.
    known = set(labeled) & set(frontals["study_id"])
    for study in sorted(known):
        prior = prior_of.get(study)
        yield study, prior, list(_states(grades[study], grades[prior] if prior in known else None, is_graded))


def _states(now: Grades, before: Grades | None, is_graded: bool) -> Iterator[_State]:
    for finding, side in sorted(now.keys() | (before or {}).keys()):
        grade, direction = now.get((finding, side), 0), None
        earlier = (before or {}).get((finding, side), 0)
        # "Effusion" after "left effusion" may be the same one, and so may "bilateral effusion".
        stayed = all(any(name == finding for name, _ in film) for film in (now, before or {}))
        if before is not None and (is_graded or not stayed):
            direction = "worsening" if grade > earlier else "improving" if grade < earlier else "stable"
        if grade or direction:
            yield _State(finding, grade > 0, side or None, direction, earlier > 0)
