"""Step 3 of section 5.3 without a language model: the check of an inversion, whoever wrote it.

It compares what the reader finds in the two sentences, so the wording is free.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from mrid.reversal.changes import (
    CAME,
    WENT,
    StatedChange,
    each_side,
    find_changes,
    is_aside,
    is_doubted,
    stem,
    subject_of,
)
from mrid.text.labels import OVERALL
from mrid.text.reading.measures import GRADES, spell_out_measures
from mrid.text.reading.phrases import CHANGE_KINDS, PRONOUN, Phrase
from mrid.text.reading.statements import APPEARANCES, Reading, read
from mrid.text.reading.terms import UNKNOWN, Lexicon, packaged_lexicon
from mrid.text.sentences import split_sentences
from mrid.text.vocabulary import OPPOSITE

MAX_NEW_WORDS = 2  # that the lexicon does not know. More are a preamble or an invention.
_ZONES = {
    "upper": re.compile(r"\b(?:upper|(?:bi)?apical|apex|apices|[lr]ul)\b"),
    "middle": re.compile(r"\b(?:mid(?:dle|lung|zone)?|lingular?|rml|perihilar)\b"),
    "lower": re.compile(
        r"\b(?:(?<!are )(?<!ly )lower(?! lung volumes)|(?:bi)?bas(?:al|ilar|es?)|[lr]ll|retrocardiac)\b"
    ),
}
_SYMBOL = re.compile(r"[^\w\s,.;()/'\u2019-]")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Inversion:
    """What a back end makes of one sentence."""

    text: str | None
    """None when the back end gave no sentence."""
    llm_verdict: bool | None = None
    """The LLM's own check; None when it gave none."""
    failure: str | None = None
    """Why there is no sentence or no approval. A fixed name, never report text."""


class Verdict(NamedTuple):
    """A row of the audit table. An inversion is accepted when there is no `reason` against it."""

    sentence: str
    inversion: str | None
    llm_verdict: bool | None
    rules_verdict: bool | None
    reason: str | None


class _Fact(NamedTuple):
    subject: str
    side: str | None
    direction: str
    is_whole: bool
    """Whether the subject came or went altogether."""


class _Detail(NamedTuple):
    zones: frozenset[str]
    is_doubted: bool
    is_optional: bool


def judge(sentence: str, inversion: Inversion, lexicon: Lexicon | None = None) -> Verdict:
    """Put the deterministic check beside the back end's own. A failure in either rejects."""
    if inversion.text is None:
        return Verdict(sentence, None, None, None, inversion.failure)
    failed = check(sentence, inversion.text, lexicon)
    reason = f"check_{failed}" if failed else inversion.failure
    return Verdict(sentence, inversion.text, inversion.llm_verdict, failed is None, reason)


def check(sentence: str, inversion: str, lexicon: Lexicon | None = None) -> str | None:
    """The name of the first check that `inversion` fails, or None if it says the opposite of `sentence`."""
    lexicon = lexicon or packaged_lexicon()
    forward, backward = read(sentence, lexicon), [read(one, lexicon) for one in split_sentences(inversion)]
    if _denies_change(backward) and not _denies_change([forward]):
        return "negation"
    if failure := _compare_mentions(forward, backward) or _compare_changes(forward, backward):
        return failure
    if not _zones(inversion) <= _zones(sentence):
        return "side"
    if any(map(_gives_present_size, backward)) and spell_out_measures(inversion) == inversion:
        return "other_film"
    return "added_words" if _adds_words(forward, backward) else None


def _denies_change(readings: list[Reading]) -> bool:
    """As "has not increased" does, which the reader folds into one term."""
    return any(
        term.kind == "change" and term.value in ("none", "unimproved") and term != reading.tokens[position].term
        for reading in readings
        for phrase in reading.phrases
        for term, position in zip(phrase.terms, phrase.positions, strict=True)
    )


