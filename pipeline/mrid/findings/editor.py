"""Editing the decoder's drafts, so that a report says what the finding heads saw, and says it once.

On real text a decoder drifts towards the normal report, whatever it is told. So a sentence that disagrees with the
states, is spliced or describes a finding again is dropped. Each state that is then missing is asked for by itself.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Self

from mrid.bundle.bundle import Bundle
from mrid.findings.decision import PredictedFindings
from mrid.findings.states import LIKELY, NOT_A_DISEASE, FindingState, HeadsConfig, stated_states
from mrid.inference.drafts import Report
from mrid.model.inputs import Study
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import (
    BILATERAL,
    LEFT,
    NEGATIVE,
    NOT_NORMAL,
    NOTHING_SEEN,
    OVERALL,
    RIGHT,
    Change,
    ReportLabels,
    plain_sentence,
)
from mrid.text.reading.terms import THING_KINDS, Term
from mrid.text.sentences import split_sentences
from mrid.text.vocabulary import NO_FINDING

# Kinds of term that describe a finding, and so cannot be what joins it to another.
DESCRIBING = ("side", "change", "comparative", "amount", "level", "size", "verb", "time")
DESCRIBING_WORDS = ("at", "article", "degree", "place", "quality")
NAMING = THING_KINDS | {"noun", "side", "change", "comparative", "level"}
ARTICLE = Term("word", "article")
# What something that is absent cannot do.
CHANGES_OF_THE_PRESENT = ("improving", "gone", "stable", "worsening")

# Decodes a report for each (study's row, the one state to give the decoder).
Redraft = Callable[[Sequence[tuple[int, FindingState]]], Sequence[Report]]


class Editor:
    """For a decoder that is given the heads' states. Without `redrafts`, it adds plain sentences, and asks for none."""

    def __init__(self, heads: HeadsConfig, lexicon: Path | None, redrafts: bool = True) -> None:
        self._heads, self._lexicon, self._redrafts = heads, lexicon, redrafts

    @classmethod
    def of(cls, bundle: Bundle, redrafts: bool = True) -> Self | None:
        heads = bundle.network.config.state_findings and bundle.heads
        return cls(heads, bundle.lexicon, redrafts) if heads else None

    @cached_property
    def labeler(self) -> RuleLabeler:
        return RuleLabeler(self._lexicon)

    def edit(self, reports: Sequence[Report], studies: Sequence[Study], redraft: Redraft) -> None:
        checks = [
            StateCheck(self.labeler, self._heads, study.context.states, study.prior_image_id is not None)
            for study in studies
        ]
        follow_states(reports, checks, redraft if self._redrafts else lambda asked: [Report("", False)] * len(asked))


def is_spliced(terms: Sequence[Term]) -> bool:
    """Whether the decoder began a sentence about one thing and finished it about another.

    A sound clause has one verb, joins its findings with some word, and does not say that what it denies has changed.
    """
    clauses = [list(clause) for is_link, clause in groupby(terms, lambda term: term.kind == "link") if not is_link]
    is_one_clause = all(term.value == "or" for term in terms if term.kind == "link")
    return (
        any(_has_two_verbs(one) or _runs_findings_together(one) for one in clauses)
        or any(term == ARTICLE and following.kind == "negation" for term, following in pairwise(terms))
        or (is_one_clause and _changes_what_it_denies(terms))
    )


def _is_verb(term: Term) -> bool:
    return term.kind == "verb" and term.value != "seen"


def _has_two_verbs(clause: Sequence[Term]) -> bool:
    """With something named between them, unlike in "appears to have"."""
    marks = [_is_verb(term) for term in clause if _is_verb(term) or term.kind in NAMING or term == ARTICLE]
    return sum(is_verb for is_verb, _ in groupby(marks)) > 1


def _runs_findings_together(clause: Sequence[Term]) -> bool:
    """Two findings side by side are one name, as in "nodular opacity"."""
    rest = [
        (place, term)
        for place, term in enumerate(clause)
        if not (term.kind in DESCRIBING or (term.kind == "word" and term.value in DESCRIBING_WORDS))
    ]
    return any(a.kind == b.kind == "finding" and a != b and end > start + 1 for (start, a), (end, b) in pairwise(rest))


def _changes_what_it_denies(terms: Sequence[Term]) -> bool:
    return (
        len(terms) > 1
        and terms[0].kind == "negation"
        and terms[1].kind != "change"
        and any(
            _is_verb(verb) and term.kind in ("change", "comparative", "level") and term.value in CHANGES_OF_THE_PRESENT
            for verb, term in pairwise(terms)
        )
    )


