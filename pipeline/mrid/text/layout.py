"""Which of a report's line breaks end a statement, and which only wrap it.

"No pneumothorax" above "Small effusion" is two statements, and "No pneumothorax or" above "effusion" is one. A report
that is put on one line must keep that difference, so each statement gets a full stop.
"""

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from mrid.text.headers import find_headers, stands_alone

FULL_IN_PROSE = 0.7  # of the longest line, which a header or a proportional font may have made longer

BULLET = re.compile(r"(?:[•·▪■●○◦‣⁃►➢→\uf0b7\uf0a7] ?|[-*+\u2013\u2014]{1,2}(?: |(?=[^\W\d_]{2}))|o (?=[A-Z]))")  # noqa: RUF001
_BOX = re.compile(r"(?P<empty>\[ ?\]|☐) ?|(?:\[[xX✓]\]|[☑☒]) ?")
LIST_MARK = re.compile(
    rf"{BULLET.pattern}|\(?\d\d?[.)](?: |(?=[A-Za-z]{{2}}))|\(?(?:[a-h]|[iv]{{1,3}})\) |[a-h]\. |{_BOX.pattern}"
)
LABEL = re.compile(r"[^\W\d_][\w/&,() -]{1,40}(?::(?!\d\d)|\? (?i:yes|no)$)")
_LABELLED = re.compile(r":[^.]*$")
_SHORT_ANSWER = re.compile(
    r"(?=[:? .])(?::|\?| [-=]|(?<=\w) ?\.{3,}) ?(?:(?P<yes>y|yes|\+)|n|no|(?<=: )[-\u2013])(?=[.;,]?$|[.;] )",
    re.IGNORECASE,
)
_SIGN = r"[(\[] ?[-+\u2013\u2212] ?[)\]]"
_ANSWER = rf"(?:: (?i:yes|no|none|nil|negative|positive|absent|present)\b|(?:(?<=\w)|:) ?{_SIGN})"
_NEXT_QUESTION = re.compile(rf"({_ANSWER}),? (?=[A-Z][a-z]+(?: [a-z]+)?:|\w+(?: \w+)?{_ANSWER})")
# The question mark of "Effusion? None." neither ends a sentence nor doubts a finding.
ANSWERED_QUESTION = re.compile(
    r"\?:?(?=(?: ?(?:yes|no|none|nil|not|neg|negative|positive|absent|present|seen|identified|visible|evident|evidence"
    rf"|definite|trace|small|mild|moderate|large|severe|left|right|bilateral|{_SIGN})(?!\w)){{1,4}} ?(?:[.,;]|$))",
    re.IGNORECASE,
)
_BAR = re.compile(r"\.? ?\|+ ?")
_STOPPED = re.compile(r"[.!?。][)\]\"']*$")
_STOP_INSIDE = re.compile(r"[^\W\d_]{3}\. +\w")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VERBS = _words(
    "is are was were be been has have had appears appear appearing remains remain seems seem looks become becomes"
)
_LINKS = _words(
    """
    of and or nor but with without within in on at to for from by than as into over under since versus vs between
    which that whereas while although though due via along near overlying suggesting suggests suggest represent
    represents representing reflect reflects reflecting shows show demonstrates demonstrate reveals may might could
    can cannot should would will does do including involving causing measuring measures
    """
)
_LEADERS = _words(
    """
    the a an no not any neither nil its their these those dr very slightly mildly moderately markedly severely
    minimally previously partially nearly almost most pleural pulmonary definite obvious evidence cardiac mediastinal
    cardiomediastinal cardiopulmonary vascular costophrenic airspace osseous bony sided overt
    """
)
# No sentence ends on one of these, unless it is the answer to a checklist.
_NEEDS_MORE = (_VERBS - {"remains", "remain"}) | _LINKS | _LEADERS
# These stand before a noun ("a small effusion") or finish a statement ("the effusion is small").
_ADJECTIVES = _words(
    """
    small tiny trace minimal mild moderate severe large extensive patchy diffuse subtle marked slight multiple old
    healed chronic acute focal interstitial interval significant more less upper middle lower new left right bilateral
    bibasilar basilar basal apical perihilar retrocardiac stable unchanged normal clear increased decreased increasing
    decreasing improved improving worsened worsening resolved resolving enlarged widened persistent residual
    questionable suspicious possible probable likely suspected larger smaller seen noted identified visualized visible
    present absent unremarkable intact negative low prominent displaced calcified lobar linear streaky
    """
)
_DISEASES = _words(
    """
    pneumothorax pneumothoraces effusion effusions edema oedema consolidation consolidations atelectasis pneumonia
    cardiomegaly opacity opacities opacification infiltrate infiltrates nodule nodules mass masses fracture fractures
    emphysema congestion scarring fibrosis thickening collapse hernia adenopathy lymphadenopathy granuloma granulomas
    """
)
DISEASE = rf"\b(?i:{'|'.join(sorted(_DISEASES))})\b"
_FINDINGS = _DISEASES | _words(
    "abnormality abnormalities disease process findings change changes limits lesion lesions"
)
_ENDINGS = _FINDINGS | _words("worse better place position situ midline bilaterally size yes none")
_OPENINGS = _FINDINGS | (_ADJECTIVES - _words("seen noted identified visualized visible present absent likely"))
_OPENINGS |= _words("the a an heart lungs pleural pulmonary cardiac mediastinum mediastinal trachea bones")
_CLAUSE_OPENINGS = _words("no there nil")
_CARRIES_ON = (
    _VERBS | _LINKS | _words("seen noted identified visualized present consistent compatible concerning compared")
)
_BEFORE_A_NOUN = _LINKS - {"than"} | _words("no a an any the .")
_BEFORE_AN_ANSWER = _VERBS | _FINDINGS | _words(": = than not")
_STATES = _words("stable normal clear intact unremarkable negative seen visible present absent")

