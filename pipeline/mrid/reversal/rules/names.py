"""Quoting a finding's name from its sentence: "the small left apical pneumothorax", with nothing that is of one date.

Each token becomes a letter, so that the shape of a name is a short pattern:

    n  a thing of the lexicon     s  a side         p  a place         g  a size or a length    m  another modifier
    u  an unlisted word           w  one in -ed or -ing, which may be a verb                    x  a hidden word
    a  an article                 i  "in", "near"   o  "of"            &  a list's link         -  "to"
    c  a change word              t  a time         v  a verb          h  a hedge               y  a filler
    |  anything else
"""

import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from mrid.reversal.changes import DEVICES
from mrid.reversal.decompose import is_plural
from mrid.text.labels import BILATERAL
from mrid.text.reading.measures import GRADES
from mrid.text.reading.phrases import CHANGE_KINDS, LIST_LINKS, Mention, Phrase
from mrid.text.reading.statements import Reading
from mrid.text.reading.terms import THING_KINDS, UNKNOWN, Term, Token

_BY_WORDS = (
    dict.fromkeys([*GRADES, "marked", "extensive", "slight", "significant", "#", "x", "cm", "mm", "sized"], "g")
    | dict.fromkeys(["lungs", "chest", "thorax", "aspect"], "p")
    | dict.fromkeys(["throughout", "involving", "under", "across", "between"], "i")
    | dict.fromkeys(["known", "established", "residual", "remaining", "diameter", "patient", "'s"], "y")
    | dict.fromkeys(["after", "following", "status post", "obscuring", "obscures", "obscured by", "overlies"], "|")
    | dict.fromkeys(
        ["either", "for", "by", "into", "shown", "its", "their", "than", "day", "days", "view", "projection"], "|"
    )
    | dict.fromkeys(["widening", "enlargement", "prominence"], "u")
    | {"to": "-", "xxxx": "x"}
)
_BY_VALUE = {"place": "p", "degree": "m", "quality": "m", "article": "a", "at": "i", "beside": "i", "of": "o"}
_BY_KIND = {"side": "s", "size": "m", "time": "t", "noun": "t", "verb": "v", "hedge": "h"}
# The lexicon has a few phrases that are a change word and a thing at once: "increased opacity".
CUE_IN_A_NOUN = re.compile(r"^(?:increased|lower|higher) | (?:are|appear) .*", re.IGNORECASE)
NAMES_A_SIDE = re.compile(
    r"\b(?:left|right|bi(?:lateral|bas|apical)|both|bases|apices|lingul|retrocardiac|middle lobe|[LR][UML]L)"
)
_ADJECTIVE = re.compile(r"(?:mediastinal|cardiac|ic|ed)$")
_PARTICIPLE = re.compile(r"..(?:ed|ing)$")

_MODIFIERS = r"(?:[spgmuxcyn]|(?<![tx])w|(?<=[spgmuc])&+(?=y?[spgmuc])|(?<=[spgmu])-(?=[spgmu])|(?<=c)-(?=y?c))*"
_BEFORE_HEAD = re.compile(rf"(?:{_MODIFIERS}[numw]oa?)?{_MODIFIERS}$")
_SITE = r"a?(?:[spmuxng]|w(?=[spmun])|(?<=[spu])[&-]i?a?(?=[sp])|(?<=[spu])oa?(?=[sp]))*(?:ug|[spunx])"
_AFTER_HEAD = re.compile(rf"(?:[spm]*n)*(?:u(?![aiuo]))?(?:o{_SITE})?")
_RUNS_ON = re.compile("[uspmg]*n")
_BREAK = re.compile(r":|\s-|--|[\u2013\u2014]\s")
_PLACE = re.compile(rf"i{_SITE}(?!t)|(?<![spmuia])s[spu]*(?![nmuspg])")


class Unsure(Exception):
    """The rules cannot tell what the sentence would say with its films swapped. The argument is the `reason`."""


class Name(NamedTuple):
    start: int
    end: int
    """The tokens that `text` was cut from, with any change word among them."""
    text: str
    place: str
    """Where it lies, if that is said after it: "in the left lower lobe"."""
    is_plural: bool

    def __str__(self) -> str:
        return f"{self.text} {self.place}".strip()


@lru_cache(1)
def letters_of(reading: Reading) -> str:
    """A letter for each token. "Enlarged" and "not seen" are change words only where the reader took them so."""
    cues = {cue.position for _, mention in reading.mentions() for cue in mention.cues}
    return "".join(
        "c" if at in cues and token.term.kind != "verb" else _letter(token.term, token.words)
        for at, token in enumerate(reading.tokens)
    )


