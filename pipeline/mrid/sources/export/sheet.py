"""A radiology system's sheet of reports: which columns hold the text, and what each row's statuses say of it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import chain
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.sources.cells import user_columns
from mrid.sources.label_reports import are_labels
from mrid.sources.source import rows as row_numbers
from mrid.tables.header import column_names
from mrid.tables.read import read_table

LABELS = "findings"
# For each part, the first of its names that has any text is read.
BODY_NAMES = (
    *("report", "report_text", "full_report", "final_report", "radiology_report", "report_body", "report_content"),
    *(LABELS, "findings_text", "finding", "narrative", "result_text", "note_text", "text", "body", "interpretation"),
    *("result", "results"),
)
IMPRESSION_NAMES = ("impression", "impressions", "impression_text", "conclusion", "conclusions", "opinion")
ADDENDUM_NAMES = ("addendum", "addenda", "addendum_text")
PARTS = (BODY_NAMES, IMPRESSION_NAMES, ADDENDUM_NAMES)
PATIENT_NAMES = (
    *("patient_id", "mrn", "patient_mrn", "medical_record_number", "medical_record_no", "record_number"),
    *("patient_number", "patient_no", "hospital_number", "hospital_no"),
)
LINE_NAMES = ("line", "line_number", "line_no", "line_num")
SEQUENCE_NAMES = ("sequence", "sequence_number", "seq", "seq_no")
KNOWN_NAMES = (*chain(*PARTS), *PATIENT_NAMES, *LINE_NAMES, *SEQUENCE_NAMES, "status", "report_status", "result_status")
# These are matched against a name's letters. A patient's status, or a bill's, says nothing of the report.
STATUS_NAME = re.compile(
    r"(?:diagnostic|report|result|observation|doc|document|completion|note|order|exam|study|procedure|ob[rx]|hl|fhir|"
    r"sign|signing|read|reading|verification|approval)*status(?:code|name|text|desc|description)?"
)
TYPE_NAME = re.compile(r"(?:report|result|note|doc|document)?type")


class Standing(IntEnum):
    """What a row's statuses say of its report. Of several that are said of one row, the least holds."""

    MISFILED = 0  # It also withdraws what was sent before it.
    WITHDRAWN = 1
    UNKNOWN = 2
    UNFINISHED = 3
    PRELIMINARY = 4
    CORRECTED = 5
    FINAL = 6


ADDENDUM = ("b", "addendum", "addenda", "addended", "appended")
# The letters are those of HL7 v2's tables 0085, 0123 and 0271; of two meanings, as for A, the lesser is taken. The
# words are FHIR's for a DiagnosticReport, and what radiology systems show for the same.
WORDS = {
    Standing.MISFILED: "w d wrong",
    Standing.WITHDRAWN: "x cancel cancelled canceled deleted void voided retracted withdrawn rejected error",
    Standing.UNFINISHED: "a i m n o r s di do in ip pa registered partial modified ordered scheduled pending progress "
    "incomplete dictated documented transcribed draft pre unsigned unverified superseded",
    Standing.PRELIMINARY: "p prelim preliminary provisional interim wet",
    Standing.CORRECTED: "c corrected correction amended revised edited",
    Standing.FINAL: "f u v au la cm final finalized finalised signed esigned verified auth authenticated authorized "
    f"authorised approved validated released reported resulted read complete completed current {' '.join(ADDENDUM)}",
}
STANDINGS = {word: standing for standing, words in WORDS.items() for word in words.split()}
BESIDE_THE_POINT = re.compile(r"\b(?:reports?|results?|exam|legally|electronically|off|hl7\d*)\b|\be-(?=sign)")


@dataclass(frozen=True)
class SheetRow:
    """`parts` has a cell for each of the sheet's text columns."""

    number: int
    accession: str
    patient_id: str
    line: str
    standing: Standing
    is_addendum: bool
    parts: tuple[str, ...]


@dataclass(frozen=True)
class Sheet:
    """`columns` maps each text column to the header that its cells get in the report, or "".

    Unless `numbers_lines`, the rows' numbers may be those of lines or of whole versions.
    """

    key: str
    rows: list[SheetRow]
    columns: dict[str, str]
    has_labels: bool
    numbers_lines: bool
    table: pd.DataFrame