class StateCheck:
    """Whether sentences say what one study's predicted states do, as the labeler reads them."""

    def __init__(
        self, labeler: RuleLabeler, heads: HeadsConfig, states: Sequence[FindingState], has_prior: bool
    ) -> None:
        self._labeler, self._heads, self._has_prior = labeler, heads, has_prior
        self._states = {state.finding: state for state in states}
        self.doubts_normal = doubts_normal(states, heads)

    def allows(self, before: Sequence[str], sentence: str) -> bool:
        """Alone and in its place, since "This has improved." means nothing alone and a denial hides in a whole."""
        described = self.described(sentence)
        return (
            all(self._agrees(self._labeler.label_sentences(part)) for part in ([sentence], [*before, sentence]))
            and not (self.doubts_normal and self._labeler.label_sentences([sentence]).findings.keys() <= {NO_FINDING})
            and not is_spliced(self._labeler.terms(sentence))
            and all(described.isdisjoint(self.described(earlier)) for earlier in before)
        )

    def missing(self, sentences: Sequence[str]) -> list[FindingState]:
        """The states that should be reported, and are not in full."""
        stated = stated_states(self._labeler.label_sentences(sentences))
        wanted = [state for state in self._states.values() if state.is_reported and state.finding != NO_FINDING]
        return [state for state in wanted if not _covers(stated.get(state.finding), state)]

    def described(self, sentence: str) -> set[tuple[str, str]]:
        """Each finding that it asserts or says has changed, on each side. One with no side is on both."""
        states = stated_states(self._labeler.label_sentences([sentence])).values()
        return {
            (state.finding, side)
            for state in states
            for side in (LEFT, RIGHT)
            if state.finding not in NOT_A_DISEASE and state.side in (side, BILATERAL, None)
        }

    def _state(self, finding: str) -> FindingState:
        """A finding that has no head was never seen, so it may not be asserted."""
        return self._states.get(finding, FindingState(finding))

    def _agrees(self, labels: ReportLabels) -> bool:
        sides = [*labels.sides.items(), *((change.finding, change.side) for change in labels.changes if change.side)]
        statuses = {name: status for name, status in labels.findings.items() if name != NO_FINDING}
        return (
            (NO_FINDING in labels.findings or not self._state(NO_FINDING).present)
            and all((status != NEGATIVE) == self._state(name).present for name, status in statuses.items())
            and all(side == self._state(name).side for name, side in sides if name in self._heads.with_side)
            and all(map(self._backs, labels.changes))
        )

    def _backs(self, change: Change) -> bool:
        if not self._has_prior:
            return False
        if change.finding in self._heads.with_direction:
            return change.direction == self._state(change.finding).direction
        if change.finding == OVERALL:
            moved = {state.direction for state in self._states.values()} - {None, "stable"}
            return {change.direction} == (moved or {"stable"})
        return change.direction == "stable"


def _covers(stated: FindingState | None, wanted: FindingState) -> bool:
    return (
        stated is not None
        and stated.present == wanted.present
        and wanted.side in (None, stated.side)
        and wanted.direction in (None, stated.direction)
    )


def follow_states(reports: Sequence[Report], checks: Sequence[StateCheck], redraft: Redraft) -> None:
    kept = [_agreeing(report, check) for report, check in zip(reports, checks, strict=True)]
    missing = [(row, state) for row, check in enumerate(checks) for state in check.missing(kept[row])]
    for (row, state), again in zip(missing, redraft(missing), strict=True):
        check, report = checks[row], reports[row]
        if state not in check.missing(kept[row]):  # an earlier repair said this too
            continue
        fitting = (
            one for one in again.whole_sentences() if check.allows(kept[row], one) and state not in check.missing([one])
        )
        sentence = next((one for one in fitting if _findings_of(one, check) <= {state.finding}), None)
        report.edits.append("redrafted" if sentence else "plain")
        kept[row] = [sentence or _plainly(state), *kept[row]]
    for report, sentences, check in zip(reports, kept, checks, strict=True):
        plain = [NOT_NORMAL] if check.doubts_normal else [] if sentences else [NOTHING_SEEN]
        report.edits += ["plain"] * len(plain)
        report.sentences = [*plain, *sentences]


def plain_report(predicted: PredictedFindings, heads: HeadsConfig) -> Report:
    """For a model that learned from labels, and so has no wording to add to them.

    An operating point can lie far below one half, and a finding that is less likely than not is only possible.
    """
    sentences, states = [], {state.finding: state for state in predicted.states}
    for name, state in states.items():
        if state.is_reported and name != NO_FINDING:
            is_doubtful = heads.thresholds and state.present and predicted.presence[name] < LIKELY
            sentences.append(_possibly(state) if is_doubtful else _plainly(state))
    if doubts_normal(predicted.states, heads):
        sentences.append(NOT_NORMAL)
    elif not sentences or (NO_FINDING in heads.thresholds and states[NO_FINDING].present):
        sentences.append(NOTHING_SEEN)
    return Report(" ".join(sentences), truncated=False)


def _possibly(state: FindingState) -> str:
    said = _plainly(state).replace(" is present", "")
    return f"Possible {said[0].lower()}{said[1:]}"


def doubts_normal(states: Sequence[FindingState], heads: HeadsConfig) -> bool:
    """Whether the heads name no disease, and yet do not believe that the film is normal."""
    present = {state.finding for state in states if state.present}
    return NO_FINDING in heads.thresholds and NO_FINDING not in present and present <= set(NOT_A_DISEASE)


def _findings_of(sentence: str, check: StateCheck) -> set[str]:
    return {finding for finding, _ in check.described(sentence)}


def _plainly(state: FindingState) -> str:
    return plain_sentence(state.finding, state.present, state.side, state.direction, state.in_prior)


def _agreeing(report: Report, check: StateCheck) -> list[str]:
    kept: list[str] = []
    for sentence in report.whole_sentences():
        sentence += "" if sentence[-1] in ".!?" else "."
        if check.allows(kept, sentence):
            kept.append(sentence)
    # What is said of a finding in part goes, since it will be said again in full.
    while partial := [
        one for one in kept if _findings_of(one, check) & {state.finding for state in check.missing(kept)}
    ]:
        kept = [one for one in kept if one not in partial]
    report.edits += ["dropped"] * (len(split_sentences(report.draft)) - len(kept))
    return kept
