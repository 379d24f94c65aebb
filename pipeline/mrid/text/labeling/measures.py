"""Changes that are stated as two sizes, with no change word: "now 2 cm, previously 8 mm"."""

import re

_GRADES = {"trace": 0, "tiny": 0, "minimal": 0, "small": 1, "mild": 1, "moderate": 2, "large": 3, "severe": 3}
_GRADE = rf"\b(?:{'|'.join(_GRADES)})\b(?![ -]to\b)"
_LENGTH = r"(?<![\d.])(?<!x )(\d{1,3}(?:\.\d{1,2})?)[ -]?([cm]m)\b"

_LENGTHS = re.compile(
    rf"{_LENGTH}[^\d;]{{0,40}}?\b(?:previously|from|compared (?:to|with)|versus|was)(?: measur[a-z]+)? {_LENGTH}"
)
_NOW_FIRST = re.compile(rf"\bnow (?P<now>{_GRADE})(?: in size)?[ ,(]{{1,3}}previously (?P<before>{_GRADE})")
_NOW_LAST = re.compile(rf"\bpreviously (?P<before>{_GRADE})[a-z ,]{{0,50}}?\bnow (?P<now>{_GRADE})")


def spell_out_measures(sentence: str) -> str:
    """Follow each pair of sizes in a lower-case sentence by the change word that it implies."""
    sentence = _LENGTHS.sub(_compare_lengths, sentence)
    if "previously" in sentence:
        sentence = _NOW_LAST.sub(_compare_grades, _NOW_FIRST.sub(_compare_grades, sentence))
    return sentence


def _compare_lengths(match: re.Match[str]) -> str:
    now, before = (round(float(match[at]) * (10 if match[at + 1] == "cm" else 1), 2) for at in (1, 3))
    return _with_verdict(match[0], now, before)


def _compare_grades(match: re.Match[str]) -> str:
    return _with_verdict(match[0], _GRADES[match["now"]], _GRADES[match["before"]])


def _with_verdict(words: str, now: float, before: float) -> str:
    return f"{words}, which is {'worsened' if now > before else 'improved' if now < before else 'unchanged'}"
