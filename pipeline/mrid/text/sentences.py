"""Splitting a report into sentences, whether it was typed, hard-wrapped, or generated in lower case."""

import re
from collections.abc import Iterator

from mrid.text.layout import BULLET, LABEL, is_stopped, unwrap

_STOP = re.compile(r"[.!?](?:[.!?]| [.!]| \?(?! ?\w))*[)\]>\"']*")

# Each of these is matched against the few characters before a stop.
_NEVER_LAST = re.compile(r"(?:\b(?:drs?|mrs?|prof|st|vs|approx|cf|fig|incl|e ?\. ?g|i ?\. ?e)|\bdr\. [a-z]) ?$", re.I)
_SOMETIMES_LAST = re.compile(r"\b(?:[ap] ?\. ?m|m\.d|etc|ms|cm|mm)$", re.I)
_DIGIT = re.compile(r"\d ?$")
_LOOK_BACK = 8

_LIST_NUMBER = re.compile(r"(?:[A-Za-z/ ]{1,30}: ?)?\(?\d\d? ?")
_NEXT_WORD = re.compile(r" (?![,;:])|[A-Za-z]{2}|A |\d\d?[.)] ")
_REST_OF_NUMBER = re.compile(r"\d+(?![.)] |\d)| \d+ ?-? ?(?:[cm]m|x|centimeters?|millimeters?)\b")
_REST_OF_ABBREVIATION = re.compile(r" ?[a-z] ?\.", re.I)
_CARRIES_ON = re.compile(
    r" (?:[_(]|\d(?!\d?[.)] )|(?:on|at|by|and|to|in|from|above|below|today|yesterday|with|via|the same)\b)"
)


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`, each on one line. Only white space is lost; a list number stays with its item."""
    runs: list[list[str]] = []
    for line in unwrap(text):
        # The stop at the end of a line may be an abbreviation's.
        if runs and line and is_stopped(runs[-1][-1]) and not (BULLET.match(line) or LABEL.match(line)):
            runs[-1].append(line)
        else:
            runs.append([line])
    return [sentence for run in runs for sentence in _split_line(" ".join(run))]


def _split_line(line: str) -> Iterator[str]:
    start = 0
    for stop in _STOP.finditer(line):
        if _ends_sentence(line, start, *stop.span()):
            yield line[start : stop.end()]
            start = stop.end() + (line[stop.end()] == " ")
    if start < len(line):
        yield line[start:]


def _ends_sentence(line: str, start: int, stop: int, after: int) -> bool:
    """Whether the sentence that began at `start` ends at `line[stop:after]`, with another to follow."""
    if stop == start or not _NEXT_WORD.match(line, after):
        return False
    if line[stop] == "?" and line[stop - 1] in " (":  # "opacity, ? pneumonia"
        return False
    before = max(start, stop - _LOOK_BACK)
    if _DIGIT.search(line, before, stop):
        return not (_LIST_NUMBER.fullmatch(line, start, stop) or _REST_OF_NUMBER.match(line, after))
    if _SOMETIMES_LAST.search(line, before, stop):
        return not _CARRIES_ON.match(line, after)
    return not (_NEVER_LAST.search(line, before, stop) or _REST_OF_ABBREVIATION.match(line, after))
