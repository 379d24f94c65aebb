"""The changes that the reader found in a sentence, each with its change word and the thing that it is about."""

import re
from itertools import pairwise
from typing import NamedTuple

from mrid.text.labels import BILATERAL, LEFT, OVERALL, RIGHT
from mrid.text.reading.direction import AIR_KINDS, DIRECTION
from mrid.text.reading.phrases import Cue, Mention, Phrase
from mrid.text.reading.statements import APPEARANCES, Reading
from mrid.text.reading.terms import OTHER, UNKNOWN

DEVICES = "support_devices"
# The cues of a finding that is on one film and not on the other.
CAME, WENT = ("new", "arriving"), ("gone", "removed")
# Findings whose words are not synonyms of each other.
_BROAD = (OTHER, DEVICES, "lung_lesion", "pleural_other")
_ENDING = re.compile(r"(?:ies|y|ring|ion|ed|es|e|(?<!s)s)$")


class StatedChange(NamedTuple):
    """A change word and one thing that it is about. `mention` is None if the lexicon has no word for that thing."""

    phrase: Phrase
    mention: Mention | None
    cue: Cue
    is_guess: bool
    """Whether the thing is only offered as a cause: "opacity, likely from worsening edema"."""

    @property
    def direction(self) -> str:
        return DIRECTION[self.cue.value]

    @property
    def is_removal(self) -> bool:
        """Whether something was taken out between the films, which is an act and no change of a finding."""
        return self.cue.value == "removed"

    @property
    def side(self) -> str | None:
        return self.cue.side or (self.mention.side if self.mention else None)


def find_changes(reading: Reading) -> list[StatedChange]:
    """Every change, stable ones included, that the sentence asserts of something on the film."""
    changes = []
    for phrase, is_guess in zip(reading.phrases, guesses(reading), strict=True):
        for mention in (one for one in phrase.mentions if one.cues):
            # A change word of its own outranks one that it shares with a neighbour, and both outrank "persistent".
            top = min(max(cue.rank for cue in mention.cues), 2)
            cues = [cue for cue in mention.cues if cue.rank >= top and _can_change(mention, cue)]
            changes += [StatedChange(phrase, mention, cue, is_guess) for cue in cues]
        if phrase.loose_cues and not phrase.has("negation") and phrase.link != "or":
            changes += [StatedChange(phrase, None, cue, is_guess) for cue in phrase.loose_cues]
    return changes


def guesses(reading: Reading) -> list[bool]:
    """Whether each phrase offers a cause for what went before."""
    found = [False] * bool(reading.phrases)
    for last, phrase in pairwise(reading.phrases):
        hedges = (
            phrase.link in ("comma", "with", "which") and phrase.terms[0].kind == "hedge" and not phrase.is_clause()
        )
        is_doubted = any(mention.hedged for mention in phrase.mentions) or not last.mentions
        goes_on = phrase.link in ("or", "slash") or (phrase.link in ("comma", "and") and is_doubted)
        found.append(phrase.link == "meaning" or hedges or (found[-1] and goes_on))
    return found


def is_doubted(reading: Reading, change: StatedChange) -> bool:
    """Whether a hedge leads up to the change or to its finding, as it does not in "new opacity may be pneumonia"."""
    ends = [change.cue.position, *([change.phrase.positions[change.mention.at]] if change.mention else [])]
    return any(
        term.kind == "hedge" and position < end
        for phrase in reading.phrases
        for end in ends
        if end in phrase.positions and (phrase is change.phrase or not phrase.mentions)
        for term, position in zip(phrase.terms, phrase.positions, strict=True)
    )


def is_aside(change: StatedChange) -> bool:
    """Whether an inversion may leave it out: a guess, a removal, or the summary in "improved, with less edema"."""
    names_nothing = change.mention is None and not change.side and UNKNOWN not in change.phrase.terms
    return change.is_guess or change.is_removal or names_nothing


def subject_of(reading: Reading, phrase: Phrase, mention: Mention) -> str:
    """A name that is the same for every way of writing one thing."""
    kind, finding = mention.term
    if kind in AIR_KINDS:
        return kind
    if finding in _BROAD or kind == "sign":
        return stem(reading.words_of(phrase, mention).split()[-1])
    return OVERALL if mention.term == APPEARANCES else finding


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def each_side(side: str | None) -> tuple[str | None, ...]:
    return (LEFT, RIGHT) if side == BILATERAL else (side,)


def _can_change(mention: Mention, cue: Cue) -> bool:
    if mention.term.kind == "clinical":
        return False
    if mention.denied:  # "No new effusion" is no change, and "the effusion is not seen today" is.
        return (cue.value, cue.rank) == ("gone", 1)
    return mention.term.value != DEVICES or cue.value in ("new", "stable", *WENT)  # A tube does not get worse.
