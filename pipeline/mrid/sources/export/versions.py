"""One report from all of a study's rows, which may be lines, drafts, addenda or repeats."""

import re
from dataclasses import dataclass
from itertools import pairwise

from mrid.sources.cohort.studies import plain_id
from mrid.sources.export.ledger import Fate, Ledger
from mrid.sources.export.sheet import Sheet, SheetRow, Standing
from mrid.sources.export.studies import grouped
from mrid.text.headers import LONGEST_HEADER, Header, find_headers
from mrid.text.sections import MAX_REPORT_CHARACTERS

BLANK = "its report is blank"
WITHDRAWN = "its status, or that of another row of its study, says that it was cancelled or wrong"
UNKNOWN_STATUS = "its status is not known to mean a valid report; if it does, write `final` in its place"
UNFINISHED = "its status says that it is unfinished or out of date"
DRAFT = "it is preliminary, and another row is not"
CORRECTED = "another row of its study corrects it"
NO_ORIGINAL = "it is an addendum, and the report that it adds to is missing or was left out"
REPEATED = "another row of its study has the same text, or that and more"
CONFLICTING = "the study has different reports; keep one or, if they are its lines, number them in a column `line`"
MIXED_LINES = "the lines of its report differ in status; keep those of one whole version"
TOO_LONG = f"its report is over the limit of {MAX_REPORT_CHARACTERS:,} characters"
JOINED = "it is a line or an addendum, and is joined to its study's other rows"
ONLY_A_DRAFT = "it is preliminary, and its study has no final report"

SECTIONS = {"findings", "impression"}


@dataclass(frozen=True)
class _Version:
    rows: list[SheetRow]
    text: str

    @property
    def numbers(self) -> list[int]:
        return [row.number for row in self.rows]

    @property
    def standing(self) -> Standing:
        return self.rows[0].standing

    @property
    def bare_text(self) -> str:
        """Without the header that a column of findings gave it, which an addendum does not need."""
        return self.text.removeprefix("Findings: ")


def join_rows(rows: list[SheetRow], sheet: Sheet, ledger: Ledger) -> str | None:
    """The report or the labels, if there are any that can be trusted. Blank labels may mean a normal film."""

    def note(outcome: Fate, reason: str, versions: list[_Version]) -> None:
        ledger.rows(outcome, reason, (number for one in versions for number in one.numbers), rows[0].accession)

    def without(versions: list[_Version], reasons: list[str | None]) -> list[_Version]:
        for one, reason in zip(versions, reasons, strict=True):
            if reason:
                note(Fate.ROW_LEFT_OUT, reason, [one])
        return [one for one, reason in zip(versions, reasons, strict=True) if not reason]

    repeats = grouped(rows, lambda row: (row.line, row.standing, row.is_addendum, row.parts)).values()
    ledger.rows(Fate.ROW_LEFT_OUT, REPEATED, (row.number for _, *rest in repeats for row in rest), rows[0].accession)
    every = _versions([first for first, *_ in repeats], sheet)
    void = [one for one in every if one.standing <= Standing.UNKNOWN]
    versions = without(every, [_why_invalid(one, void, sheet) for one in every])
    standings = {one.standing for one in (*versions, *void) if not _is_addendum(one)}
    versions = without(versions, [_why_replaced(one, standings) for one in versions])
    has_original = not all(map(_is_addendum, versions))
    versions = without(versions, [REPEATED if is_one else None for is_one in _are_superseded(versions)])

    originals = [one for one in versions if not _is_addendum(one)]
    if not has_original:
        originals = [one for one in versions if _holds_its_original(one) and not void]
    elif not originals:  # An addendum gave it again.
        originals = [max(versions, key=lambda one: len(one.text))]
    addenda = (_under("Addendum", one.bare_text) for one in versions if one not in originals)
    report = "\n\n".join([*(one.text for one in originals), *addenda])
    faults = {
        MIXED_LINES: sheet.numbers_lines and _splits_one_report(every),
        NO_ORIGINAL: not originals,
        CONFLICTING: len(originals) > 1,
        TOO_LONG: len(report) > MAX_REPORT_CHARACTERS,
    }
    if reason := next(filter(faults.get, faults), None):
        note(Fate.ROW_LEFT_OUT, reason, versions)
        return None
    if sum(len(one.rows) for one in versions) > 1:
        note(Fate.ROW_NOTED, JOINED, versions)
    note(Fate.ROW_NOTED, ONLY_A_DRAFT, [one for one in originals if one.standing == Standing.PRELIMINARY])
    return report


def _why_invalid(version: _Version, void: list[_Version], sheet: Sheet) -> str | None:
    reasons = {
        UNKNOWN_STATUS: version.standing == Standing.UNKNOWN,
        WITHDRAWN: any(_withdraws(one, version) for one in void),
        UNFINISHED: version.standing == Standing.UNFINISHED,
        BLANK: not (version.text or sheet.has_labels),
    }
    return next(filter(reasons.get, reasons), None)


def _why_replaced(version: _Version, standings: set[Standing]) -> str | None:
    """`standings` are those of the study's reports, even void ones: a draft never stands in for those."""
    if version.standing == Standing.PRELIMINARY and standings - {Standing.PRELIMINARY}:
        return DRAFT
    is_final = version.standing == Standing.FINAL and not _is_addendum(version)
    return CORRECTED if is_final and Standing.CORRECTED in standings else None


