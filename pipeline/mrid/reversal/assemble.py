"""Step 4 of section 5.3: build whole reversed reports, or none.

A reversed report is held to the findings of the film that is now current, which are those of the prior report.
Three repairs can save one: `finding_restated`, where the prior report looks back to a third film;
`stable_sentence_cut`, where only part of a sentence is stable; and `explanation_cut`, where an inversion guesses at a
cause that the prior report lacks.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from sys import intern
from typing import NamedTuple

import pandas as pd

from mrid.console import track
from mrid.reversal.changes import DEVICES
from mrid.reversal.decompose import Claim, Kind, classify, stated, with_subjects
from mrid.reversal.rules.restate import may_hide_a_change, on_its_own_film, unchanged_part, without_explanation
from mrid.reversal.verify import Inversion, Verdict, judge
from mrid.text.copied import repeats_its_prior
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import NEGATIVE, POSITIVE, ReportLabels
from mrid.text.reading.statements import read
from mrid.text.reading.terms import Lexicon, packaged_lexicon
from mrid.text.sentences import split_sentences
from mrid.text.vocabulary import DIRECTIONS, NO_FINDING, OPPOSITE
from mrid.workers import map_shards

# Its answers are in the order of the sentences. If they come one by one, each is checked while its reading is at hand.
Inverter = Callable[[Sequence[str]], Iterable[Inversion]]

_REVERSED_TYPES = {"study_id": "str", "prior_study_id": "str", "text": "str", "accepted": "bool", "reason": "str"}
_AUDIT_TYPES = {
    "sentence": "str",
    "inversion": "str",
    "llm_verdict": "boolean",
    "rules_verdict": "boolean",
    "reason": "str",
    "study_id": "str",
    "prior_study_id": "str",
}


class _Refused(Exception):
    """A pair has no reversed report. `sentence` is the one at fault, as its report has it."""

    def __init__(self, reason: str, sentence: str | None = None) -> None:
        super().__init__(reason)
        self.reason, self.sentence = reason, sentence


@dataclass(frozen=True)
class Reversal:
    reports: pd.DataFrame
    """One row per candidate pair. `text` is null unless it is accepted, and `reason` is null if it is."""
    audit: pd.DataFrame
    """One row per directional sentence of each pair, and one for whatever else a pair is refused for."""
    summary: dict[str, object]
    """Counts only."""


class _Shard(NamedTuple):
    """What became of some of the pairs."""

    reports: pd.DataFrame
    audit: pd.DataFrame
    reasons: dict[str, str | None]  # against each directional sentence's inversion
    forward: Counter[str]  # the directions that the reports state
    backward: Counter[str]
    repairs: Counter[str]


def reverse_training_pairs(
    pairs: pd.DataFrame,
    reports: pd.DataFrame,
    invert: Inverter,
    lexicon: Lexicon | None = None,
    workers: int | None = 1,
) -> Reversal:
    """Reverse each training pair. Each worker calls `invert` once, with its distinct directional sentences."""
    candidates = pairs[(pairs["split"] == "train") & pairs["prior_study_id"].notna()]
    texts = reports.set_index("study_id")["text"]
    candidates = candidates[["study_id", "prior_study_id"]].assign(
        text=candidates["study_id"].map(texts),
        prior_text=candidates["prior_study_id"].map(texts),
        copied=repeats_its_prior(candidates, reports),
    )
    shards = map_shards(partial(_reverse, invert=invert, lexicon=lexicon or packaged_lexicon()), candidates, workers)
    reversed_reports = pd.concat([shard.reports for shard in shards], ignore_index=True)
    audit = pd.concat([shard.audit for shard in shards], ignore_index=True)
    return Reversal(reversed_reports, audit, _summarize(reversed_reports, shards))


def _reverse(pairs: pd.DataFrame, invert: Inverter, lexicon: Lexicon) -> _Shard:
    studies = list(zip(pairs["study_id"], pairs["prior_study_id"], strict=True))
    texts = dict(pairs[["prior_study_id", "prior_text"]].to_numpy()) | dict(pairs[["study_id", "text"]].to_numpy())
    sentences = {study: _sentences(text) for study, text in texts.items() if pd.notna(text)}

    labeler, labels, changed = RuleLabeler(lexicon), {}, {}
    copied = set(pairs.loc[pairs["copied"], "study_id"])
    reversible = {study for study, prior in studies if prior in sentences} - copied
    for study, report in track(sentences.items(), "Finding changes", len(sentences)):
        labels[study] = labeler.label_sentences(report)
        said = with_subjects(report, lexicon) if study in reversible else ()
        changed[study] = [one for one in said if classify(one, lexicon).kind is Kind.DIRECTIONAL]
    directional = sorted({one for found in changed.values() for one in found})
    checking = track(zip(directional, invert(directional), strict=True), "Checking inversions", len(directional))
    verdicts = {one: judge(one, inversion, lexicon) for one, inversion in checking}

    assembler = _Assembler(verdicts, lexicon, labeler)
    rows: list[tuple[str, str, str | None, bool, str | None]] = []
    audit: list[tuple[object, ...]] = []
    for study, prior in track(studies, "Reversing reports", len(studies)):
        entries = {one: verdicts[one] for one in changed[study]}
        try:
            if prior not in sentences:
                raise _Refused("prior_has_no_text")
            if study in copied:
                raise _Refused("same_report")
            text = assembler.reverse(sentences[study], sentences[prior], labels[study], labels[prior])
            rows.append((study, prior, text, True, None))
        except _Refused as refusal:
            rows.append((study, prior, None, False, refusal.reason))
            if entry := entries.get(refusal.sentence or ""):
                entries[entry.sentence] = entry._replace(reason=refusal.reason)
            else:
                audit.append((refusal.sentence, None, None, None, refusal.reason, study, prior))
        audit += [(*entry, study, prior) for entry in entries.values()]

    forward = Counter(change.direction for study, _ in studies for change in labels[study].changes)
    reasons = {sentence: verdict.reason for sentence, verdict in verdicts.items()}
    tables = _table(rows, _REVERSED_TYPES), _table(audit, _AUDIT_TYPES)
    return _Shard(*tables, reasons, forward, assembler.backward, assembler.repairs)


def _summarize(reports: pd.DataFrame, shards: Sequence[_Shard]) -> dict[str, object]:
    reasons = {sentence: reason for shard in shards for sentence, reason in shard.reasons.items()}
    rejected, failures = Counter(reports["reason"].dropna()), Counter(filter(None, reasons.values()))
    repairs = sum((shard.repairs for shard in shards), Counter[str]())
    return {
        "candidates": len(reports),
        "accepted": len(reports) - rejected.total(),
        "rejected": dict(sorted(rejected.items())),
        "repaired": dict(sorted(repairs.items())),
        "sentences": {
            "directional": len(reasons),
            "accepted": len(reasons) - failures.total(),
            "rejected": dict(sorted(failures.items())),
        },
        "balance": {
            "before": {way: sum(shard.forward[way] for shard in shards) for way in DIRECTIONS},
            "after": {way: sum(shard.forward[way] + shard.backward[way] for shard in shards) for way in DIRECTIONS},
        },
    }


class _Assembler:
    """Equation 19 for one pair at a time, with counts of the directions stated and of the reports repaired."""

    def __init__(self, verdicts: Mapping[str, Verdict], lexicon: Lexicon, labeler: RuleLabeler) -> None:
        self._verdicts, self._lexicon, self._labeler = verdicts, lexicon, labeler
        self._unchanged = cache(lambda sentence: unchanged_part(sentence, read(sentence, lexicon)))
        self._hides_a_change = cache(lambda sentence: may_hide_a_change(read(sentence, lexicon)))
        self.backward: Counter[str] = Counter()
        self.repairs: Counter[str] = Counter()

    def reverse(self, current: list[str], prior: list[str], forward: ReportLabels, due: ReportLabels) -> str:
        """`forward` and `due` are the labels of `current` and of `prior`."""
        repairs: set[str] = set()
        turned, known = self._dynamic(current, repairs), _claims(prior, self._lexicon)
        origins = {self._held_to(known, sentence, origin, repairs): origin for sentence, origin in turned}
        written = self._static(prior, list(origins), repairs) + list(origins)
        text = " ".join(written)
        backward = self._labeler.label(text)
        if fault := _first_fault(backward, due, forward):
            reason, finding = fault
            suspects = prior if reason == "finding_lost" else [origins.get(one, one) for one in reversed(written)]
            raise _Refused(reason, next((one for one in suspects if self._speaks_of(one, finding)), None))
        self.backward.update(change.direction for change in backward.changes)
        self.repairs.update(repairs)
        return text

    def _speaks_of(self, sentence: str, finding: str) -> bool:
        labels = self._labeler.label_sentences([sentence])
        if finding == NO_FINDING:  # Something outside the lexicon's findings makes one film abnormal.
            return NO_FINDING not in labels.findings
        return labels.findings.get(finding, NEGATIVE) != NEGATIVE or any(
            one.finding == finding for one in labels.changes
        )

    def _dynamic(self, current: list[str], repairs: set[str]) -> list[tuple[str, str]]:
        """The current report's changes, inverted, and what it calls stable, each with its sentence in that report."""
        dynamic = []
        for sentence in with_subjects(current, self._lexicon):
            kind = classify(sentence, self._lexicon).kind
            if kind is Kind.DIRECTIONAL:
                verdict = self._verdicts[sentence]
                if verdict.reason or not verdict.inversion:
                    raise _Refused(str(verdict.reason), sentence)
                dynamic += [(one, sentence) for one in _sentences(verdict.inversion)]
            elif kind is Kind.STABLE:
                if self._hides_a_change(sentence):
                    raise _Refused("unread_change", sentence)
                dynamic += [(one, sentence) for one in self._unchanged(sentence)]
                if self._unchanged(sentence) != [sentence]:
                    repairs.add("stable_sentence_cut")
        if not dynamic:
            raise _Refused("no_change_described")
        return dynamic

    def _held_to(self, known: set[Claim], sentence: str, origin: str, repairs: set[str]) -> str:
        """`sentence`, which must agree with the `known` findings of the prior film once a guessed cause is cut."""
        said = _claims([sentence], self._lexicon)
        if any(claim.status != NEGATIVE and not _is_stated(claim, known) for claim in said):
            shorter = without_explanation(sentence, read(sentence, self._lexicon))
            if shorter != sentence:
                repairs.add("explanation_cut")
                sentence, said = shorter, _claims([shorter], self._lexicon)
        if any(_contradicts(claim, known) for claim in said):
            raise _Refused("contradiction", origin)
        if any(claim.status != NEGATIVE and not _is_stated(claim, known) for claim in said):
            raise _Refused("finding_added", origin)
        return sentence

    def _static(self, prior: list[str], dynamic: list[str], repairs: set[str]) -> list[str]:
        """The prior report's sentences that hold without a still earlier study, and the findings of the others."""
        kept, follows_kept = set(), True
        for sentence in prior:
            kind, points_back, _ = classify(sentence, self._lexicon)
            if follows_kept := kind is Kind.STATIC and (follows_kept or not points_back):
                kept.add(sentence)
        static, said = [], _claims([*kept, *dynamic], self._lexicon)
        for sentence in prior:
            if sentence in kept:
                static.append(sentence)
            elif plain := _restated(sentence, said, self._lexicon):
                repairs.add("finding_restated")
                static += dict.fromkeys(plain)
                said |= _claims(plain, self._lexicon)
        return static


