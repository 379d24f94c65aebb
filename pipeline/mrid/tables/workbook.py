"""The rows of an .xlsx workbook, with each cell as the text that a CSV would hold."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import IO, Any

import openpyxl

from mrid.errors import MridError
from mrid.files import Readable
from mrid.tables.cells import MAX_CELL_CHARACTERS, cell_too_long, moment_text
from mrid.tables.header import Row, best_header, missing_names

EXACT_BELOW = 1e15  # Excel keeps 15 digits of a number.
MAX_COLUMNS = 2_000
# Characters that XML cannot hold. By now `_x1024_` in a file's name can no longer be told from an escape.
ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F)_")

CHUNK_BYTES = 4 * MAX_CELL_CHARACTERS
# Only cells and rows that state their own address can go without moving the others.
BLANK_CELL = re.compile(rb'<(?:\w+:)?c r="[^"]*"[^<>]*(?:/>|>(?:<(?:\w+:)?v ?/>)?</(?:\w+:)?c>)')
BLANK_ROW = re.compile(rb'<(?:\w+:)?row r="[^"]*"[^<>]*(?:/>|>\s*</(?:\w+:)?row>)')
ROW_START = b'<row r="'


def read_workbook(path: Readable, content: bytes, required: Sequence[str]) -> list[Row]:
    """The one visible sheet that has the required columns, or else the sheet that comes closest."""
    try:
        sheets = _read_sheets(path, content)
    except MridError:
        raise
    except Exception as error:  # openpyxl meets damage with errors of every type.
        raise MridError(f"{path} is not an .xlsx workbook, or is damaged. Save it again as .xlsx or CSV.") from error
    missing = {title: len(missing_names(best_header(rows, required)[1], required)) for title, rows in sheets.items()}
    complete = [title for title, count in missing.items() if count == 0]
    if len(complete) > 1:
        raise MridError(f"{path} has several sheets with the columns ({', '.join(complete)}). Hide all but one.")
    return sheets[min(missing, key=missing.__getitem__)] if sheets else []


def _read_sheets(path: Readable, content: bytes) -> dict[str, list[Row]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and other things that hold no values.
        workbook = openpyxl.load_workbook(_without_blank_cells(path, content), read_only=True, data_only=True)
        sheets = {}
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the table short.
                sheets[sheet.title] = [_row_text(path, *row) for row in enumerate(sheet.iter_rows(), start=1)]
    return {title: rows for title, rows in sheets.items() if any(map(any, rows))}


def _without_blank_cells(path: Readable, content: bytes) -> io.BytesIO:
    """Formatting a whole row or column stores each of its cells, and openpyxl would make an object of every one."""
    slim = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as workbook, zipfile.ZipFile(slim, "w") as written:
        for name in workbook.namelist():
            with workbook.open(name) as part:
                is_text = re.search(r"worksheets/[^/]*\.xml$|sharedStrings\.xml$", name)
                written.writestr(name, b"".join(_filled(path, part)) if is_text else part.read())
    return slim


def _filled(path: Readable, part: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := part.read(CHUNK_BYTES):
        if len(chunk) == CHUNK_BYTES and b"<" not in chunk:
            raise cell_too_long(path)
        chunk = rest + chunk
        end = max(chunk.rfind(ROW_START), 0) or len(chunk)
        rows, rest = chunk[:end], chunk[end:]
        # Searching for a value is many times quicker than matching each cell.
        if not (rest and rows.startswith(ROW_START)) or b"</v>" in rows or b"</is>" in rows:
            yield BLANK_ROW.sub(b"", BLANK_CELL.sub(b"", rows))
    yield BLANK_ROW.sub(b"", BLANK_CELL.sub(b"", rest))


def _row_text(path: Readable, number: int, cells: Sequence[Any]) -> Row:
    if len(cells) > MAX_COLUMNS:
        raise MridError(f"{path}, row {number}: it has a value beyond the limit of {MAX_COLUMNS:,} columns. Delete it.")
    return [_cell_text(cell) for cell in cells]


def _cell_text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case str(text):
            return ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
        case bool(flag):
            return str(flag).upper()
        case int(number) | float(number) if abs(number) >= EXACT_BELOW:
            return f"{number:.14E}"
        case int(number) | float(number) if number == int(number):
            # The format 000 is how a sheet shows the number 7 as the id 007.
            zeros = re.fullmatch("0+", cell.number_format or "")
            return str(int(number)).zfill(zeros.end() if zeros else 0)
        case datetime() as moment:
            return moment_text(moment)
        case timedelta() as duration:
            return str(duration).zfill(8)
        case value:
            return str(value)