def read_sheet(path: Path, key: str, text_columns: Sequence[str] = ()) -> Sheet:
    """`text_columns` are joined in their order. With none, the report's columns are found by their names."""
    named = [key, *text_columns]
    if len(set(column_names(named, named))) < len(named):
        raise MridError("--key and each --text must name a different column.")
    table = read_table(path, named, [name for name in KNOWN_NAMES if column_names([name], named)[0] not in named])
    if table.empty:
        raise MridError(f"{path} has a header but no rows. Export it again.")
    written, table = table, user_columns(table, list(table.columns))
    others = table.drop(columns=key)

    def first_filled(names: Sequence[str]) -> str:
        return next((name for name in names if name in others and (others[name] != "").any()), "")

    def cells(names: Sequence[str]) -> list[str]:
        name = first_filled(names)
        return table[name].tolist() if name else [""] * len(table)

    chosen = text_columns or [name for name in map(first_filled, PARTS) if name]
    if not chosen:
        raise MridError(
            f"{path} has no column of reports that is named `report`, `findings`, `impression` or the like. "
            "Name the column with --text."
        )
    if not text_columns:
        _check_no_text_is_lost(others, chosen, path)
    has_labels = not text_columns and chosen == [LABELS] and _holds_labels(table[LABELS], path)
    # Among labels, NA is unknown and a blank may be normal.
    parts = zip(*((written if has_labels else table)[name].tolist() for name in chosen), strict=True)
    details = map(cells, (PATIENT_NAMES, LINE_NAMES + SEQUENCE_NAMES))
    statuses = zip(*_statuses(others.drop(columns=list(chosen))), strict=True)
    columns = (table.index.tolist(), table[key].tolist(), *details, *statuses, parts)
    rows = [SheetRow(*row) for row in zip(*columns, strict=True)]
    headers = {name: "" if has_labels else _header(name) for name in chosen}
    return Sheet(key, rows, headers, has_labels, bool(first_filled(LINE_NAMES)), table)


def _check_no_text_is_lost(table: pd.DataFrame, chosen: Sequence[str], path: Path) -> None:
    """One column is read for each part of a report. Another may repeat some of it, or hold a word such as `Normal`."""
    for names in PARTS:
        read = next((name for name in names if name in chosen), None)
        for other in table.columns.intersection(names) if read else ():
            says_more = (table[other].str.len() > table[read].str.len()) & table[other].str.contains(r"[\s.]")
            if says_more.any():
                raise MridError(
                    f"{path}: `{read}` and `{other}` could each hold the report, and `{other}` says more in "
                    f"{row_numbers(table.index[says_more])}. Name each column to read with --text, in order."
                )


def _statuses(table: pd.DataFrame) -> list[tuple[Standing, bool]]:
    """Every column of statuses counts. One with an unusual name is known by calling some report final."""
    statuses, types = [], []
    for name, cells in table.items():
        letters = re.sub(r"[\W\d_]", "", name)
        if STATUS_NAME.fullmatch(letters) or ("status" in letters and cells.str.fullmatch("(?i)f|final|signed").any()):
            statuses.append(name)
        elif TYPE_NAME.fullmatch(letters):
            types.append(name)
    return list(map(_read_statuses, table[statuses].to_numpy(), table[types].to_numpy()))


def _read_statuses(statuses: Iterable[str], types: Iterable[str]) -> tuple[Standing, bool]:
    """A row's standing, and whether it is an addendum. With no status, it is final.

    A column of `types` mostly holds such things as `Chest PA`, and a status may end in `by Dr Roe`. In those, only the
    known words count, and no codes.
    """
    parts = [cell.lower().partition(" by ") for cell in statuses if cell]
    words = [word for status, _, _ in parts for word in _words(status) or [""]]
    prose = (*types, *(rest for _, _, rest in parts))
    words += [word for text in prose for word in _words(text) if len(word) > 3 and word in STANDINGS]
    standing = min((STANDINGS.get(word, Standing.UNKNOWN) for word in words), default=Standing.FINAL)
    return standing, any(word in ADDENDUM for word in words)


@lru_cache(maxsize=4096)
def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", BESIDE_THE_POINT.sub(" ", cell.lower().replace("_", " ")))


def _header(column: str) -> str:
    """A whole report gets none: under `Findings:`, the history that it opens with would pass for findings."""
    [name] = column_names([column], KNOWN_NAMES)
    headers = {"Findings": name.startswith("finding"), "Impression": name in IMPRESSION_NAMES}
    return next(filter(headers.get, headers), "Addendum" if name in ADDENDUM_NAMES else "")


def _holds_labels(cells: pd.Series, path: Path) -> bool:
    """`Edema|Pleural effusion`, as opposed to a report's section of that name."""
    is_label = are_labels(cells[cells != ""])
    if 0.5 < is_label.mean() < 1:
        raise MridError(
            f"{path}: most of the column findings lists labels, but {row_numbers(is_label.index[~is_label])} "
            "cannot be read as such. Correct those, or add `--text findings` if the column holds reports."
        )
    return bool(is_label.all())
