"""A report's sections, and where one that is not about the film gives way to findings that have no header."""

import re
from collections.abc import Container
from typing import NamedTuple

from mrid.text.headers import SPELLINGS, find_headers
from mrid.text.identifiers import BLANK
from mrid.text.layout import DISEASE, LIST_MARK, as_prose, unwrap
from mrid.text.sentences import split_as_written

UNHEADED = "unheaded"
REPORTED = ("findings", "impression", "addendum", UNHEADED)

_DISEASE = re.compile(rf"(?!Mass\b|MASS\b){DISEASE}")  # That is a name too.
_PART = (
    r"(?:lungs?|lung fields|heart|cardi\w+|mediastin\w+|hil(?:a|um|ar)|pleura\w*|bones?|bony|osseous|skeleton|"
    r"soft tissues?|chest wall|airways?|trachea|diaphragms?|lines?|tubes?|(?:support )?devices?|pulmonary|parenchyma|"
    r"upper abdomen|pneumothorax|effusions?|consolidation|o?edema|atelectasis|pneumonia|fractures?|nodules?)"
)
# "Lungs: ...", "The heart is ...", "There is ..."
_DESCRIBES = re.compile(
    rf"\W*(?:(?:left |right )?{_PART}\b[\w/&, ]{{0,30}}:|"
    r"there (?:is|are|has been)\b(?! (?:a )?(?:clinical|concern|history))|"
    rf"(?:the |both )?{_PART}(?: \w+)? (?:is|are|appears?|remains?)\b)",
    re.IGNORECASE,
)
# Words for what a film looks like, which those who ask for one seldom use.
_FILM_WORDS = re.compile(
    r"\b(?:opacit\w+|opacification|air ?space|zones?|"
    r"silhouette|costophrenic|clear lungs|lungs clear|(?:is|are) seen)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(
    r"\?|^(?:previous|prior|recent|past)\b(?!.* (?:is|are|has|have) )|"
    r"\b(?:eval\w*|assess|rule out|r/o|exclude|query|please|check|history|hx|h/o|known|s/p|status post|post-?op\w*|"
    r"(?:year|yr)s?[- ]old|y/?o|presents?(?:ing)? with|presenting|admitted|concern for|"
    r"cough\w*|fevers?|febrile|pain|"
    r"dyspno?ea|breath\w*|sob|"
    r"hypoxi\w+|smok\w+|(?:days?|weeks?|months?|years?) ago|last (?:week|month|year))\b",
    re.IGNORECASE,
)
_NAMES_A_STUDY = re.compile(r"\b(?:prior|previous|compar\w+|stud(?:y|ies)|exams?|films?|available)\b", re.IGNORECASE)
_TITLE = re.compile(
    r"(?:(?:chest|thorax|x-? ?rays?|xr|cxr|radiographs?|radiography|films?|portable|mobile|pa|ap|lateral|lat|frontal|"
    r"erect|upright|supine|views?|single|one|two|and|of|the|\d+v?)\b\W*+)++",
    re.IGNORECASE,
)
# Dates and sizes have fewer digits, or other gaps.
_TELEPHONE = re.compile(
    r"(?:\(\d{3}\) ?|(?<![\d.-])(?:1-)?\d{3}[-. ])\d{3}[-. ]\d{4}(?![\d-])|(?:\+\d|\b0\d\d)(?:[ ()-]{0,2}\d){7,12}\b"
)
_OFFERS_CONTACT = re.compile(
    r"\W*(?:[\w -]{1,60}: ?[(+\d]|(?:for|if|should|to|please|call|contact|tel|telephone|phone|fax|pager)\b)",
    re.IGNORECASE,
)


class Section(NamedTuple):
    """`name` is UNHEADED or a key of `headers.SPELLINGS`. `lines` are unwrapped, with "" between paragraphs."""

    name: str
    lines: list[str]


def outline(report: str) -> list[Section]:
    """The sections of a report that has no markup, in order. What is plainly a letterhead or a title is left out."""
    opening, *headed = _under_headers(report)
    names = [section.name for section in headed]
    last_findings = max((at for at, name in enumerate(names) if name == "findings"), default=-1)
    sections = []
    if last_findings < 0 and not _is_letterhead(opening.lines, names):
        sections.append(Section(UNHEADED, _without_title(opening.lines) if headed else opening.lines))
    has_text = any(line for section in sections for line in section.lines)
    has_impression, concluded = "impression" in names, False
    for at, (name, lines) in enumerate(headed):
        if name == "diagnosis":  # what the patient came with, or what the film shows
            name = "impression" if has_text or len(headed) == 1 else "history"
        elif name == "comment" and not has_impression and at > last_findings:
            name = "impression"
        rest: list[str] = []
        if name not in REPORTED and at > last_findings:
            is_closing = concluded or (has_text and name not in ("comparison", "technique"))
            lines, rest = _divide(name, lines, is_closing)
        # An addendum is often signed or dated above its text.
        resumed = "addendum" if sections and sections[-1] == Section("addendum", []) else UNHEADED
        sections += [Section(name, lines), *([Section(resumed, rest)] if rest else [])]
        has_text = has_text or any(rest) or (name in REPORTED and any(lines))
        concluded = concluded or (name == "impression" and (last_findings >= 0 or len(sections) > 2))
    return sections