_TOKEN = re.compile(r"[^\W_]+|[^\w\s]|_+")
_ENDS_IN_ANSWER = re.compile(r"(?:[:?=]|\.\.|\s[-\u2013\u2014]|\t) ?(?:no|nil|a|n/a|-)$|[(\[][-+][)\]]$")
LOOK_BACK = 60  # characters


class Edge(Enum):
    """What the words on one side of a line break say about whether a sentence goes on across it."""

    BOUND = "no sentence can end, or begin, like this"
    LEANING = "an adjective that is still waiting for its noun"
    FREE = "sentences often end, or begin, like this"
    UNKNOWN = "the words do not tell"


class _Page(NamedTuple):
    width: int
    is_prose: bool
    """Sentences start in mid-line, so the writer did not give each a line."""


def unwrap(text: str) -> list[str]:
    """The lines that the writer meant, with single spaces. "" stands between paragraphs. Only white space changes."""
    raw = text.splitlines()
    lines = [" ".join(line.split()) for line in raw]
    if len(lines) < 2:
        return [line for line in lines if line]
    page = _Page(max(len(line.rstrip()) for line in raw), bool(_STOP_INSIDE.search(text)))
    groups: list[list[str]] = []
    opener, tail, used, after_blank, wraps = "", "", 0, False, False
    for line, as_typed in zip(lines, raw, strict=True):
        if not line:
            after_blank = True
            continue
        is_full = used + 1 + len(line.partition(" ")[0]) >= page.width * (FULL_IN_PROSE if page.is_prose else 1)
        if not groups:
            goes_on = False
        elif after_blank:
            goes_on = _crosses_a_blank_line(tail, line)
        elif is_stopped(tail):
            goes_on = wraps and is_full and page.is_prose and not _opens_an_item(line)
        else:
            goes_on = _is_wrapped(tail, line, opener, is_full, page)
        if not goes_on or tail.endswith(":"):
            opener = line
        if goes_on:
            groups[-1].append(line)
            tail, wraps = f"{tail} {line}"[-LOOK_BACK:], True
        else:
            groups += [[], [line]] if after_blank and groups else [[line]]
            tail = line[-LOOK_BACK:]
        used, after_blank = len(as_typed.rstrip()), False
    return [" ".join(group) for group in groups]


def is_stopped(line: str) -> bool:
    return bool(_STOPPED.search(line[-8:]))


def as_prose(lines: Iterable[str]) -> str:
    """Unwrapped lines on one line, each with a full stop and without its bullet."""
    statements: list[str] = []
    lead_in = False  # "No evidence of:" is about every item of the list below it
    for line in filter(None, lines):
        is_item = bool(LIST_MARK.match(line))
        statement = _without_marks(line)
        if not any(map(str.isalnum, statement)) and "_" not in statement:
            continue
        if lead_in and is_item:
            statements[-1] += " " if statements[-1].endswith(":") else ", "
            statements[-1] += LIST_MARK.sub("", line, count=1).rstrip(".,;")
        elif statements and statements[-1].endswith(":") and not LABEL.match(statement):
            statements[-1] += f" {statement}"
            lead_in = False
        else:
            statements.append(statement)
            lead_in = line.endswith(":") and len(line) > 1 and ending(line[:-1].rstrip() or line) is Edge.BOUND
    return " ".join(one if is_stopped(one) else f"{one.rstrip(' ,;:')}." for one in statements)


