"""The rule labeler: CheXbert's 14 findings, and how each has changed, from a report's words."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mrid.text.addenda import amended
from mrid.text.labels import BILATERAL, NEGATIVE, OVERALL, POSITIVE, UNCERTAIN, Change, ReportLabels
from mrid.text.outline import body_and_addenda
from mrid.text.reading.direction import depends_on_report
from mrid.text.reading.statements import EARLIER, ORGAN_FINDINGS, POINTERS, Statement, read_statements
from mrid.text.reading.terms import OTHER, Lexicon, Term
from mrid.text.sentences import split_sentences

CACHED_SENTENCES = 1 << 19
# Most texts have none of these, and need not be searched for headers.
_MAY_AMEND = re.compile("addend|amend|correction|erratum|update|supplementary")

# When a report says several things of one finding, the first of these wins, as in CheXpert.
_PRECEDENCE = (POSITIVE, UNCERTAIN, NEGATIVE)
# Words which show that the radiologist had an earlier study.
_COMPARING = frozenset(
    [Term("time", "prior"), *(Term("change", key) for key in ("stable", "new", "improving", "worsening"))]
)


class _Stated(NamedTuple):
    own: dict[Statement, None]
    pointers: tuple[Statement, ...]


class _Sentence(NamedTuple):
    has_words: bool
    compares: bool
    alone: _Stated
    beside_a_prior: _Stated
    """What it states in a report that compares with an earlier study."""


class RuleLabeler:
    """Labels reports by rules. `lexicon` is a folder with your own versions of any of the files in `text/lexicon`."""

    def __init__(self, lexicon: Path | Lexicon | None = None) -> None:
        words = lexicon if isinstance(lexicon, Lexicon) else Lexicon(lexicon)
        self.name = "rules" if words.folder is None else "rules with a custom lexicon"
        self.observations, terms = words.vocabulary.observations, words.terms
        self.terms, self._lexicon = terms, words
        # Sentences that differ only in words of the same meaning are read once.
        read = lru_cache(CACHED_SENTENCES)(_read_sentence)
        self._sentence = lru_cache(CACHED_SENTENCES)(lambda sentence: read(terms(sentence)))

    def label(self, text: str) -> ReportLabels:
        if _MAY_AMEND.search(text.lower()):
            body, addenda = body_and_addenda(text)
            text = " ".join(amended([body], addenda, self._lexicon)) if addenda else text
        return self.label_sentences(split_sentences(text))

    def label_sentences(self, sentences: Iterable[str]) -> ReportLabels:
        """`label`, for a report that is already split."""
        read = [self._sentence(sentence) for sentence in sentences]
        compares = any(sentence.compares for sentence in read)
        said: dict[Statement, None] = {}  # there are only so many, however long the text
        topic: Iterable[Statement] = ()
        for sentence in read:
            own, pointers = sentence.beside_a_prior if compares else sentence.alone
            for pointer in pointers:
                said = dict.fromkeys(_carry_back(pointer, topic, list(said)))
            said.update(own)
            topic = topic if pointers else own
        statements = list(said)
        statuses = _statuses(statements) if any(one.has_words for one in read) else {}
        findings = {finding: statuses[finding] for finding in self.observations.clinical if finding in statuses}
        return ReportLabels(findings, _changes(statements), _sides(statements, findings))

    def label_many(self, texts: Iterable[str]) -> list[ReportLabels]:
        return [self.label(text) for text in texts]


def _read_sentence(terms: tuple[Term, ...]) -> _Sentence:
    compares = not _COMPARING.isdisjoint(terms)
    beside_a_prior = _stated(terms, True)
    alone = _stated(terms, False) if not compares and depends_on_report(terms) else beside_a_prior
    return _Sentence(bool(terms), compares, alone, beside_a_prior)


def _stated(terms: tuple[Term, ...], report_compares: bool) -> _Stated:
    stated = read_statements(terms, report_compares)
    own = dict.fromkeys(statement for statement in stated if statement.finding not in POINTERS)
    return _Stated(own, tuple(statement for statement in stated if statement.finding in POINTERS))


def _carry_back(pointer: Statement, topic: Iterable[Statement], statements: list[Statement]) -> list[Statement]:
    """Apply "This has improved." to the findings that the sentence before asserted."""
    asserted = [statement for statement in topic if statement.status == POSITIVE]
    subjects = [subject for subject in asserted if subject.finding not in (OTHER, "support_devices")]
    if pointer.direction is None:
        return statements
    if not asserted and pointer.finding != EARLIER and not pointer.tentative:  # "The appearances have worsened."
        return [*statements, pointer._replace(finding=OVERALL, status=None)]
    kept = [statement for statement in statements if pointer.status != NEGATIVE or statement not in subjects]
    return kept + [
        pointer._replace(finding=subject.finding, side=pointer.side or subject.side, found_on=subject.found_on)
        for subject in subjects
        if subject.direction is None or subject.tentative
    ]


def _statuses(statements: list[Statement]) -> dict[str, str]:
    said = {(statement.finding, statement.status) for statement in statements}
    if not any(status in (POSITIVE, UNCERTAIN) and finding != "support_devices" for finding, status in said):
        said.add(("no_finding", POSITIVE))
    return {finding: status for status in reversed(_PRECEDENCE) for finding, stated in said if stated == status}


def _sides(statements: list[Statement], findings: dict[str, str]) -> dict[str, str]:
    sides: dict[str, str] = {}
    for statement in statements:
        finding, side = statement.finding, statement.found_on
        if side and finding in findings and statement.status in (POSITIVE, UNCERTAIN):
            sides[finding] = side if sides.get(finding, side) == side else BILATERAL
    return sides


def _changes(statements: list[Statement]) -> tuple[Change, ...]:
    """Each change once, in the order of the report, though findings and impression often both state it."""
    if not any(statement.direction for statement in statements):
        return ()
    present = {statement.finding for statement in statements if statement.status in (POSITIVE, UNCERTAIN)}
    changed = [
        statement
        for statement in statements
        # A stable heart is stable cardiomegaly only if the report also calls it enlarged.
        if statement.direction
        and (statement.direction != "stable" or statement.finding not in ORGAN_FINDINGS or statement.finding in present)
    ]
    return tuple(
        dict.fromkeys(
            Change(statement.finding, statement.side, statement.direction)
            for statement in changed
            if statement.direction and not any(_supersedes(other, statement) for other in changed)
        )
    )


def _supersedes(other: Statement, statement: Statement) -> bool:
    if other.finding != statement.finding:
        return False
    if other.direction == statement.direction:
        return statement.side is None and other.side is not None
    same_place = other.side in (statement.side, None, BILATERAL) or statement.side is None
    return statement.tentative and not other.tentative and same_place
