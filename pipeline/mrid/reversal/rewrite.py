"""Turning one clause around: a change of degree in place, a coming or going by rebuilding the clause."""

import re
from itertools import pairwise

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
    "higher": "lower",
}
_OPPOSITE = {
    **_PAIRS,
    **{second: first for first, second in _PAIRS.items()},
    "bigger": "smaller",
    "less well": "better",
    "more": "less",
    "less": "more",
    **dict.fromkeys(("reduced", "diminished", "lessened", "shrunk"), "increased"),
    **dict.fromkeys(("reducing", "diminishing", "shrinking"), "increasing"),
    **dict.fromkeys(("reduction", "diminution"), "increase"),
    **dict.fromkeys(("extended", "greater", "accumulated", "reaccumulated"), "decreased"),
    **dict.fromkeys(("accumulation", "reaccumulation", "extension"), "decrease"),
    **dict.fromkeys(("enlarged", "grown"), "decreased in size"),
    **dict.fromkeys(("enlarging", "growing", "reaccumulating"), "decreasing"),
    **dict.fromkeys(("enlargement", "growth"), "decrease in size"),
    **dict.fromkeys(("progressed", "deteriorated"), "improved"),
    **dict.fromkeys(("progressing", "progressive", "deteriorating"), "improving"),
    **dict.fromkeys(("regressed", "receded", "subsided", "alleviated"), "worsened"),
    **dict.fromkeys(("improvement", "resolving", "clearing", "regressing", "receding", "subsiding"), "worsening"),
    **dict.fromkeys(("deterioration", "progression"), "improvement"),
    "regression": "progression",
    "developing": "resolving",
}
_NOUN_BEFORE = re.compile(
    r"\b(?:slight|mild|marked|significant|substantial|minimal|moderate|minor|some|radiological|radiographic|been|interval"
    r"|overall) $",
    re.IGNORECASE,
)
_AFTER_COPULA = re.compile(r"(?<!there )\b(?:is|are|appears?) (?:\w+ly )?$", re.IGNORECASE)
_DEMONSTRATIVE = re.compile(rf"^(?:this|these) (?={ABNORMALITY.pattern})", re.IGNORECASE)
_SAID_TWICE = re.compile(r"(?<=decrease)/improvement|(?<=improvement)/decrease|(?<=increase)/worsening", re.IGNORECASE)
_PROGRESSIVE_CHANGE = re.compile(r"\bprogressive(?:ly)? (?=increas|decreas|improv|worse|deteriorat|clearing)", re.I)
_CONTINUES = re.compile(r"\bcontinue(s?) to (increas|decreas|improv|worsen|progress)e?\b", re.IGNORECASE)
_ADVERBS = r"(?:(?:complete(?:ly)?|entirely|fully|essentially|virtually|total(?:ly)?|interval|full) )*"
_COPULA = re.compile(rf",? (?:(?:has|have|is|are|appears?(?: to have| to be)?) )?{_ADVERBS}$", re.IGNORECASE)
_NOUN_OPENING = re.compile(rf"(?P<there>there(?:'s| has| is)(?: been)? )?(?:an? |the )?{_ADVERBS}", re.IGNORECASE)
_PLACE = re.compile(r"(?: completely| entirely)?(?P<place> (?:in|at|on|within|along|over|throughout) .+| bilaterally)?")
_DEVICE_COURSE = re.compile(r" (?:ends?|ending|terminat\w+|project\w+|is|has been|in (?:place|\w+ position))\b.*")


def flip_grade(clause: str, compared: bool) -> str:
    """Swap each cue for its opposite: "the large effusion has increased" gives "the effusion has decreased"."""
    text = _PROGRESSIVE_CHANGE.sub("", clause)
    text = _CONTINUES.sub(lambda match: f"{'is' if match[1] else 'are'} {match[2]}ing", text)
    text = _DEMONSTRATIVE.sub("the ", _SAID_TWICE.sub("", text))
    cues = find_cues(text, compared)
    # In "worsening of the increased markings" only the first word is about time.
    if not cues or any(
        one.rising != other.rising or text[one.end : other.start] != " or " for one, other in pairwise(cues)
    ):
        raise Unsure
    rest = text
    for cue in reversed(cues):
        rest = rest[: cue.start] + rest[cue.end :]
        opposite, after = _opposite(text, cue), text[cue.end :]
        if (cue.words, opposite) == ("improvement", "worsening") and re.match(r" in (?!the (?:right|left)\b)", after):
            after = f" of{after[3:]}"
        elif opposite == "improvement" and after.startswith(" of "):
            after = f" in{after[3:]}"
        text = text[: cue.start] + opposite + after
    rest = STABLE.sub("", without_sizes(without_one_sided_words(rest)))
    if not is_plain(rest) or not SUBJECT.search(rest.strip()) or re.search(r"\b(?:by|at|of) [\d.]+ ?[cm]m", text):
        raise Unsure
    text = without_one_sided_words(text)
    plain = without_sizes(text).replace("in size in size", "in size")
    # What was there before is "the effusion", not "an effusion".
    bare = re.sub(r"^an? ", "", plain, flags=re.IGNORECASE)
    lost_first_word = bare.split()[0] != text.split()[0]
    return f"the {bare}" if lost_first_word and re.search(r"(?<!there) (?:is|are|has|have) ", bare) else plain


