"""Changes that are stated as two sizes, with no change word: "now 2 cm, previously 8 mm"."""

import re

_SCALE = ("trace tiny minimal", "small mild", "moderate", "large severe", "massive")
_GRADES = {word: grade for grade, words in enumerate(_SCALE) for word in words.split()}
_GRADE_WORD = rf"\b(?:{'|'.join(_GRADES)})\b"
_GRADE = rf"{_GRADE_WORD}(?![ -]to\b)"
_LENGTH = r"(?<![\d.])(?<!x )(\d{1,3}(?:\.\d{1,2})?)[ -]?([cm]m)\b"

# Every pattern below needs one of these, which most sentences lack.
_TWO_TIMES = re.compile("previously|initially|formerly|now|from|compared|versus|was")
_LENGTHS = re.compile(
    rf"{_LENGTH}[^\d;]{{0,40}}?\b(?:previously|from|compared (?:to|with)|versus|was)(?: measur[a-z]+)? {_LENGTH}"
)
_NOW, _BEFORE = rf"(?P<now>{_GRADE})", rf"(?P<before>{_GRADE})"
_ONCE = r"\b(?:previously|initially|formerly)"
_GRADE_PAIRS = [
    re.compile(pattern)
    for pattern in (
        rf"\bnow {_NOW}(?: in size)?[ ,(]{{1,3}}{_ONCE} {_BEFORE}",
        rf"{_ONCE} {_BEFORE}[a-z ,]{{0,50}}?\b(?:now|became|become) {_NOW}",
        # One subject and no second noun: not "small effusion and there is now moderate edema".
        rf"\bthe {_BEFORE}(?: (?!and |but |there )[a-z]+){{1,8}} (?:is|are) now {_NOW}(?= ?(?:[.,;]|in size|$))",
        rf"\b(?:gone|went|changed) from (?P<before>{_GRADE_WORD}) to {_NOW}",
    )
]


def spell_out_measures(sentence: str) -> str:
    """Follow each pair of sizes in a lower-case sentence by the change word that it implies."""
    if not _TWO_TIMES.search(sentence):
        return sentence
    sentence = _LENGTHS.sub(_compare_lengths, sentence)
    for pair in _GRADE_PAIRS:
        sentence = pair.sub(_compare_grades, sentence)
    return sentence


def _compare_lengths(match: re.Match[str]) -> str:
    now, before = (round(float(match[at]) * (10 if match[at + 1] == "cm" else 1), 2) for at in (1, 3))
    return _with_verdict(match[0], now, before)


def _compare_grades(match: re.Match[str]) -> str:
    return _with_verdict(match[0], _GRADES[match["now"]], _GRADES[match["before"]])


def _with_verdict(words: str, now: float, before: float) -> str:
    return f"{words}, which is {'worsened' if now > before else 'improved' if now < before else 'unchanged'}"