def _claims(sentences: Iterable[str], lexicon: Lexicon) -> set[Claim]:
    return {claim for sentence in sentences for claim in classify(sentence, lexicon).claims}


def _is_stated(claim: Claim, prior: set[Claim]) -> bool:
    return any(claim.is_of(other) and other.status != NEGATIVE for other in prior)


def _contradicts(claim: Claim, prior: set[Claim]) -> bool:
    """ "The effusion has decreased" contradicts "No effusion", and "has resolved" contradicts "Small effusion"."""
    if claim.finding == DEVICES:  # One tube can go while another stays.
        return False
    if claim.status == NEGATIVE:
        return _is_stated(claim, prior)
    stated_sizes = [other.grades for other in prior if claim.is_of(other) and other.status != NEGATIVE]
    if not stated_sizes:
        return any(map(claim.is_of, prior))
    # "Stable large effusion" contradicts "Small effusion".
    return bool(claim.grades) and any(stated_sizes) and not any(claim.grades & sizes for sizes in stated_sizes)


def _restated(sentence: str, said: set[Claim], lexicon: Lexicon) -> Sequence[str]:
    """A plain sentence for each finding of `sentence` that has not been `said`."""
    if not any(_is_missing(claim, said) for claim in classify(sentence, lexicon).claims):
        return []
    reading = read(sentence, lexicon)
    return [
        on_its_own_film(reading, phrase, mention, side, found[0].status == POSITIVE)
        for phrase, mention, side, found in stated(reading)
        if any(_is_missing(claim, said) for claim in found)
    ]


