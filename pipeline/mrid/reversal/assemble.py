"""Step 4 of section 5.3: build whole reversed reports, or none."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from sys import intern

import pandas as pd

from mrid.console import track
from mrid.reversal.decompose import Claim, Kind, classify, with_subjects
from mrid.reversal.findings import claims, contradicts, is_stated, restated
from mrid.reversal.rules.restate import may_hide_a_change, unchanged_part, without_explanation
from mrid.reversal.verify import Inversion, Verdict, judge
from mrid.text.labeler import RuleLabeler
from mrid.text.labels import NEGATIVE, ReportLabels
from mrid.text.reading.sentence import read
from mrid.text.reading.terms import Lexicon, packaged_lexicon
from mrid.text.sentences import split_sentences
from mrid.text.vocabulary import DIRECTIONS, NO_FINDING, OPPOSITE

Inverter = Callable[[Sequence[str]], Mapping[str, Inversion]]

_LIST_MARK = re.compile(r"^(?:\d{1,2}[.)]|[-*•])\s+")
_REVERSED_TYPES = {"study_id": "str", "prior_study_id": "str", "text": "str", "accepted": "bool", "reason": "str"}
_AUDIT_TYPES = {
    "sentence": "str",
    "inversion": "str",
    "llm_verdict": "boolean",
    "rules_verdict": "boolean",
    "reason": "str",
}


class _Refused(Exception):
    """A pair has no reversed report. The argument is the `reason`."""


@dataclass(frozen=True)
class Reversal:
    reports: pd.DataFrame
    """One row per candidate pair. `text` is null unless it is accepted, and `reason` is null if it is."""
    audit: pd.DataFrame
    """One row per distinct directional sentence."""
    summary: dict[str, object]
    """Counts only."""


def reverse_training_pairs(
    pairs: pd.DataFrame, reports: pd.DataFrame, invert: Inverter, lexicon: Lexicon | None = None
) -> Reversal:
    """Reverse each training pair. `invert` is called once, with the distinct directional sentences."""
    lexicon = lexicon or packaged_lexicon()
    candidates = pairs[(pairs["split"] == "train") & pairs["prior_study_id"].notna()]
    studies = list(zip(candidates["study_id"], candidates["prior_study_id"], strict=True))
    used = reports[reports["study_id"].isin({study for pair in studies for study in pair}) & reports["text"].notna()]
    sentences = {study: _sentences(text) for study, text in zip(used["study_id"], used["text"], strict=True)}

    labeler, labels, directional = RuleLabeler(lexicon), {}, set[str]()
    reversible = {study for study, prior in studies if prior in sentences}
    for study, report in track(sentences.items(), "Finding changes", len(sentences)):
        labels[study] = labeler.label_sentences(report)
        changed = [one for one in with_subjects(report, lexicon) if classify(one, lexicon).kind is Kind.DIRECTIONAL]
        directional.update(changed if study in reversible else ())
    inversions = invert(sorted(directional))
    checking = track(sorted(directional), "Checking inversions", len(directional))
    audit = {one: judge(one, inversions[one], lexicon) for one in checking}

    assembler = _Assembler(audit, lexicon, labeler)
    rows: list[tuple[str, str, str | None, bool, str | None]] = []
    for study, prior in track(studies, "Reversing reports", len(studies)):
        try:
            if prior not in sentences:
                raise _Refused("prior_has_no_text")
            text = assembler.reverse(sentences[study], sentences[prior], labels[study], labels[prior])
            rows.append((study, prior, text, True, None))
        except _Refused as refusal:
            rows.append((study, prior, None, False, str(refusal)))

    forward = Counter(change.direction for study, _ in studies for change in labels[study].changes)
    rejected = Counter(reason for *_, reason in rows if reason)
    failures = Counter(entry.reason for entry in audit.values() if entry.reason)
    summary: dict[str, object] = {
        "candidates": len(rows),
        "accepted": len(rows) - rejected.total(),
        "rejected": dict(sorted(rejected.items())),
        "repaired": dict(sorted(assembler.repairs.items())),
        "sentences": {
            "directional": len(audit),
            "accepted": len(audit) - failures.total(),
            "rejected": dict(sorted(failures.items())),
        },
        "balance": {
            "before": {way: forward[way] for way in DIRECTIONS},
            "after": {way: forward[way] + assembler.backward[way] for way in DIRECTIONS},
        },
    }
    return Reversal(_table(rows, _REVERSED_TYPES), _table(list(audit.values()), _AUDIT_TYPES), summary)


class _Assembler:
    """Equation 19 for one pair at a time, with counts of the directions stated and of the reports repaired."""

    def __init__(self, audit: Mapping[str, Verdict], lexicon: Lexicon, labeler: RuleLabeler) -> None:
        self._audit, self._lexicon, self._labeler = audit, lexicon, labeler
        self._unchanged = cache(lambda sentence: unchanged_part(sentence, read(sentence, lexicon)))
        self._hides_a_change = cache(lambda sentence: may_hide_a_change(read(sentence, lexicon)))
        self.backward: Counter[str] = Counter()
        self.repairs: Counter[str] = Counter()

    def reverse(self, current: list[str], prior: list[str], forward: ReportLabels, due: ReportLabels) -> str:
        """`forward` and `due` are the labels of `current` and of `prior`."""
        repairs: set[str] = set()
        dynamic = self._dynamic(current, repairs)
        known = claims(prior, self._lexicon)
        dynamic = [self._held_to(known, sentence, repairs) for sentence in dynamic]
        text = " ".join(self._static(prior, dynamic, repairs) + list(dict.fromkeys(dynamic)))
        backward = self._labeler.label(text)
        _require_true(backward, due, forward)
        self.backward.update(change.direction for change in backward.changes)
        self.repairs.update(repairs)
        return text

    def _dynamic(self, current: list[str], repairs: set[str]) -> list[str]:
        """The current report's changes, inverted, and what it calls stable."""
        dynamic = []
        for sentence in with_subjects(current, self._lexicon):
            kind = classify(sentence, self._lexicon).kind
            if kind is Kind.DIRECTIONAL:
                verdict = self._audit[sentence]
                if verdict.reason or not verdict.inversion:
                    raise _Refused(verdict.reason)
                dynamic += _sentences(verdict.inversion)
            elif kind is Kind.STABLE:
                if self._hides_a_change(sentence):
                    raise _Refused("unread_change")
                dynamic += self._unchanged(sentence)
                if self._unchanged(sentence) != [sentence]:
                    repairs.add("stable_sentence_cut")
        if not dynamic:
            raise _Refused("no_change_described")
        return dynamic

    def _held_to(self, known: set[Claim], sentence: str, repairs: set[str]) -> str:
        """`sentence`, which must agree with the `known` findings of the prior film once a guessed cause is cut."""
        said = claims([sentence], self._lexicon)
        if any(claim.status != NEGATIVE and not is_stated(claim, known) for claim in said):
            shorter = without_explanation(sentence, read(sentence, self._lexicon))
            if shorter != sentence:
                repairs.add("explanation_cut")
                sentence, said = shorter, claims([shorter], self._lexicon)
        if any(contradicts(claim, known) for claim in said):
            raise _Refused("contradiction")
        if any(claim.status != NEGATIVE and not is_stated(claim, known) for claim in said):
            raise _Refused("finding_added")
        return sentence

    def _static(self, prior: list[str], dynamic: list[str], repairs: set[str]) -> list[str]:
        """The prior report's sentences that hold without a still earlier study, and the findings of the others."""
        kept, follows_kept = set(), True
        for sentence in prior:
            kind, points_back, _ = classify(sentence, self._lexicon)
            if follows_kept := kind is Kind.STATIC and (follows_kept or not points_back):
                kept.add(sentence)
        static, said = [], claims([*kept, *dynamic], self._lexicon)
        for sentence in prior:
            if sentence in kept:
                static.append(sentence)
            elif plain := restated(sentence, said, self._lexicon):
                repairs.add("finding_restated")
                static += dict.fromkeys(plain)
                said |= claims(plain, self._lexicon)
        return static


def _require_true(backward: ReportLabels, prior: ReportLabels, forward: ReportLabels) -> None:
    """The last word is the labeler's, on the whole report, since its labels are what the model learns from."""
    found, due = ({one for one in labels.findings.items() if one[1] != NEGATIVE} for labels in (backward, prior))
    if found != due:
        is_added = any(finding != NO_FINDING for finding, _ in found - due) or NO_FINDING in dict(due - found)
        raise _Refused("finding_added" if is_added else "finding_lost")
    turned = {(change.finding, OPPOSITE[change.direction]) for change in forward.changes}
    if any(one.direction != "stable" and (one.finding, one.direction) not in turned for one in backward.changes):
        raise _Refused("direction_kept")


def _sentences(text: str) -> list[str]:
    """Sentences that can stand anywhere in a report: no list marks, and each with its full stop."""
    bare = (_LIST_MARK.sub("", sentence) for sentence in split_sentences(text))
    # Interned, so that a corpus holds one copy of "No pneumothorax."
    return [intern(one if one[-1] in ".!?" else f"{one}.") for one in bare if any(map(str.isalpha, one))]


def _table(rows: Sequence[tuple[object, ...]], types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)
