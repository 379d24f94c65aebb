"""Finding the findings, the impression and the indication in a report.

`mimic_sections` follows the official MIMIC-CXR parser (MIT-LCP/mimic-cxr, `txt/section_parser.py`), quirks included,
so that our text is the text of other papers. `free_sections` reads reports as other hospitals write them.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from mrid.errors import MridError
from mrid.text.addenda import amended
from mrid.text.layout import as_prose, is_stopped, unwrap
from mrid.text.markup import without_markup
from mrid.text.outline import UNHEADED, body_and_addenda, outline, without_telephones
from mrid.text.reading.terms import packaged_lexicon
from mrid.text.sentences import split_as_written, split_sentences

MAX_REPORT_CHARACTERS = 20_000

SPELLINGS = {
    "impression": "conclusion; findings and impression; findings/impression; findings/ impression; impresson; "
    "imprression; imoression; impressoin; imprssion; impresion; imperssion; mpression; impession; ndication",
    "findings": "chest, two views; reference findings; finding; findins; findindgs; findgings; findngs; findnings; "
    "finidngs",
    "comparison": "comparisons; reference exam; comparison exam; comparison film; comparision; comparsion; "
    "comparrison; comparisions",
    "indication": "reason for examination; reason for exam; clinical indication; idication",
    "history": "clinical history; clinical information; patient history; pfi",
    "examination": "exam; type of examination",
    "recommendations": "recommendation; recommendation(s)",
    "wet read": "wetread",
}
EXACT_NAMES = {
    **{name: name for name in (*SPELLINGS, "preamble", "technique", "notification", "addendum", "date", "comment")},
    **{spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings.split("; ")},
}
NAMES_INSIDE = ("impression", "findings", "history", "comparison", "addendum")
VIEW_NAME = re.compile(
    "chest|portable|pa and lat|lateral and pa|ap and lateral|lateral and ap|frontal and|two views|frontal view|"
    "pa view|ap view|one view|lateral view|bone window|frontal upright|frontal semi-upright|ribs"
)
MIMIC_HEADER = re.compile(r"\n ([A-Z ()/,-]+):\s")
MIMIC_BANNER = re.compile(r"^ *FINAL REPORT *$", re.MULTILINE)
UNINDENTED = re.compile(r"\n\S")  # MIMIC starts every line with a space
PLAIN_WRAP = re.compile(r"(?<=\S)\n (?=[a-z])")
MORE_THAN_A_WRAP = re.compile(r"\n(?:(?<!\.\n) *+(?![a-z_])| *+[^\w\n])")
PARAGRAPH_BREAK = "\n \n"

# What databases, spreadsheets and templates leave where there is no text.
PLACEHOLDER = re.compile(
    r"(?:\W*+(?:none|nil|null|nan|nat|(?<=\\)n|n/?a|n\.a|undefined|blank|empty|pending|tbd|x{3,}|"
    r"(?<=#)(?:name|ref|value|num|div/0|error|spill)|"
    r"not (?:available|applicable|provided|given|reported)|"
    r"no (?:report|text)(?: available)?|report (?:pending|to follow)|"
    r"(?:as|see) (?:above|below)|\d+|_+)\b)*+\W*+",
    re.IGNORECASE,
)

REQUEST_SECTIONS = ("indication", "history")
LONGEST_COINCIDENCE = 3  # words
# "Provisional findings impression", which the official parser files under history.
_PROVISIONAL = re.compile(r"\bpfi\W*?:", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Sections:
    """Each is None when the report lacks it."""

    findings: str | None = None
    impression: str | None = None
    last_paragraph: str | None = None

    @property
    def text(self) -> str | None:
        """What the model learns from: findings, then impression, on one line."""
        return " ".join(filter(None, map(_on_one_line, (self.findings, self.impression)))) or None


def mimic_sections(report: str) -> Sections:
    """The sections that the official MIMIC-CXR parser selects."""
    parts = [
        (name, body)
        for name, body in _split(_prepare(report))
        if body.strip() or name not in ("findings", "impression")
    ]
    last = {name: body.strip() for name, body in parts}
    if "findings" in last or "impression" in last:
        return Sections(last.get("findings"), last.get("impression"))
    _, found, rest = parts[-1][1].partition(PARAGRAPH_BREAK)
    return Sections(last_paragraph=rest.strip() if found else None)


def free_sections(report: str) -> Sections:
    """What a report says of its film, whatever its layout and markup. An addendum corrects the rest, and follows it."""
    report = _prepare(report)
    if (banner := MIMIC_BANNER.search(report)) and not UNINDENTED.search(report, banner.end()):
        if (official := mimic_sections(report)).text:
            return official
        report = report[banner.end() :]
    sections = outline(without_markup(report))

    def said_under(*names: str) -> list[str]:
        return [as_prose(section.lines) for section in sections if section.name in names]

    return _reported(said_under("findings", UNHEADED), said_under("impression"), said_under("addendum"))


def whole_report(report: str) -> str:
    """All of it on one line, headers and history included."""
    return _of_prose([as_prose(unwrap(without_markup(_prepare(report))))], []).findings or ""


def given_sections(findings: str, impression: str) -> Sections:
    """Sections that a dataset keeps apart. They lose markup, signatures, telephone numbers and what is overruled."""
    (first, early), (second, late) = (
        body_and_addenda(without_markup(section), signatures=False) for section in (findings, impression)
    )
    return _reported([first], [second], early + late)


def find_indication(report: str) -> str:
    """Why the film was asked for. Only the opening of each such section counts, as unheaded findings may follow."""
    # Above MIMIC's banner are addenda and wet reads, which are findings.
    sections = outline(_PROVISIONAL.sub("Impression:", without_markup(MIMIC_BANNER.split(report)[-1])))
    has_findings = any(name == "findings" for name, _ in sections)
    parts: list[str] = []
    for name, lines in takewhile(lambda section: section.name not in ("findings", "impression"), sections):
        if name in REQUEST_SECTIONS:
            *earlier, last = list(takewhile(bool, lines)) or [""]
            first = f"{as_prose(earlier)} {last}".strip()
            parts += [first] if "" in lines or has_findings else split_as_written(first)[:1]
    return " ".join(parts)


def without_findings(indication: str, text: str | None) -> str | None:
    """`indication` on one line, less any sentence that it shares with the study's `text`."""
    reported = [words for sentence in split_sentences(text or "") if (words := _words(sentence))]
    kept = [
        sentence
        for sentence in split_as_written(indication)
        if (words := _words(sentence)) and not any(_overlap(words, other) for other in reported)
    ]
    return " ".join(kept) or None


