"""Finding the findings and the impression in a report.

`mimic_sections` follows the official MIMIC-CXR parser (MIT-LCP/mimic-cxr, `txt/section_parser.py`), quirks included,
so that our text is the text of other papers. `free_sections` reads reports as other hospitals write them.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from mrid.errors import MridError

MAX_REPORT_CHARACTERS = 50_000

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
PARAGRAPH_BREAK = "\n \n"

FREE_NAMES = {
    **EXACT_NAMES,
    "ndication": "indication",
    "indications": "indication",
    "impressions": "impression",
    "conclusions": "impression",
    "findings & impression": "impression",
    "findings / impression": "impression",
    "comments": "comment",
    "electronically signed by": "signature",
    "signed by": "signature",
}
_FREE_NAME = "|".join(re.escape(name).replace(r"\ ", "[ ]+") for name in sorted(FREE_NAMES, key=len, reverse=True))
FREE_HEADER = re.compile(
    rf"(?<![\w/])(?P<name>{_FREE_NAME})\**[ \t]*(?:(?P<colon>:)\**|(?P<dash>[-\u2013\u2014](?=\s))|$)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)


@dataclass(frozen=True)
class Sections:
    """Each is None when the report lacks it."""

    findings: str | None = None
    impression: str | None = None
    last_paragraph: str | None = None

    @property
    def text(self) -> str | None:
        """What the model learns from: findings, then impression, on one line."""
        return " ".join(f"{self.findings or ''} {self.impression or ''}".split()) or None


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
    """Sections under headers in any case, on their own lines or inline. A report with no header is used whole."""
    report = _prepare(report)
    if banner := MIMIC_BANNER.search(report):
        if (official := mimic_sections(report)).text:
            return official
        report = report[banner.end() :]
    bodies: dict[str, list[str]] = {}
    (_, opening), *sections = named_sections(report)
    for name, body in sections:
        bodies.setdefault(name, []).append(body)
    if "findings" not in bodies and "impression" not in bodies:
        bodies["findings"] = [opening]
    return Sections(_join(bodies.get("findings", [])), _join(bodies.get("impression", [])))


def named_sections(report: str) -> list[tuple[str, str]]:
    """What comes before any header, with no name, and then each section under its header's usual name."""
    headers = _free_headers(report)
    names = ["", *(FREE_NAMES[" ".join(header["name"].lower().split())] for header in headers)]
    starts, ends = [0, *(header.end() for header in headers)], [*(header.start() for header in headers), len(report)]
    return [(name, report[start:end]) for name, start, end in zip(names, starts, ends, strict=True)]


def given_sections(findings: str, impression: str) -> Sections:
    """Sections that a dataset keeps apart. Nothing in them is taken for a header."""
    return Sections(_join([findings]), _join([impression]))


def _prepare(report: str) -> str:
    if len(report) > MAX_REPORT_CHARACTERS:
        raise MridError(
            f"A report has {len(report):,} characters, and the limit is {MAX_REPORT_CHARACTERS:,}. "
            "Check that it is one report, and shorten it."
        )
    return report.replace("\r\n", "\n").replace("\r", "\n")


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


def _free_headers(report: str) -> list[re.Match[str]]:
    """Tell headers from prose such as "with these findings: ..." by where they stand and how they are written."""
    headers: list[re.Match[str]] = []
    for match in FREE_HEADER.finditer(report):
        before = report[max(match.start() - 80, 0) : match.start()].rstrip(" \t*#\xa0")
        opens_line = not before or before.endswith("\n")
        capital = match["name"][0].isupper()
        if match["colon"]:
            all_lower_case = bool(headers) and headers[-1]["name"].islower()
            is_header = opens_line or before[-1] in ".!?;:|" or capital or all_lower_case
        else:
            is_header = opens_line or bool(match["dash"] and capital and before[-1] == ".")
        if is_header:
            headers.append(match)
    return headers


def _join(bodies: list[str]) -> str | None:
    text = "\n".join(body.strip().strip("*#|").strip() for body in bodies).strip()
    return text if any(character.isalnum() for character in text) else None
