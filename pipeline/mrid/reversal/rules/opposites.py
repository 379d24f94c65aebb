"""The word for the opposite of a change of degree, in the form that its sentence needs."""

import re

from mrid.reversal.changes import Change
from mrid.text.reading.direction import AIR_KINDS
from mrid.text.reading.terms import Token

# The opposite of each direction, as more or less of something, and as better or worse.
_AMOUNT = {
    "worsening": {"noun": "decrease", "ed": "decreased", "ing": "decreasing", "er": "smaller"},
    "improving": {"noun": "increase", "ed": "increased", "ing": "increasing", "er": "larger"},
}
_STATE = {
    "worsening": {"noun": "improvement", "ed": "improved", "ing": "improving", "er": "better"},
    "improving": {"noun": "worsening", "ed": "worsened", "ing": "worsening", "er": "worse"},
}
_GROWTH = re.compile(r"enlarg|grow|grew|shr[aiu]nk|widen|doubled")
_SIZES = ("larger", "bigger", "smaller", "greater", "wider", "narrower")


def form_of(word: Token) -> str:
    if word.term.kind == "comparative":
        return "er"
    return "ing" if word.words.endswith(("ing", "ive")) else "ed"


def opposite(word: Token, changes: list[Change], form: str) -> str:
    """The opposite of `word`, which is the change word of all of `changes`."""
    first, _, quality = word.words.partition(" ")
    if form == "er" and first in ("more", "less") and quality not in ("", "well"):
        return f"{'less' if first == 'more' else 'more'} {quality}"
    return (_AMOUNT if _is_amount(word, changes) else _STATE)[changes[0].direction][form]


def is_of_size(word: Token, changes: list[Change]) -> bool:
    """A heart, or a nodule that has grown, does not "decrease": it decreases in size."""
    is_organ = all(change.mention and change.mention.term.kind == "organ" for change in changes)
    return _is_amount(word, changes) and (is_organ or _GROWTH.search(word.words) is not None)


def _is_amount(word: Token, changes: list[Change]) -> bool:
    # More air is better and more of a finding is worse, so only "better" and "worse" suit a list of both.
    if any(change.mention and change.mention.term.kind in AIR_KINDS for change in changes):
        return False
    return word.term.kind in ("amount", "level") or word.words in _SIZES or _GROWTH.search(word.words) is not None
