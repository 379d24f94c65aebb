"""CSV files that are safe to open in a spreadsheet, where a cell that starts with = + - or @ runs as a formula."""

import csv
import re
from pathlib import Path

import pandas as pd

from mrid.files import atomic_path

# Text that already has apostrophes in front gets one more, so that taking one off always restores it.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)'*\s*[=+\-@]")
QUOTED_AS_FORMULA = re.compile(r'="([\w.-]*)"')


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write `table`, without its index, so that `read_table` gives its text back. Missing values become blank."""
    # Without the byte-order mark, Excel takes UTF-8 for a Windows encoding.
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        # Quoting all text keeps a semicolon or tab from starting a new cell where those are the delimiter.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(map(_protect, table.columns))
        writer.writerows(map(_protect, row) for row in table.itertuples(index=False, name=None))


def _protect(value: object) -> object:
    if isinstance(value, int | float) and not pd.isna(value):
        return value
    text = "" if pd.isna(value) is True else str(value)
    return f"'{text}" if FORMULA.match(text) else text


def unprotect(cell: str) -> str:
    """Undo the two ways of keeping text as text: an apostrophe before a formula's first sign, and ="007"."""
    if cell.startswith("'") and FORMULA.match(cell, 1):
        return cell[1:]
    quoted = QUOTED_AS_FORMULA.fullmatch(cell) if cell.startswith("=") else None
    return quoted[1] if quoted else cell
