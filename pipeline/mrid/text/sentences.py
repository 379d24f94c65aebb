"""Splitting a report into sentences, whether it was typed, hard-wrapped, or generated in lower case."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mrid.text.layout import ANSWERED_QUESTION, BULLET, DISEASE, LABEL, is_stopped, unwrap

_STOP = re.compile(r"[.!?](?:[.!?]| [.!]| \?(?! ?\w))*[)\]>\"']*")

# Each of these is matched against the few characters before a stop.
_NEVER_LAST = re.compile(r"(?:\b(?:drs?|mrs?|prof|st|vs|approx|cf|fig|incl|e ?\. ?g|i ?\. ?e)|\bdr\. [a-z]) ?$", re.I)
_SOMETIMES_LAST = re.compile(r"\b(?:[ap] ?\. ?m|m\.d|etc|ms|cm|mm)$", re.I)
_DIGIT = re.compile(r"\d ?$")
_LOOK_BACK = 8

# A header may stand before a list's first item. But the number of "Effusion: 1." is a grade.
_HEADER = rf"(?=[A-Za-z/ ]{{1,30}}:)(?![^:]*{DISEASE}:)[^:]+:"
_LIST_NUMBER = re.compile(rf"(?:{_HEADER} ?)?[(#]?(?!0\b)\d\d? ?")
_NEXT_WORD = re.compile(r" (?![,;:])|[A-Za-z]{2}|A |\d\d?[.)](?!\d)")
_REST_OF_NUMBER = re.compile(r"\d(?!\d?[.)][^\W\d]{3})| \d+ ?-? ?(?:[cm]m|x|centimeters?|millimeters?)\b")
_REST_OF_ABBREVIATION = re.compile(r"(?:(?<![a-z]{3}\.) )?[a-z] ?\.", re.I)
_CARRIES_ON = re.compile(
    r" (?:[_(]|\d(?!\d?[.)]\D)|(?:on|at|by|and|to|in|from|above|below|today|yesterday|with|via|the same)\b)"
)

# No list is numbered by "3.5 cm", nor by "3 . 5 cm", as a tokenizer writes it.
_NUMBER_MARK = r"[(#]?(?P<number>\d\d?)(?:\.?\)|\.(?!\d)| [.)](?! ?\d)|(?::| ?[-\u2013])(?= [^\W\d]))"
_LETTER_MARK = r"\(?(?:[a-hA-H]|[ivIV]{1,3})\)(?![,;.])|(?:[a-dA-D]|[ivIV]{1,3})\.$"
_MARK = re.compile(rf"(?P<header>{_HEADER}(?= ?\(?1[.)]) ?)?(?:{_NUMBER_MARK}|{_LETTER_MARK}|{BULLET.pattern}) ?")


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`, each on one line and without its list mark, so that they can stand in any order."""
    sentences = pairwise([*split_as_written(text), ""])
    return [item for sentence, following in sentences for item in _without_marks(sentence, following) if item]


def split_as_written(text: str) -> list[str]:
    """The sentences of `text`, each on one line. Only white space is lost; a list number stays with its item."""
    runs: list[list[str]] = []
    for line in unwrap(text):
        # The stop at the end of a line may be an abbreviation's.
        if runs and line and is_stopped(runs[-1][-1]) and not (BULLET.match(line) or LABEL.match(line)):
            runs[-1].append(line)
        else:
            runs.append([line])
    return [sentence for run in runs for sentence in _split_line(" ".join(run))]


def _without_marks(sentence: str, following: str) -> Iterator[str]:
    """A list that has no full stops is cut at its next number: "1) No pneumothorax 2) Large effusion"."""
    start, header = 0, ""
    while mark := _MARK.match(sentence, start):
        start, header = mark.end(), header + (mark["header"] or "")
        if not mark["number"] or _MARK.match(sentence, start):
            continue
        cut = re.compile(rf" \(?{int(mark['number']) + 1}(?:\.?\)|\.)(?![\d,;.])").search(sentence, start)
        if cut is None or sentence.count("(", start, cut.start()) > sentence.count(")", start, cut.start()):
            break  # "(image 2)"
        if cut.end() == len(sentence) and (not following or _MARK.match(following)):
            break  # "1. Fracture of rib 2."
        yield f"{header}{sentence[start : cut.start()].rstrip(' ,;.')}."
        start, header = cut.start() + 1, ""
    yield f"{header}{sentence[start:]}".strip()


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
    if ANSWERED_QUESTION.match(line, stop):
        return False
    before = max(start, stop - _LOOK_BACK)
    if _DIGIT.search(line, before, stop):
        return not (_LIST_NUMBER.fullmatch(line, start, stop) or _REST_OF_NUMBER.match(line, after))
    if _SOMETIMES_LAST.search(line, before, stop):
        return not _CARRIES_ON.match(line, after)
    return not (_NEVER_LAST.search(line, before, stop) or _REST_OF_ABBREVIATION.match(line, after))