def _compare_mentions(forward: Reading, backward: list[Reading]) -> str | None:
    """An inversion may leave out what has not changed, but not bring in a finding, or deny what was there."""
    said = {(subject_of(forward, *one), one[1].denied and not one[1].cues) for one in forward.mentions()}
    for reading in backward:
        for phrase, mention in reading.mentions():
            subject = subject_of(reading, phrase, mention)
            if mention.term == PRONOUN and (reading is backward[0] or mention.cues):
                return "finding"
            if mention.term in (PRONOUN, APPEARANCES) or (subject, mention.denied and not mention.cues) in said:
                continue
            return "negation" if subject in dict(said) else "finding"
    return None


def _compare_changes(forward: Reading, backward: list[Reading]) -> str | None:
    due = {fact._replace(direction=OPPOSITE[fact.direction]): detail for fact, detail in _facts(forward).items()}
    given = {fact: detail for reading in backward for fact, detail in _facts(reading).items()}
    changed = {fact for fact in due if fact.direction != "stable"}
    needed = {fact for fact in changed if not due[fact].is_optional} or changed
    if not needed or not needed <= given.keys() <= due.keys():
        if not {fact.subject for fact in given} <= {fact.subject for fact in due}:
            return "finding"
        sideless = [{fact._replace(side=None) for fact in facts} for facts in (needed, given, due)]
        return "side" if needed and sideless[0] <= sideless[1] <= sideless[2] else "direction"
    for fact, detail in given.items():
        if detail.zones and due[fact].zones and not detail.zones & due[fact].zones:
            return "side"
        if fact in needed and due[fact].is_doubted and not detail.is_doubted:
            return "doubt"
    return None


def _facts(reading: Reading) -> dict[_Fact, _Detail]:
    facts: dict[_Fact, _Detail] = {}
    for change in find_changes(reading):
        if change.cue.rank <= 0 and change.direction == "stable":
            continue  # "Persistent" says only that the finding is on both films.
        zones = _zones(" ".join(reading.tokens[position].words for position in change.phrase.positions))
        for side in each_side(change.side):
            fact = _Fact(_subject(reading, change), side, change.direction, change.cue.value in CAME + WENT)
            others = facts[fact].zones if fact in facts else frozenset()
            facts[fact] = _Detail(zones | others, change.is_guess or is_doubted(reading, change), is_aside(change))
    return facts


def _subject(reading: Reading, change: StatedChange) -> str:
    if change.mention is None:
        return " ".join(sorted(_unknown_words(reading, change.phrase))) or OVERALL
    return subject_of(reading, change.phrase, change.mention)


def _unknown_words(reading: Reading, phrase: Phrase) -> set[str]:
    return {stem(reading.tokens[at].words) for at in phrase.positions if reading.tokens[at].term == UNKNOWN}


def _zones(text: str) -> frozenset[str]:
    return frozenset(zone for zone, words in _ZONES.items() if words.search(text.lower()))


def _gives_present_size(reading: Reading) -> bool:
    """As in "has decreased and is now large". Unless it is one of a pair, that size is the other film's."""
    for phrase in reading.phrases:
        words = [reading.tokens[position].words for position in phrase.positions]
        sizes = [at for at, word in enumerate(words) if word.removesuffix("ly") in GRADES or word in ("cm", "mm")]
        is_remark = not phrase.mentions and not phrase.has(*CHANGE_KINDS) and UNKNOWN not in phrase.terms
        if sizes and (is_remark or "now" in words[: sizes[-1]]):
            return True
    return False


def _adds_words(forward: Reading, backward: list[Reading]) -> bool:
    """Whether there is a size, a number or a symbol that the sentence lacks, or too many unknown words."""
    text = " ".join(reading.text for reading in backward)
    if any(not set(pattern.findall(text)) <= set(pattern.findall(forward.text)) for pattern in (_SYMBOL, _NUMBER)):
        return True
    said = {stem(word) for token in forward.tokens for word in token.words.split()}
    new = [token for reading in backward for token in reading.tokens if stem(token.words) not in said]
    grades = {GRADES[token.words] for token in forward.tokens if token.words in GRADES}
    return any(token.words in GRADES and GRADES[token.words] not in grades for token in new) or (
        sum(token.term == UNKNOWN for token in new) > MAX_NEW_WORDS
    )