def body_and_addenda(text: str, *, signatures: bool = True) -> tuple[str, list[str]]:
    """The prose outside any addendum, and that of each. Headers such as `Comparison:` stay in it."""
    body: list[str] = []
    addenda = []
    for name, lines in _under_headers(text, (*REPORTED, "addendum_end", *([] if signatures else ["signature"]))):
        if name == "addendum":
            addenda.append(as_prose(lines))
        else:
            body += _divide(name, lines, is_closing=True)[1] if name == "signature" else lines
    return as_prose(body), addenda


def without_telephones(text: str) -> str:
    """Less each sentence that only says whom to call. In any other, the number is blanked as MIMIC's are."""
    if not _TELEPHONE.search(text):
        return text
    return " ".join(
        _TELEPHONE.sub(BLANK, sentence)
        for sentence in split_as_written(text)
        if _DISEASE.search(sentence) or not (_TELEPHONE.search(sentence) and _OFFERS_CONTACT.match(sentence))
    )


def _under_headers(report: str, names: Container[str] = SPELLINGS) -> list[Section]:
    sections = [Section(UNHEADED, [])]
    for line in unwrap(report):
        start = 0
        for header in (header for header in find_headers(line) if header.name in names):
            if before := line[start : header.start].strip(" |"):
                sections[-1].lines.append(before)
            sections.append(Section(UNHEADED if header.name == "addendum_end" else header.name, []))
            start = header.end
        if (rest := line[start:].strip(" |").removeprefix(":").lstrip()) or (not line and sections[-1].lines):
            sections[-1].lines.append(rest)
    return _with_addenda_whole(sections)


def _with_addenda_whole(sections: list[Section]) -> list[Section]:
    """An addendum may have its own findings and impression, which the report then has twice."""
    names, whole = [section.name for section in sections], sections[:1]
    for at, section in enumerate(sections[1:], start=1):
        last = whole[-1]
        is_second = section.name in names[:at] or (not any(last.lines) and section.name in names[at + 1 :])
        is_within = last.name == "addendum" and section.name in ("findings", "impression") and is_second
        whole.append(section._replace(name="addendum") if is_within else section)
        names[at] = whole[-1].name
    return whole


def _is_letterhead(lines: list[str], names: list[str]) -> bool:
    opens_the_report = bool(names) and names[0] in ("identity", "history", "indication", "technique")
    return opens_the_report and not any(line.endswith(".") or _DESCRIBES.match(line) for line in lines)


def _without_title(lines: list[str]) -> list[str]:
    first, *rest = split_as_written(lines[0]) if lines else [""]
    return [" ".join(rest), *lines[1:]] if _TITLE.fullmatch(first) else lines


def _describes(sentence: str, by_its_words: bool) -> bool:
    return bool(_DESCRIBES.match(sentence) or (by_its_words and _FILM_WORDS.search(sentence)))


def _divide(name: str, lines: list[str], is_closing: bool) -> tuple[list[str], list[str]]:
    """A section's own lines, and the findings that follow them.

    Below the report's text, only a plain description of the chest, or a disease after a signature, is more of it.
    """
    is_request = name in ("history", "indication")
    has_more_paragraphs = "" in lines[:-1]
    in_first_paragraph = True
    for row, line in enumerate(lines):
        in_first_paragraph = in_first_paragraph and bool(line)
        sentences = split_as_written(line)
        for at, sentence in enumerate(sentences):
            if name == "signature" and (row or at or sentence.startswith("I ")) and _DISEASE.search(sentence):
                is_over = True
            elif not (row or at):
                is_over = (
                    name == "comparison" and bool(_DESCRIBES.match(sentence)) and not _NAMES_A_STUDY.search(sentence)
                )
            elif _describes(sentence, is_request and not has_more_paragraphs) and not (
                is_request and _ASKS.search(sentence)
            ):
                is_over = True
            elif is_closing or name == "advice":
                is_over = False
            elif is_request:
                continues = in_first_paragraph and (has_more_paragraphs or LIST_MARK.match(lines[0]))
                is_over = not (at or continues or _ASKS.search(sentence) or (" " not in sentence and "" in lines))
            else:
                is_over = name in ("comparison", "technique") or not at
            if is_over:
                return [*lines[:row], " ".join(sentences[:at])], [" ".join(sentences[at:]), *lines[row + 1 :]]
    return lines, []
