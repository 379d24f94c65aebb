"""Step 1 of section 5.3: which sentences describe a change, and which describe one film.

The reading is the labeler's. This module only sorts what the reader found.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import lru_cache
from itertools import starmap, zip_longest
from typing import NamedTuple

from mrid.reversal.changes import StatedChange, each_side, find_changes, is_doubted, subject_of
from mrid.text.labeler import CACHED_SENTENCES
from mrid.text.reading.measures import GRADES
from mrid.text.reading.phrases import CHANGE_KINDS, PRONOUN, Mention, Phrase
from mrid.text.reading.statements import APPEARANCES, MAX_TERMS, POINTERS, Reading, read, statements_of
from mrid.text.reading.terms import OTHER, THING_KINDS, UNKNOWN, Lexicon, Term, Token

_PRIOR = Term("time", "prior")
_OTHER_STUDIES = ("ct", "cta", "mri", "pet", "scan", "scans", "ultrasound", "day")
# These describe a disease's stage when they are guessed: "may represent developing pneumonia".
_STAGES = ("developing", "resolving")


class Kind(Enum):
    DIRECTIONAL = "directional"
    """Something got better or worse, so the sentence is inverted."""
    STABLE = "stable"
    """Something is unchanged, which holds with the films in either order."""
    ONE_WAY = "one way"
    """It looks back in a way that need not hold in the other order: "no new effusion", "again seen"."""
    STATIC = "static"


class Claim(NamedTuple):
    """That a finding is on the film, may be, or is not."""

    finding: str
    side: str | None
    status: str
    grades: frozenset[int] = frozenset()
    """Its size on the reader's scale, if the sentence gives one: two for "small to moderate"."""

    def is_of(self, other: "Claim") -> bool:
        """Whether the two may be of one and the same finding."""
        return self.finding == other.finding and (self.side == other.side or None in (self.side, other.side))


class Sentence(NamedTuple):
    kind: Kind
    points_back: bool
    """Whether its subject is a pronoun, which stands for something in the sentence before."""
    claims: tuple[Claim, ...]


@lru_cache(CACHED_SENTENCES)
def classify(sentence: str, lexicon: Lexicon) -> Sentence:
    reading = read(sentence, lexicon)
    first = next(filter(_is_subject, reading.tokens), None)
    claims = tuple([claim for *_, found in stated(reading) for claim in found])
    return Sentence(_kind(reading), first is not None and first.term.kind not in THING_KINDS, claims)


def with_subjects(sentences: Sequence[str], lexicon: Lexicon) -> Iterator[str]:
    """Each sentence, with "A left effusion. This is larger." as "A left effusion, which is larger." in second place."""
    for index, sentence in enumerate(sentences):
        kind, points_back, _ = classify(sentence, lexicon)
        if index and points_back and kind in (Kind.DIRECTIONAL, Kind.STABLE):
            yield _joined(sentences[index - 1], sentence, lexicon) or sentence
        else:
            yield sentence


def stated(reading: Reading) -> Iterator[tuple[Phrase, Mention, str | None, list[Claim]]]:
    """Each mention that asserts or denies a finding, with its side and its claims."""
    for phrase, mention in reading.mentions():
        for statement in statements_of(phrase, mention):
            if statement.status and statement.finding not in POINTERS:
                finding = subject_of(reading, phrase, mention) if statement.finding == OTHER else statement.finding
                side = statement.found_on or statement.side
                words = (reading.tokens[position].words for position in phrase.positions if len(phrase.mentions) == 1)
                grades = frozenset(GRADES[word] for word in words if word in GRADES)
                yield phrase, mention, side, [Claim(finding, one, statement.status, grades) for one in each_side(side)]


def _kind(reading: Reading) -> Kind:
    if len(reading.tokens) > MAX_TERMS and any(token.term.kind in CHANGE_KINDS for token in reading.tokens):
        return Kind.DIRECTIONAL  # Too long to read, so no inversion of it passes the check.
    changes = find_changes(reading)
    if any(
        change.direction != "stable" and not (change.is_removal or _is_stage(reading, change)) for change in changes
    ):
        return Kind.DIRECTIONAL
    if any(change.cue.value == "stable" for change in changes):
        return Kind.STABLE
    looks_back = any(starmap(_looks_back, zip_longest(reading.tokens, reading.tokens[1:])))
    denies_change = any(phrase.has("change") for phrase in reading.phrases)  # "has not increased"
    return Kind.ONE_WAY if changes or looks_back or denies_change else Kind.STATIC


def _is_stage(reading: Reading, change: StatedChange) -> bool:
    is_guess = change.is_guess or is_doubted(reading, change)
    return is_guess and reading.tokens[change.cue.position].words in _STAGES


def _looks_back(token: Token, following: Token | None) -> bool:
    if token.term == _PRIOR and token.words in ("prior", "previous") and following:
        # A "prior sternotomy" is no earlier study.
        is_history = following.term == UNKNOWN or following.term.kind in THING_KINDS
        return not is_history or following.words in _OTHER_STUDIES
    if token.term.kind == "verb":  # "The tube has been advanced", "its tip is lower"
        return following is not None and following.words in ("been", "lower", "higher")
    return token.term.kind in ("change", "amount", "time")


def _is_subject(token: Token) -> bool:
    return token.term in (PRONOUN, APPEARANCES) or token.term.kind in THING_KINDS or token.words in ("its", "their")


def _joined(previous: str, sentence: str, lexicon: Lexicon) -> str | None:
    """The two as one sentence, if the pronoun can only stand for the one finding that `previous` states."""
    before, reading = read(previous, lexicon), read(sentence, lexicon)
    pronouns = [phrase.positions[one.at] for phrase, one in reading.mentions() if one.term == PRONOUN]
    if not pronouns or classify(previous, lexicon)[:2] != (Kind.STATIC, False):
        return None
    named = [(phrase, mention) for phrase, mention in before.mentions() if not mention.hedged]
    if len(named) != 1 or named[0][1].denied:
        return None
    pronoun = reading.tokens[pronouns[0]]
    if pronoun.words.startswith(("these", "they")) != is_plural(before.words_of(*named[0])):
        return None
    return f"{previous.rstrip('.')}, which{reading.text[pronoun.end :]}"


def is_plural(noun: str) -> bool:
    return re.search(r"(?:[^isu](?<!ga)s|hila|ae|ata|foci)$", noun) is not None
