"""The part that each word plays in a finding's name, and patterns that are written in those parts.

The words of a name are too many to list, but their order is regular. "A small left effusion in the base" is
`article size side thing in article place`, and the rules match that.
"""

import re
from enum import StrEnum
from functools import cache, lru_cache

from mrid.text.reading.measures import GRADES
from mrid.text.reading.phrases import CHANGE_KINDS, LIST_LINKS
from mrid.text.reading.statements import Reading
from mrid.text.reading.terms import THING_KINDS, UNKNOWN, Term


class Role(StrEnum):
    """Each value is one character, so that a match's positions are those of its tokens. No pattern spells them."""

    THING = "A"  # anything that the lexicon names: "effusion", "aorta"
    SIDE = "B"
    PLACE = "C"  # "lower", "lobe"
    SIZE = "D"  # "small", "3 cm"
    MODIFIER = "E"  # "patchy", "acute"
    UNLISTED = "F"
    PARTICIPLE = "G"  # an unlisted word in -ed or -ing, which may be a verb
    HIDDEN = "H"  # taken out for privacy
    ARTICLE = "I"
    IN = "J"  # "in", "near", "throughout"
    OF = "K"
    AND = "L"  # any link of a list
    TO = "M"
    CHANGE = "N"
    TIME = "O"
    VERB = "P"
    HEDGE = "Q"
    FILLER = "R"  # "known", "also"
    OTHER = "S"  # No name runs across it.


_WORDS = {
    Role.SIZE: [*GRADES, "marked", "extensive", "slight", "significant", "#", "x", "cm", "mm", "sized"],
    Role.PLACE: ["lungs", "chest", "thorax", "aspect"],
    Role.IN: ["throughout", "involving", "under", "across", "between"],
    Role.FILLER: ["known", "established", "residual", "remaining", "diameter", "patient", "'s"],
    Role.OTHER: [
        *("after", "following", "status post", "obscuring", "obscures", "obscured by", "overlies"),
        *("either", "for", "by", "into", "shown", "its", "their", "than", "day", "days", "view", "projection"),
    ],
    Role.UNLISTED: ["widening", "enlargement", "prominence"],
    Role.TO: ["to"],
    Role.HIDDEN: ["xxxx"],
}
_BY_WORDS = {words: role for role, listed in _WORDS.items() for words in listed}
# By a key of [word] in cues.toml, and by its other sections.
_BY_KEY = {
    "place": Role.PLACE,
    "degree": Role.MODIFIER,
    "quality": Role.MODIFIER,
    "article": Role.ARTICLE,
    "at": Role.IN,
    "beside": Role.IN,
    "of": Role.OF,
    "plain": Role.FILLER,
}
_BY_SECTION = {
    "side": Role.SIDE,
    "size": Role.MODIFIER,
    "time": Role.TIME,
    "noun": Role.TIME,
    "verb": Role.VERB,
    "hedge": Role.HEDGE,
} | dict.fromkeys(CHANGE_KINDS, Role.CHANGE)
_PARTICIPLE = re.compile(r"..(?:ed|ing)$")


@cache
def shape(pattern: str) -> re.Pattern[str]:
    """A regular expression for `roles_of`, in which a role's name stands for one token. Spaces are ignored."""
    return re.compile("".join(re.sub("[a-z]+", lambda name: Role[name[0].upper()], pattern).split()))


@lru_cache(1)
def roles_of(reading: Reading) -> str:
    """The role of each token. "Enlarged" and "not seen" are change words only where the reader took them so."""
    cues = {cue.position for _, mention in reading.mentions() for cue in mention.cues}
    return "".join(
        Role.CHANGE if at in cues and token.term.kind != "verb" else _role(token.term, token.words)
        for at, token in enumerate(reading.tokens)
    )


@lru_cache(1 << 14)
def _role(term: Term, words: str) -> Role:
    kind, value = term
    if kind in THING_KINDS:
        return Role.THING
    if kind == "link":
        return Role.AND if value in LIST_LINKS else Role.OTHER
    if words in _BY_WORDS:
        return _BY_WORDS[words]
    if term == UNKNOWN:
        return Role.PARTICIPLE if _PARTICIPLE.search(words) else Role.UNLISTED
    if kind == "side" and {"left", "right"} <= set(words.split()):  # "Left greater than right" is of one film.
        return Role.OTHER
    return _BY_KEY.get(value, Role.OTHER) if kind == "word" else _BY_SECTION.get(kind, Role.OTHER)
