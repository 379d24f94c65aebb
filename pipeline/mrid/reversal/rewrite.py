"""Turning one clause around: a change of degree in place, a coming or going by rebuilding the clause."""

import re

from mrid.reversal.clauses import is_predicate
from mrid.reversal.cues import AIR, STABLE, Cue, find_cues
from mrid.reversal.phrases import (
    ABNORMALITY,
    DEVICE,
    SUBJECT,
    Unsure,
    head,
    is_plain,
    is_plural,
    noun_phrase,
    without_one_sided_words,
    without_sizes,
)

_PAIRS = {
    "increase": "decrease",
    "increases": "decreases",
    "increased": "decreased",
    "increasing": "decreasing",
    "larger": "smaller",
    "improved": "worsened",
    "improving": "worsening",
    "improves": "worsens",
    "improve": "worsen",
    "better": "worse",
    "progression": "regression",
}
_OPPOSITE = {
    **_PAIRS,
    **{second: first for first, second in _PAIRS.items()},
    **dict.fromkeys(("bigger",), "smaller"),
    **dict.fromkeys(("reduced", "diminished", "lessened", "shrunk"), "increased"),
    **dict.fromkeys(("reducing", "diminishing", "shrinking"), "increasing"),
    **dict.fromkeys(("reduction", "diminution"), "increase"),
    **dict.fromkeys(("enlarged", "grown", "extended", "greater"), "decreased"),
    **dict.fromkeys(("enlarging", "growing"), "shrinking"),
    **dict.fromkeys(("enlargement", "growth"), "decrease in size"),
    **dict.fromkeys(("progressed", "deteriorated"), "improved"),
    **dict.fromkeys(("progressing", "progressive", "deteriorating"), "improving"),
    **dict.fromkeys(("regressed", "receded", "subsided", "alleviated"), "worsened"),
    **dict.fromkeys(("improvement", "resolving", "clearing", "regressing", "receding", "subsiding"), "worsening"),
    "deterioration": "improvement",
    "developing": "resolving",
}
_NOUN_BEFORE = re.compile(
    r"\b(?:slight|mild|marked|significant|substantial|minimal|moderate|minor|some|radiological|radiographic|been|interval"
    r"|overall) $",
    re.IGNORECASE,
)
_PROGRESSIVE_CHANGE = re.compile(r"\bprogressive(?:ly)? (?=increas|decreas|improv|worse|deteriorat|clearing)", re.I)
_ADVERBS = r"(?:(?:complete(?:ly)?|entirely|fully|essentially|virtually|total(?:ly)?|interval|full) )*"
_COPULA = re.compile(rf",? (?:(?:has|have|is|are|appears?(?: to have| to be)?) )?{_ADVERBS}$", re.IGNORECASE)
_NOUN_OPENING = re.compile(rf"(?P<there>there(?:'s| has| is)(?: been)? )?(?:an? |the )?{_ADVERBS}", re.IGNORECASE)
_PLACE = re.compile(r"(?: completely| entirely)?(?P<place> (?:in|at|on|within|along|over|throughout) .+| bilaterally)?")
_DEVICE_COURSE = re.compile(r" (?:ends?|ending|terminat\w+|project\w+|is|has been|in (?:place|\w+ position))\b.*")


def flip_grade(clause: str, compared: bool) -> str:
    """Swap each cue for its opposite: "the large effusion has increased" gives "the effusion has decreased"."""
    cues = find_cues(_PROGRESSIVE_CHANGE.sub("", clause), compared)
    text = _PROGRESSIVE_CHANGE.sub("", clause)
    if not cues or len({cue.rising for cue in cues}) > 1:
        raise Unsure
    rest = text
    for cue in reversed(cues):
        rest = rest[: cue.start] + rest[cue.end :]
        text = text[: cue.start] + _opposite(text, cue) + text[cue.end :]
    rest = STABLE.sub("", without_sizes(without_one_sided_words(rest)))
    if not is_plain(rest) or not SUBJECT.search(rest.strip()) or re.search(r"\d ?[cm]m\b", rest):
        raise Unsure
    if re.search(r"\d ?[cm]m\b(?! \w)|\b(?:by|to) \d", text):
        raise Unsure
    return without_sizes(without_one_sided_words(text))


def _opposite(text: str, cue: Cue) -> str:
    before, after = text[: cue.start], text[cue.end :]
    if cue.words.startswith(("more ", "less ")):
        return ("less" if cue.rising else "more") + cue.words[4:]
    if cue.words == "worsening" and (re.match(r" (?:of|in)\b", after) or (not after and _NOUN_BEFORE.search(before))):
        return "improvement"
    if cue.words == "better" and AIR.match(after.lstrip()) and after.split()[0].endswith("ed"):
        return "less well"
    if cue.words not in _OPPOSITE:
        raise Unsure
    return _OPPOSITE[cue.words]


def flip_presence(clause: str, compared: bool) -> str:
    """What is new has resolved, and what has resolved is new. Its size stays: one film alone shows it."""
    text = without_one_sided_words(clause)
    cues = find_cues(text, compared)
    if len(cues) != 1 or cues[0].words in ("newly", "no longer", "reappeared", "recurred"):
        raise Unsure
    cue = cues[0]
    before, after = text[: cue.start], text[cue.end :]
    if after.startswith(" of "):
        opening = _NOUN_OPENING.fullmatch(before)
        if opening is None:
            raise Unsure
        thing = _thing(after.removeprefix(" of "))
        if DEVICE.search(head(thing)):
            raise Unsure
        lead = "there has been interval" if opening["there"] else "interval"
        return f"{lead} resolution of the {thing}" if cue.rising else f"{lead} development of {_indefinite(thing)}"
    if is_predicate(text, cue) or (before and _PLACE.fullmatch(after)):
        place, copula = _PLACE.fullmatch(after), _COPULA.search(before)
        if place is None or copula is None:
            raise Unsure
        thing = _thing(before[: copula.start()] + (place["place"] or ""))
    else:
        if DEVICE.search(after):
            after = _DEVICE_COURSE.sub("", after)
        if not re.fullmatch(r"(?:(?!of |in |or )[\w'-]+ )*", before) or re.match(r" (?:or|and)\b", after):
            raise Unsure
        thing = _thing(re.sub(rf"\b{_ADVERBS}$", "", before, flags=re.IGNORECASE) + after.lstrip())
    if not cue.rising:
        return f"new {thing}"
    gone = "been removed" if DEVICE.search(head(thing)) else "resolved"
    return f"the {thing} {'have' if is_plural(thing) else 'has'} {gone}"


def _thing(text: str) -> str:
    """The finding or device that came or went. A lung that "has cleared" is neither."""
    phrase = re.sub(r"^(?:prior|previous) ", "", noun_phrase(text))
    nouns = head(re.sub(r"^(?:[\w-]+ )*?(?:areas?|regions?|patch(?:es)?|amount|degree) of ", "", phrase))
    last = nouns.split()[-1]
    if not is_plain(phrase) or not (ABNORMALITY.search(last) or DEVICE.search(last)):
        raise Unsure
    if re.search(r"\b(?:or|fractures?|possible|probable|questionable|healed|healing)\b", phrase):
        raise Unsure  # A fracture does not resolve from one film to the next, and a doubt does not become a fact.
    return phrase


def _indefinite(thing: str) -> str:
    countable = re.search(r"(?:effusion|thorax|opacity|nodule|mass|lesion|infiltrate|collection|area)$", head(thing))
    return f"a {thing}" if countable and not is_plural(thing) else thing
