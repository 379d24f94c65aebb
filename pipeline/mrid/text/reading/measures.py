"""Changes that are stated as two sizes, with no change word: "now 2 cm, previously 8 mm"."""

import re
from itertools import pairwise

_SCALE = ("trace tiny minimal", "small mild", "moderate", "large severe", "massive")
GRADES = {word: grade for grade, words in enumerate(_SCALE) for word in words.split()}
_GRADE = "|".join(GRADES)
_NUMBER = r"\d{1,3}(?:\.\d{1,2})?"
_SIZE = re.compile(
    rf"\b(?:(?<!from )(?P<lower>{_GRADE})[ -]to[ -])?(?P<grade>{_GRADE})\b"
    rf"|(?<![\w.])(?P<length>{_NUMBER}(?:(?: ?[cm]m)? ?x ?{_NUMBER}){{0,2}})[ -]?(?P<unit>[cm]m)\b"
)
# Two sizes of one thing need one of these, which most sentences lack.
_TWO_TIMES = re.compile("previous|prior|initially|formerly|now|from|compared|versus|was|were|yesterday|today|_")
_NEAR, _FAR = 30, 70  # characters

_THEN = r"(?:(?:the|a) )?(?:_|x{4}|\d+/|prior|previous|earlier|last|admission|yesterday|most recent)"
_THEN_BEFORE = re.compile(
    r"\b(?:previously|initially|formerly|was|were|had been|measured|(?:gone|went|changed|up|down|..creased) from)"
    r"(?: measur[a-z]+| only)?:? $"
)
_THEN_AFTER = re.compile(rf"(?: in size)? (?:previously|before|initially|yesterday|earlier|(?:on|in|at) {_THEN})")
_AGAINST = re.compile(r"\b(?:from|compared (?:to|with)|versus) $")
_NOW_BEFORE = re.compile(r"\b(?:now|currently|today|became|become|to)(?: (?:is|are|appears?|measur[a-z]+))?:? $")
_NOW_AFTER = re.compile(r"(?: in size)? (?:now|today|currently|on (?:the current|this|today's))\b")
_NO_NOUN = re.compile(
    r" ?(?:[.,;()]|$)| (?:in|on|at|and|but|to|with|within|by|after|since|now|today|previously|yesterday|before)\b"
)
_ANOTHER_SUBJECT = re.compile(r";|\bthere\b|(?:,|\band|\bbut|\bwhile) (?:the|an?)\b")
_ELSEWHERE = re.compile(r" (?:on|in|at) the (?:left|right|other)")


def spell_out_measures(sentence: str) -> str:
    """Follow each pair of sizes by the change that it implies."""
    lowered = sentence.lower()
    if not _TWO_TIMES.search(lowered) or len(lowered) != len(sentence):
        return sentence
    pieces, start = [], 0
    for first, second in pairwise(_SIZE.finditer(lowered)):
        if first.start() >= start and (verdict := _verdict(lowered, first, second)):
            pieces += [sentence[start : second.end()], f", which {verdict}"]
            start = second.end()
    return "".join([*pieces, sentence[start:]])


def _verdict(text: str, first: re.Match[str], second: re.Match[str]) -> str | None:
    if second.start() - first.end() > _FAR or _ANOTHER_SUBJECT.search(text, first.end(), second.start()):
        return None
    # A second noun would be a second thing: "small effusion and now moderate edema".
    if bool(first["grade"]) != bool(second["grade"]) or (second["grade"] and not _NO_NOUN.match(text, second.end())):
        return None
    against = second["length"] and _led_by(_AGAINST, text, second) and not _ELSEWHERE.match(text, second.end())
    if _is_now(text, second) and not _is_now(text, first):
        # With no word for "then", the first size must be the subject's own: "the small effusion is now large".
        is_subject = text.endswith("the ", 0, first.start()) and text.endswith(
            ("is now ", "are now "), 0, second.start()
        )
        if not (_is_then(text, first) or (is_subject and " and " not in text[first.end() : second.start()])):
            return None
        before, now = _sizes(first), _sizes(second)
    elif (against or _is_then(text, second)) and not _is_then(text, first) and _is_remark(text, first, second):
        now, before = _sizes(first), _sizes(second)
    else:
        return None
    grown = {new > old for new, old in zip(now, before, strict=False) if new != old}
    if len(now) != len(before) or len(grown) > 1:
        return None
    return "is unchanged" if not grown else "has increased" if True in grown else "has decreased"


def _is_remark(text: str, first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether the earlier size is of the same thing, which it is not in "a small effusion and edema was mild"."""
    lead = text[first.end() : second.start()]
    return not re.search(r"(?<!which)(?<!\bit)(?<!they)(?<!\band)(?<!\bbut)(?<!that)(?<![,(]) (?:was|were) $", lead)


def _led_by(pattern: re.Pattern[str], text: str, size: re.Match[str]) -> bool:
    return pattern.search(text, max(size.start() - _NEAR, 0), size.start()) is not None


def _is_then(text: str, size: re.Match[str]) -> bool:
    return _led_by(_THEN_BEFORE, text, size) or _THEN_AFTER.match(text, size.end()) is not None


def _is_now(text: str, size: re.Match[str]) -> bool:
    return _led_by(_NOW_BEFORE, text, size) or _NOW_AFTER.match(text, size.end()) is not None


def _sizes(size: re.Match[str]) -> list[float]:
    """A grade, or each dimension in millimetres, longest first."""
    if size["grade"]:
        return [(GRADES[size["grade"]] + GRADES[size["lower"] or size["grade"]]) / 2]
    scale = 10 if size["unit"] == "cm" else 1
    return sorted((round(float(number) * scale, 2) for number in re.findall(_NUMBER, size["length"])), reverse=True)