def _on_one_line(section: str | None) -> str:
    """Only MIMIC's sections still have line breaks. Nearly all are plain wraps, which need no closer look."""
    if not section:
        return ""
    if "\n" in section and MORE_THAN_A_WRAP.search(section):
        return as_prose(unwrap(PLAIN_WRAP.sub(" ", section)))
    line = " ".join(section.split())
    return line if is_stopped(line) else as_prose([line])


def _reported(findings: list[str], impression: list[str], addenda: list[str]) -> Sections:
    body = findings + impression
    texts = list(map(without_telephones, amended(body, addenda, packaged_lexicon()) if any(addenda) else body))
    return _of_prose(texts[: len(findings)], texts[len(findings) :])


def _of_prose(findings: list[str], impression: list[str]) -> Sections:
    kept = ([text for text in texts if not PLACEHOLDER.fullmatch(text)] for texts in (findings, impression))
    return Sections(*(" ".join(texts) or None for texts in kept))


def _prepare(report: str) -> str:
    if len(report) > MAX_REPORT_CHARACTERS:
        raise MridError(
            f"A report has {len(report):,} characters, and the limit is {MAX_REPORT_CHARACTERS:,}. "
            "Check that it is one report, and shorten it."
        )
    return re.sub(r"\r\n?", "\n", report) if "\r" in report else report


def _split(report: str) -> list[tuple[str, str]]:
    header = MIMIC_HEADER.search(report)
    if header is None:
        return [("full report", report)]
    parts = [("preamble", report[: header.start(1)])]
    while header:
        name, start = header[1], header.end()
        header = MIMIC_HEADER.search(report, start)
        parts.append((_official_name(name), report[start : header.start() if header else None]))
    return parts


@lru_cache(maxsize=4096)
def _official_name(header: str) -> str:
    name = header.lower().strip()
    if name in EXACT_NAMES:
        return EXACT_NAMES[name]
    inside = next((known for known in NAMES_INSIDE if known in name), None)
    return inside or ("findings" if VIEW_NAME.search(name) else name)


def _overlap(asked: str, reported: str) -> bool:
    """A few words, such as "pneumonia", recur by chance. To drop them then would tell the model the answer."""
    shorter, longer = sorted((asked, reported), key=len)
    return shorter in longer and len(shorter.split()) > LONGEST_COINCIDENCE


def _words(sentence: str) -> str:
    """Between spaces, so that one is in another only as whole words."""
    words = _WORD.findall(sentence.lower())
    return f" {' '.join(words)} " if words else ""
