"""The deterministic check of an inversion, whoever wrote it. It reads both sentences and never rewrites either."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mrid.reversal.clauses import INTERPRETATION, SIZE, Clause, Kind
from mrid.reversal.cues import AIR, COMPARISON, NEGATION, STABLE, Cue, Scale, words
from mrid.reversal.decompose import temporal_clauses
from mrid.reversal.inversion import Inversion
from mrid.reversal.phrases import ABNORMALITY, DEVICE
from mrid.text.sentences import split_sentences

_SIDE = words("right|left|bilateral(?:ly)?|both|bibasilar|bibasal")
_ZONE = words(r"upper|middle|mid|lower|apical|apex|bas(?:e|es|al|ilar)|retrocardiac|perihilar|lingula\w*")
_ORGAN = words(r"heart|cardiac|mediastin\w+|hil(?:um|a|ar)|aeration|volumes?|pericardial")
_LUNG = words("lungs?|^the (?:right|left)")
_PARTLY = re.compile(
    r"\b(?:partial|near|almost|largely|mostly|substantial|marked|significant|some|slight|incomplete|further|continued)"
    r"[\w-]* (?:(?:complete|entire|total|interval)\w* )*$",
    re.IGNORECASE,
)
_OTHER_FILM = words(r"now|currently|measur\w+|after|following|status post|residual|persist\w+")
_SIZED = words(
    rf"(?:{SIZE})(?! (?:interval |overall |radiological )*(?:increas|decreas|improvement|worsening|\w+ion of|\w+ion in|\w+gression))"
)
# Words that an inversion may bring in, beside its cues.
_GRAMMAR = frozenset(
    "a an the there is are has have been of in on at to and but with while interval size since compared comparison prior"
    " previous previously study seen noted present appears appear slightly findings suggest less well".split()
)


class Verdict(NamedTuple):
    """A row of the audit table. An inversion is accepted when there is no `reason` against it."""

    sentence: str
    inversion: str | None
    llm_verdict: bool | None
    rules_verdict: bool | None
    reason: str | None


def judge(sentence: str, inversion: Inversion) -> Verdict:
    """Put the deterministic check beside the back end's own. A failure in either rejects."""
    if inversion.text is None:
        return Verdict(sentence, None, None, None, inversion.failure)
    failed = check(sentence, inversion.text)
    reason = f"check_{failed}" if failed else inversion.failure
    return Verdict(sentence, inversion.text, inversion.llm_verdict, failed is None, reason)


def check(sentence: str, inversion: str) -> str | None:
    """The name of the first check that `inversion` fails, or None if it says the opposite of `sentence`."""
    forward = _clauses([sentence])
    # A device that "has been removed" has gone, as a finding that "has resolved" has.
    gone = inversion.replace("been removed", "resolved") if DEVICE.search(inversion) else inversion
    backward = _clauses(split_sentences(gone), compared=COMPARISON.search(sentence) is not None)
    if any(NEGATION.search(STABLE.sub("", clause.text)) or clause.kind is Kind.ONE_WAY for clause in backward):
        return "negation"
    before, after = ([clause for clause in side if clause.kind is Kind.DIRECTIONAL] for side in (forward, backward))
    if not before or len(before) != len(after):
        return "direction"
    for original, inverted in zip(before, after, strict=True):
        if {(not worse, whole) for worse, whole in _changes(original)} != _changes(inverted):
            return "direction"
    for pattern, failure in (
        (_SIDE, "side"),
        (_ZONE, "side"),
        (ABNORMALITY, "finding"),
        (DEVICE, "finding"),
        (_ORGAN, "finding"),
    ):
        for original, inverted in zip(before, after, strict=True):
            named = _about(forward, original, pattern)
            if named != _about(backward, inverted, pattern):
                return failure
    if _OTHER_FILM.search(inversion) or any(_describes_other_film(clause) for clause in backward):
        return "other_film"
    if not _stable_subjects(backward) <= _stable_subjects(forward):
        return "direction"
    if not _vocabulary(backward) <= _stems(sentence) | _stems(" ".join(_GRAMMAR)):
        return "added_words"
    return None


def _clauses(sentences: Iterable[str], compared: bool = False) -> list[Clause]:
    suffix = " since the prior study" * compared
    return [clause for sentence in sentences for clause in temporal_clauses(sentence.rstrip(".") + suffix)[0]]


def _changes(clause: Clause) -> set[tuple[bool, bool]]:
    """For each cue: whether things got worse, and whether something came or went altogether."""
    cues = [cue for cue in clause.cues if cue.words != "progressive"] or clause.cues
    return {(_is_worse(clause, cue), _is_whole(clause, cue)) for cue in cues}


def _is_worse(clause: Clause, cue: Cue) -> bool:
    more_is_better = cue.scale is Scale.AMOUNT and AIR.search(clause.text) and "loss" not in clause.text
    return cue.rising != bool(more_is_better)


def _is_whole(clause: Clause, cue: Cue) -> bool:
    return cue.scale is Scale.PRESENCE and not _PARTLY.search(clause.text[: cue.start])


def _about(clauses: list[Clause], clause: Clause, pattern: re.Pattern[str]) -> set[str]:
    """The words of `pattern` in what the clause speaks of, which for "which is larger" lies in the clause before."""
    text = _without_cues(clause)
    if device := DEVICE.search(text):
        text = text[: device.end()]  # Where its tip lies is no part of its name.
    index = clauses.index(clause)
    if index and not any(subject.search(text) for subject in (ABNORMALITY, DEVICE, _ORGAN, _LUNG)):
        text = f"{_without_cues(clauses[index - 1])} {text}"
    return _stems(" ".join(pattern.findall(text)))


def _without_cues(clause: Clause) -> str:
    text = clause.text
    for cue in reversed(clause.cues):
        text = text[: cue.start] + text[cue.end :]
    return text


def _describes_other_film(clause: Clause) -> bool:
    """A plain statement of what is there, or the size of a thing that has two sizes."""
    if clause.kind is Kind.STATIC:
        return not re.search(INTERPRETATION, clause.joint, re.IGNORECASE)
    if clause.kind is not Kind.DIRECTIONAL or all(_is_whole(clause, cue) for cue in clause.cues):
        return False
    return bool(_SIZED.search(clause.text) or re.search(r"\d ?[cm]m\b", clause.text))


def _stable_subjects(clauses: list[Clause]) -> set[str]:
    return _stems(" ".join(word for c in clauses if c.kind is Kind.STABLE for word in ABNORMALITY.findall(c.text)))


def _vocabulary(clauses: list[Clause]) -> set[str]:
    return _stems(" ".join(clause.joint + _without_cues(clause) for clause in clauses))


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:7] for word in re.findall(r"\w+", text.lower())}
