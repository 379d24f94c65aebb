"""Why a study was asked for, with nothing of what it found."""

import re
from itertools import takewhile

from mrid.text.sections import named_sections
from mrid.text.sentences import split_sentences

SECTIONS = ("indication", "history")
LONGEST_COINCIDENCE = 3  # words
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")
_WORD = re.compile(r"[^\W_]+")


def find_indication(report: str) -> str:
    """The first paragraph of each such section: findings with no header of their own often follow it."""
    opening = takewhile(lambda section: section[0] not in ("findings", "impression"), named_sections(report))
    bodies = [body for name, body in opening if name in SECTIONS]
    return " ".join(_PARAGRAPH_BREAK.split(body.strip())[0] for body in bodies)


def without_findings(indication: str, text: str | None) -> str | None:
    """`indication` on one line, less any sentence that it shares with the study's `text`."""
    reported = [words for sentence in split_sentences(text or "") if (words := _words(sentence))]
    kept = [
        sentence
        for sentence in split_sentences(indication)
        if (words := _words(sentence)) and not any(_overlap(words, other) for other in reported)
    ]
    return " ".join(kept) or None


def _overlap(asked: str, reported: str) -> bool:
    """A short question, such as "pneumonia", may well recur within the answer."""
    return reported in asked or (asked in reported and len(asked.split()) > LONGEST_COINCIDENCE)


def _words(sentence: str) -> str:
    """Between spaces, so that one is in another only as whole words."""
    words = _WORD.findall(sentence.lower())
    return f" {' '.join(words)} " if words else ""