def name_of(reading: Reading, phrase: Phrase, mention: Mention, drop: str) -> Name:
    """The name of `mention`, without the modifiers whose letters are in `drop`."""
    letters, head, stop = letters_of(reading), phrase.positions[mention.at], phrase.positions[-1] + 1
    before = _BEFORE_HEAD.search(letters[:head], phrase.positions[0])
    after = _AFTER_HEAD.match(letters, head + 1, stop)
    assert before and after  # Both patterns match nothing at all.
    start, end = before.start(), after.end()
    # These lead up to a name and are no part of it: "radiograph confirms new edema", "placement of a catheter".
    if lead := re.match(".*oa?" if mention.term.value == DEVICES else "[uwxy]+(?=c)", letters[start:head]):
        start += lead.end()
    start = _past_heading(reading, start, head, end)
    kept = [at for at in range(start, end) if letters[at] not in drop + "cyx" or (at > head and letters[at - 1] == "u")]
    if not kept or _ADJECTIVE.search(reading.tokens[kept[-1]].words):
        raise Unsure("name_unclear")  # The noun lies elsewhere: "mediastinal and hilar nodes", "the lobe is collapsed".
    if _RUNS_ON.match(letters, end, stop) or _has_two_findings(reading.tokens[head:end]):
        raise Unsure("name_unclear")  # A comma is missing: "vascular congestion interstitial edema".
    last_noun = head + len(letters[head + 1 : end].partition("o")[0])
    noun = letters.find("o", start, head) - 1 if "o" in letters[start:head] else last_noun
    return Name(
        start,
        end,
        _quote(reading, letters, kept),
        place_in(reading, end, stop),
        is_plural(CUE_IN_A_NOUN.sub("", reading.tokens[noun].words)),
    )


def _has_two_findings(tokens: list[Token]) -> bool:
    """As "edema basal atelectasis" has, and neither "pneumonic consolidation" nor "opacity of pneumonia"."""
    nouns = takewhile(lambda token: token.words != "of", tokens)
    findings = (token for token in nouns if token.term.kind in ("finding", "sign"))
    return len({token.start for token in findings if not token.words.endswith(("ic", "ive", "ed", "glass"))}) > 1


def _past_heading(reading: Reading, start: int, head: int, end: int) -> int:
    """Where a name starts that was read across a colon or a dash, as in "Lungs: new edema"."""
    tokens, letters = reading.tokens, letters_of(reading)
    for at in range(start + 1, end):
        if _BREAK.search(reading.text, tokens[at - 1].end, tokens[at].start):
            heading = letters[:at]
            if at <= head and re.fullmatch("p*s[sp]*", heading):  # "Left lung: ..." is part of the name.
                continue
            if at > head or start or re.search("[nsc]", heading):
                raise Unsure("name_unclear")
            start = at
    return start


def place_in(reading: Reading, start: int, end: int) -> str:
    """The places among these tokens, up to anything that they are compared with."""
    letters = letters_of(reading)
    end = next((at for at in range(start, end) if reading.tokens[at].term.value == "than"), end)
    places = [one for one in _PLACE.finditer(letters, start, end) if "s" in one[0] or one[0].endswith("p")]
    quoted = [
        _quote(reading, letters, [at for at in range(*one.span()) if letters[at] != "x" or letters[at - 1] == "u"])
        for one in places
    ]
    return " ".join(
        text if one[0][0] == "i" or text.endswith("ly") else f"in {'the ' * (not text.startswith('both'))}{text}"
        for one, text in zip(places, quoted, strict=True)
    )


def on_side(side: str) -> str:
    return "bilaterally" if side == BILATERAL else f"on the {side}"


def as_sentence(text: str) -> str:
    text = " ".join(text.split())
    return f"{text[0].upper()}{text[1:]}."


@lru_cache(1 << 14)
def _letter(term: Term, words: str) -> str:
    kind, value = term
    if kind in THING_KINDS:
        return "n"
    if words in _BY_WORDS and kind != "link":
        return _BY_WORDS[words]
    if term == UNKNOWN:
        return "w" if _PARTICIPLE.search(words) else "u"
    if kind == "link":
        return "&" if value in LIST_LINKS else "|"
    if kind == "side" and {"left", "right"} <= set(words.split()):  # "Left greater than right" is of one film.
        return "|"
    if kind in CHANGE_KINDS:
        return "c"
    return "y" if value == "plain" else _BY_VALUE.get(value, "|") if kind == "word" else _BY_KIND.get(kind, "|")


def _quote(reading: Reading, letters: str, kept: list[int]) -> str:
    """The words of the `kept` tokens, less any link that has lost what it linked."""
    text, end = "", 0
    for index, at in enumerate(kept):
        token = reading.tokens[at]
        if (letters[at] in "&-" and not _still_links(letters, kept, index)) or (letters[at] in "oa" and not text):
            continue
        if token.start < end:  # One phrase, with several parts.
            continue
        words = reading.text[token.start : token.end]
        if at and letters[at - 1] == "c" and reading.tokens[at - 1].start == token.start:
            words = CUE_IN_A_NOUN.sub("", words)
        gap = reading.text[end : token.start] if kept[index - 1 : index] == [at - 1] and text else " "
        gap = " " if _BREAK.search(gap) else gap
        text += gap + (words.lower() if reading.text.isupper() or (words[1:].islower() or words == "A") else words)
        end = token.end
    return text.strip()


def _still_links(letters: str, kept: list[int], index: int) -> bool:
    """Whether a link joins what it did, or words of one class, as in "(large) right and (small) left effusions"."""
    if not 0 < index < len(kept) - 1:
        return False
    before, at, after = kept[index - 1 : index + 2]
    return before == at - 1 and (after == at + 1 or letters[after] in letters[before] + "s")
