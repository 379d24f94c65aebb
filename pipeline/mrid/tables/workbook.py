"""The rows of an .xlsx workbook, with each cell as the text that a CSV would hold."""

import io
import re
import warnings
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from mrid.errors import MridError
from mrid.files import Readable
from mrid.tables.header import Row, best_header, missing_names

EXACT_BELOW = 1e15  # Excel keeps 15 digits of a number.


def read_workbook(path: Readable, content: bytes, required: Sequence[str]) -> list[Row]:
    """The one visible sheet that has the required columns, or else the sheet that comes closest."""
    try:
        sheets = _read_sheets(content)
    except Exception as error:  # openpyxl meets damage with errors of every type.
        raise MridError(f"{path} is not an .xlsx workbook, or is damaged. Save it again as .xlsx or CSV.") from error
    missing = {title: len(missing_names(best_header(rows, required)[1], required)) for title, rows in sheets.items()}
    complete = [title for title, count in missing.items() if count == 0]
    if len(complete) > 1:
        raise MridError(f"{path} has several sheets with the columns ({', '.join(complete)}). Hide all but one.")
    return sheets[min(missing, key=missing.__getitem__)] if sheets else []


def _read_sheets(content: bytes) -> dict[str, list[Row]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about styles and other things that hold no values.
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {}
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the table short.
                sheets[sheet.title] = [[_cell_text(cell) for cell in row] for row in sheet.iter_rows()]
    return {title: rows for title, rows in sheets.items() if any(map(any, rows))}


def _cell_text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case str(text):
            return re.sub(r"\r\n?", "\n", unescape(text))
        case bool(flag):
            return str(flag).upper()
        case int(number) | float(number) if abs(number) >= EXACT_BELOW:
            return f"{number:.14E}"
        case int(number) | float(number) if number == int(number):
            # The format 000 is how a sheet shows the number 7 as the id 007.
            zeros = re.fullmatch("0+", cell.number_format or "")
            return str(int(number)).zfill(zeros.end() if zeros else 0)
        case datetime() as moment if moment.time() == time():
            return moment.date().isoformat()
        case timedelta() as duration:
            return str(duration).zfill(8)
        case value:
            return str(value)