def _is_missing(claim: Claim, said: set[Claim]) -> bool:
    return claim.status != NEGATIVE and not any(
        other.finding == claim.finding and claim.side in (other.side, None) and other.status in (claim.status, POSITIVE)
        for other in said
    )


def _first_fault(backward: ReportLabels, prior: ReportLabels, forward: ReportLabels) -> tuple[str, str] | None:
    """A reason and its finding. The last word is the labeler's, since its labels are what the model learns from."""
    found, due = ({one for one in labels.findings.items() if one[1] != NEGATIVE} for labels in (backward, prior))
    if found != due:
        added, lost = ({finding for finding, _ in labels} for labels in (found - due, due - found))
        if added - {NO_FINDING} or NO_FINDING in lost:
            return "finding_added", min(added - {NO_FINDING}, default=NO_FINDING)
        return "finding_lost", min(lost, default=NO_FINDING)
    turned = {(change.finding, OPPOSITE[change.direction]) for change in forward.changes}
    kept = (one for one in backward.changes if one.direction != "stable" and (one.finding, one.direction) not in turned)
    return next((("direction_kept", one.finding) for one in kept), None)


def _sentences(text: str) -> list[str]:
    """Sentences that can stand anywhere in a report, each with its full stop."""
    # Interned, so that a corpus holds one copy of "No pneumothorax."
    return [
        intern(one if one[-1] in ".!?" else f"{one}.") for one in split_sentences(text) if any(map(str.isalpha, one))
    ]


def _table(rows: Sequence[tuple[object, ...]], types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)