def _opposite(text: str, cue: Cue) -> str:
    before, after = text[: cue.start], text[cue.end :]
    if before.endswith(("-", "/")) or after.startswith(("-", "/")):
        raise Unsure
    if cue.words in ("increase", "decrease") and not re.match(r"$|,| (?:in|of|and|or|on|at)\b", after):
        raise Unsure  # "Decrease left opacity" is a slip of dictation.
    if cue.words in ("increasing", "decreasing") and after.startswith(" of "):
        return "decrease" if cue.rising else "increase"
    if cue.words.startswith("improv") and re.search(r"\bvolumes\b", text) and not ABNORMALITY.search(text):
        return {"improved": "decreased", "improvement": "decrease"}.get(cue.words, "decreasing")
    if cue.words == "improved" and _AFTER_COPULA.search(before) and not AIR.match(after[1:]):
        return "worse"
    if cue.words.startswith(("more ", "less ")) and cue.words != "less well":
        return ("less" if cue.rising else "more") + cue.words[4:]
    if cue.words == "worsening" and _is_noun(text, cue):
        return "improvement"
    if cue.words == "better" and AIR.match(after.lstrip()) and after.split()[0].endswith("ed"):
        return "less well"
    if cue.words not in _OPPOSITE:
        raise Unsure
    return _OPPOSITE[cue.words]


def _is_noun(text: str, cue: Cue) -> bool:
    """Whether an -ing cue is a noun ("worsening of the edema") and not a verb ("edema is worsening in the base")."""
    before, after = text[: cue.start], text[cue.end :]
    opens = not before or _NOUN_BEFORE.search(before) or re.search(r"\b(?:there is|shows?|showed|an?) $", before, re.I)
    return after.startswith(" of ") or bool(opens and (not after or after.startswith(" in ")))


def flip_presence(clause: str, compared: bool) -> str:
    """What is new has resolved, and what has resolved is new. Its size stays: one film alone shows it."""
    text = without_one_sided_words(clause)
    text = re.sub(r"^there (?:is|are) no longer (?:any |evidence of )?", "resolved ", text, flags=re.IGNORECASE)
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
        if cue.rising and re.search(r"fracture|deformit", head(thing)):
            return flip_presence(f"new {thing}", compared)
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
    if re.search(r"fracture|deformit", head(thing)):  # These do not resolve from one film to the next.
        return f"the {thing} {'are' if is_plural(thing) else 'is'} no longer seen"
    gone = "been removed" if DEVICE.search(head(thing)) else "resolved"
    return f"the {thing} {'have' if is_plural(thing) else 'has'} {gone}"


def _thing(text: str) -> str:
    """The finding or device that came or went. A lung that "has cleared" is neither."""
    phrase = re.sub(r"^(?:prior|previous) ", "", noun_phrase(text))
    nouns = head(re.sub(r"^(?:[\w-]+ )*?(?:areas?|regions?|patch(?:es)?|amount|degree) of ", "", phrase))
    last = nouns.split()[-1]
    if not is_plain(phrase) or not (ABNORMALITY.search(last) or DEVICE.search(last)):
        raise Unsure
    if re.search(r"\b(?:or|possible|probable|questionable)\b", phrase):
        raise Unsure  # A doubt does not become a fact.
    return phrase


def _indefinite(thing: str) -> str:
    countable = re.search(r"(?:effusion|thorax|opacity|nodule|mass|lesion|infiltrate|collection|area)$", head(thing))
    return f"a {thing}" if countable and not is_plural(thing) else thing
