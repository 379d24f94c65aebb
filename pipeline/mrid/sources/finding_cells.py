"""A manifest's `findings` column: the findings that are present in each study, separated by `|`."""

import re
from pathlib import Path

import pandas as pd

from mrid.sources.cells import PLACEHOLDERS
from mrid.sources.frames import differs_within
from mrid.sources.problems import Problems
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import POSITIVE
from mrid.text.language import finding_words
from mrid.text.plain_sentences import plain_sentence
from mrid.text.vocabulary import NO_FINDING

SEPARATOR = re.compile(r"[|;,\n]")
NORMAL = (NO_FINDING, "no_findings", "normal", "none", "no_acute_finding", "no_acute_findings")
QUALIFIERS = frozenset(
    ("left", "right", "bilateral", "trace", "small", "large", "mild", "moderate", "severe", "enlarged", "widened")
)

Named = tuple[tuple[str, str | None], ...]  # findings, each with its side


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