def ending(text: str) -> Edge:
    """What the last words of `text` say about the line break after them."""
    tail = text[-LOOK_BACK:].lower()
    *before, last = _TOKEN.findall(tail)
    if _ENDS_IN_ANSWER.search(tail) or (last == "no" and before and before[-1] in _FINDINGS and "," not in tail):
        return Edge.FREE
    if last in _NEEDS_MORE or last in ",(/&-<>":
        return Edge.BOUND
    if last not in _ADJECTIVES:
        return Edge.FREE if last in _ENDINGS else Edge.UNKNOWN
    passed = ""
    while before and (before[-1] in _ADJECTIVES or before[-1].endswith("ly") or before[-1] in ("to", "and", "-")):
        passed = before.pop()
    if before[-2:] in (["on", "the"], ["limits", "of"]):
        return Edge.FREE
    if not before or before[-1] in _BEFORE_A_NOUN or before[-2:-1] == ["there"] or passed == "and":
        return Edge.LEANING
    if last in _STATES or last.endswith("ed") or before[-1] in _BEFORE_AN_ANSWER:
        return Edge.FREE
    return Edge.LEANING if before[-1] == "," else Edge.UNKNOWN


def _without_marks(line: str) -> str:
    if bullet := BULLET.match(line):
        line = line[bullet.end() :]
    if (box := _BOX.match(line)) and box.end() < len(line):
        return f"{line[box.end() :].rstrip('.')}: No" if box["empty"] else line[box.end() :]
    line = _SHORT_ANSWER.sub(_spell_out, _BAR.sub(". ", line) if "|" in line else line)
    return _NEXT_QUESTION.sub(r"\1. ", line) if any(mark in line for mark in ":)]") else line


def _spell_out(answer: re.Match[str]) -> str:
    return ": Yes" if answer["yes"] else ": No"


def _opens_an_item(line: str) -> bool:
    return bool(LIST_MARK.match(line) or LABEL.match(line)) or _opens_a_section(line)


def _opens_a_section(line: str) -> bool:
    return any(header.start == 0 for header in find_headers(line)[:1])


def _crosses_a_blank_line(tail: str, line: str) -> bool:
    """Some exports double every line break."""
    return line[0].islower() and not is_stopped(tail) and ending(tail) is Edge.BOUND and not _opens_an_item(line)


def _is_wrapped(tail: str, line: str, first_line: str, is_full: bool, page: _Page) -> bool:
    """Whether `line` goes on from `tail`. `is_full` says that its first word would not have fitted there."""
    end, start, word = ending(tail), _opening(line), _first_word(line)
    if LIST_MARK.match(line):
        return end is Edge.BOUND and word.isdigit() and is_full and not LIST_MARK.match(first_line)
    if first_line == tail and stands_alone(tail):
        return start is Edge.BOUND and word.islower() and is_full
    if end is Edge.BOUND:
        is_labelled = word[0].isupper() and LABEL.match(line) and (":" in tail or not tail[-1].isalpha())
        return not (is_labelled or (word.istitle() and word.lower() in _CLAUSE_OPENINGS))
    if tail.endswith(":"):
        return not _opens_an_item(line)
    if _opens_a_section(line):
        return end is Edge.LEANING and not word.istitle() and line.isalpha()  # "No new" above "findings"
    has_capitals = _has_capitals(first_line)
    if LABEL.match(line):
        return word.islower() and has_capitals and is_full and not _LABELLED.search(tail)
    is_flowing = is_full and page.is_prose
    if word.islower() and has_capitals:
        names_a_second_finding = tail.rpartition(" ")[2].lower() in _FINDINGS and word not in _FINDINGS
        return is_flowing or not (start is end is Edge.FREE) or (is_full and not names_a_second_finding)
    if word.istitle() and word[1:].isalpha():  # a new sentence, or a name such as Kerley
        if end is Edge.LEANING:
            return start is Edge.UNKNOWN or word.lower() in _FINDINGS
        return is_flowing and start is end is Edge.UNKNOWN
    # The case of the letters tells nothing.
    if start is Edge.BOUND or (end is Edge.LEANING and word.lower() not in _CLAUSE_OPENINGS) or is_flowing:
        return True
    return is_full and end is Edge.UNKNOWN and (start is Edge.UNKNOWN or word.lower() in _FINDINGS)


def _first_word(line: str) -> str:
    token = _TOKEN.match(line)
    return token[0] if token else ""


def _opening(line: str) -> Edge:
    word = _first_word(line).lower()
    if word in _CARRIES_ON or word in ",;:)./&":
        return Edge.BOUND
    return Edge.FREE if word in _OPENINGS or word in _CLAUSE_OPENINGS else Edge.UNKNOWN


def _has_capitals(line: str) -> bool:
    """Whether the writer uses both cases. A header does not count, as it may come from a template."""
    said = line[:LOOK_BACK].rpartition(":")[2]
    return said not in (said.lower(), said.upper())
