"""A cell's text, which is the same whichever kind of file it came from."""

import re
from datetime import datetime, time

from mrid.errors import MridError
from mrid.files import Readable
from mrid.tables.writer import unprotect

MAX_CELL_CHARACTERS = 1_000_000
# How Excel stores a tab or a line break. Many converters leave it in. Other codes are met in file names.
ESCAPED_BREAK = re.compile(r"_x(000[9A-D])_", re.IGNORECASE)


def tidy_cell(cell: str) -> str:
    if "_" in cell:
        cell = ESCAPED_BREAK.sub(lambda found: chr(int(found[1], 16)), cell)
    if "\r" in cell:
        cell = re.sub(r"\r+\n|\r", "\n", cell)
    # Text pasted from a web page or a word processor has no-break spaces, which look like any other.
    return unprotect(cell.replace("\xa0", " ").strip())


def moment_text(moment: datetime) -> str:
    return moment.date().isoformat() if moment.time() == time() else str(moment)


def cell_too_long(path: Readable, row: int | None = None) -> MridError:
    place = path if row is None else f"{path}, row {row}"
    return MridError(
        f"{place}: a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or look for a quotation mark that is never closed."
    )