def _versions(rows: list[SheetRow], sheet: Sheet) -> list[_Version]:
    """Each row is one, except that the numbered lines of a report make one together."""
    groups = []
    for same in grouped(rows, lambda row: (row.standing, row.is_addendum)).values():
        by_line = {line: row for row in same if (line := _line(row)) is not None}
        lines = [by_line[line] for line in sorted(by_line)]
        groups += [lines] if 1 < len(lines) == len(same) and _are_lines(lines, sheet) else [[row] for row in same]
    return [_Version(group, _text(group, sheet)) for group in groups]


def _line(row: SheetRow) -> int | None:
    return int(line) if (line := plain_id(row.line)).isdecimal() else None


def _are_lines(rows: list[SheetRow], sheet: Sheet) -> bool:
    """A column such as `seq` may as well number whole versions, so there the text must show that it runs on."""
    texts = ["\n".join(filter(None, row.parts)) for row in rows]
    sections = [SECTIONS & {header.name for header in _headers(text)} for text in texts]
    is_repeated = [sum(name in found for found in sections) > 1 for name in SECTIONS]
    if sheet.numbers_lines:
        return not all(is_repeated)
    if any(is_repeated):
        return False
    columns = list(zip(*(row.parts for row in rows), strict=True))
    # A database's join repeats the impression beside each line of the findings.
    repeats_the_impression = any(
        header == "Impression" and cells[0] and len(set(cells)) == 1
        for header, cells in zip(sheet.columns.values(), columns, strict=True)
    )
    breaks_a_sentence = not texts[0].islower() and any(
        before[-1:] not in ".!?" and after[:1].islower() for before, after in pairwise(texts)
    )
    goes_on_to_the_impression = "impression" not in sections[0] and "impression" in map(_opening_header, texts)
    return repeats_the_impression or breaks_a_sentence or goes_on_to_the_impression


def _splits_one_report(versions: list[_Version]) -> bool:
    """Some of a report's lines have another status than the rest, so that no status has the whole text."""
    originals = [one for one in versions if not _is_addendum(one) and _line(one.rows[0]) is not None]
    return len({one.standing for one in originals}) > 1 and len({_line(one.rows[0]) for one in originals}) > 1


def _withdraws(void: _Version, other: _Version) -> bool:
    """A sheet of messages has a row for the report, and another, with that text or none, for its withdrawal."""
    if _words(void.text) == _words(other.text):
        return True
    is_notice = void.standing == Standing.MISFILED or (void.standing == Standing.WITHDRAWN and not void.text)
    return is_notice and other.numbers[0] < void.numbers[0]


def _text(lines: list[SheetRow], sheet: Sheet) -> str:
    if sheet.has_labels:
        return "|".join(filter(None, (row.parts[0] for row in lines)))
    text = ""
    for place, header in enumerate(sheet.columns.values()):
        cells = [row.parts[place] for row in lines]
        part = cells[0] if len(set(cells)) == 1 else "\n".join(cells).strip()
        # A whole report may have its impression in another column too.
        if part and not (header and text and _opens_a_section_of(part, text)):
            text += f"\n\n{_under(header, part)}"
    return text.strip()


def _opens_a_section_of(part: str, text: str) -> bool:
    """The place counts: `Pneumothorax` is not said by `No pneumothorax`."""
    starts = [0, *(at for header in _headers(text) for at in (header.start, header.end))]
    return any(_words(text[start:MAX_REPORT_CHARACTERS]).startswith(_words(part)) for start in starts)


def _headers(text: str) -> list[Header]:
    lines = re.finditer(r"[^\s*#=-].*", text[:MAX_REPORT_CHARACTERS])
    return [
        Header(name, line.start() + start, line.start() + end)
        for line in lines
        for name, start, end in find_headers(line[0])
    ]


def _words(text: str) -> str:
    return " ".join(text.split())


def _opening_header(text: str) -> str | None:
    first_line = text.lstrip("*#=- \n").partition("\n")[0][: 2 * LONGEST_HEADER]
    return next((header.name for header in _headers(first_line) if header.start == 0), None)


def _under(header: str, text: str) -> str:
    return text if not header or _opening_header(text) == header.lower() else f"{header}: {text}"


def _is_addendum(version: _Version) -> bool:
    return version.rows[0].is_addendum or _opening_header(version.bare_text) == "addendum"


def _holds_its_original(addendum: _Version) -> bool:
    """Some systems keep one row for a study, and put each addendum above or below its report."""
    headers = _headers(addendum.bare_text)
    if not (marks := [header for header in headers if header.name == "addendum"]):
        return {header.name for header in headers} >= SECTIONS
    return _opening_header(addendum.bare_text) != "addendum" or any(
        header.name == "findings" and addendum.bare_text[marks[-1].end : header.start].strip() for header in headers
    )


def _are_superseded(versions: list[_Version]) -> list[bool]:
    """Some systems give the whole report again with each addendum, before or after it."""
    if len(versions) < 2:
        return [False] * len(versions)
    longest = max(versions, key=lambda one: len(one.text))
    is_amended = longest.rows[0].is_addendum or any(header.name == "addendum" for header in _headers(longest.text))

    def is_within(text: str) -> bool:
        return _opens_a_section_of(text, longest.text) if is_amended else _words(text) == _words(longest.text)

    return [one is not longest and is_within(one.text) for one in versions]
