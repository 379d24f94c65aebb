"""A cohort with labels and no reports. Each study gets plain sentences, which the pipeline reads as a report.

A manifest gives its labels in the column `findings`: those that are present in each study, separated by `|`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mrid.sources.cells import PLACEHOLDERS
from mrid.sources.cohort.pairs import choose_frontals, find_priors
from mrid.sources.source import LABEL_COLUMNS, Problems, Reports
from mrid.tables.frames import differs_within
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import NOTHING_SEEN, POSITIVE, plain_sentence
from mrid.text.language import finding_words
from mrid.text.vocabulary import NO_FINDING

SEPARATOR = re.compile(r"[|;,\n]")
NORMAL = (NO_FINDING, "no_findings", "normal", "none", "no_acute_finding", "no_acute_findings")
QUALIFIERS = frozenset(
    ("left", "right", "bilateral", "trace", "small", "large", "mild", "moderate", "severe", "enlarged", "widened")
)

Named = tuple[tuple[str, str | None], ...]  # findings, each with its side
Grades = dict[tuple[str, str], float]  # by finding and side, which may be ""


def read_finding_cells(
    cells: pd.Series, study_ids: pd.Series, lexicon: Path | None, file_name: str, problems: Problems
) -> tuple[list[str], pd.DataFrame, dict[str, int]]:
    """The labeled studies and their findings, for `LabeledStudies`, and counts of what was assumed.

    A blank lists no finding, so it is a normal film, unless the table has a word for that: then it is unlabeled.
    """
    is_missing = cells.str.lower().isin(PLACEHOLDERS)
    names = cells.mask(is_missing, "").map(_names)
    labeler = RuleLabeler(lexicon)
    meanings = _meanings(names, labeler, lexicon)
    found = names.map(lambda listed: frozenset(one for name in listed for one in meanings[name] or ()))
    is_filled, is_normal = names.map(bool), names.map(lambda listed: not listed.isdisjoint(NORMAL))
    known = ", ".join(name for name in labeler.observations.clinical if name != NO_FINDING)
    problems.add_rows(
        file_name,
        {
            "findings in {} has an entry that names no finding that mrid knows. List those that are present, "
            f"separated by |, from {known}; or write No Finding. A report's text goes in a column called report, "
            "and other findings need data.lexicon.": names.map(
                lambda listed: any(meanings[name] is None for name in listed)
            ),
            "findings in {} says that the film is normal, and also names a disease. Keep one.": (
                is_normal & found.map(lambda listed: any(name != "support_devices" for name, _ in listed))
            ),
            "one study has different findings in {}. Give its images one list, or each its own study_id.": (
                differs_within(found.where(is_filled), study_ids)
            ),
        },
    )
    is_blank = ~(is_filled | is_missing).groupby(study_ids).transform("any") & (not is_normal.any())
    rows = {(study, *one) for study, listed in zip(study_ids, found, strict=True) for one in listed}
    present = pd.DataFrame(list(rows), columns=["study_id", "finding", "side"], dtype="str")
    notes = {
        "blank_findings_taken_as_normal": study_ids[is_blank].nunique(),
        "labels_that_are_not_predicted": int((~present["finding"].isin(labeler.observations.clinical)).sum()),
    }
    return study_ids[is_filled | is_blank].unique().tolist(), present, notes


def are_labels(cells: pd.Series) -> pd.Series:
    """For each cell, whether `read_finding_cells` would take all of it."""
    names = cells.map(_names)
    meanings = _meanings(names, RuleLabeler(), None)
    return names.map(lambda listed: all(meanings[name] is not None for name in listed)).astype(bool)


def _names(cell: str) -> frozenset[str]:
    names = (name.strip().removesuffix(".") for name in SEPARATOR.split(cell.lower()))
    return frozenset(re.sub(r"[\s_]+|(?<=\w)-(?=\w)", "_", name) for name in names if name)


def _meanings(names: pd.Series, labeler: RuleLabeler, lexicon: Path | None) -> dict[str, Named | None]:
    """Any other word or sign could deny the finding, as in "effusion=0" or "r/o pneumonia", or be a misspelt second."""
    own = {word for finding in labeler.observations.clinical if finding != NO_FINDING for word in finding.split("_")}
    known = finding_words(lexicon) | own | QUALIFIERS
    return {
        name: () if name in NORMAL else _meaning(name, labeler) if known.issuperset(name.split("_")) else None
        for name in set().union(*names)
    }


def _meaning(name: str, labeler: RuleLabeler) -> Named | None:
    """What the labeler takes a name for, so that "effusion" and "left pleural effusion" need no list of their own."""
    labels = labeler.label_sentences([plain_sentence(name)])
    findings = {finding: status for finding, status in labels.findings.items() if finding != NO_FINDING}
    if not findings:
        return None if NO_FINDING in labels.findings else ((name, None),)  # A disease outside the scored findings
    named = tuple((finding, labels.sides.get(finding)) for finding in findings)
    reads_back = all(finding in labeler.label_sentences([plain_sentence(finding)]).findings for finding in findings)
    return named if set(findings.values()) == {POSITIVE} and reads_back else None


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


class _State(NamedTuple):
    finding: str
    present: bool
    side: str | None
    direction: str | None
    in_prior: bool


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
