"""Users' tables as they save them: CSV with any usual delimiter and encoding, .xlsx, Parquet or JSON Lines."""

import gzip
import re
import zlib
from collections.abc import Sequence

import pandas as pd

from mrid.errors import MridError
from mrid.files import Readable
from mrid.tables.cells import MAX_CELL_CHARACTERS, cell_too_long, tidy_cell
from mrid.tables.delimited import check_widths, decode, read_delimited
from mrid.tables.header import Row, best_header, check_header, column_names
from mrid.tables.records import is_json, read_json_records, read_parquet

GZIP_SIGNATURE = b"\x1f\x8b"
XLSX_SIGNATURE = b"PK\x03\x04"
PARQUET_SIGNATURE = b"PAR1\x15"
OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"
ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d+")


def read_table(path: Readable, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as typed, less the spaces around it, and "" when blank. The index is the row's number in the file.

    The header is the first row with all the `required` names. Those and the `optional` ones that exist are spelled
    as given here; other columns are in snake case, and left out when unnamed or named twice.
    """
    header, body = _read_rows(path, required, optional)
    for number, row in body.items():
        if max(map(len, row)) > MAX_CELL_CHARACTERS:
            raise cell_too_long(path, number)

    names = column_names(header, [*required, *optional])
    columns = {
        name: [tidy_cell(row[place]) if place < len(row) else "" for row in body.values()]
        for place, name in enumerate(names)
        if name and names.count(name) == 1
    }
    table = pd.DataFrame(columns, index=pd.Index(list(body), dtype="int64", name="row"), dtype="str")
    _check_ids(path, table, [name for name in (*required, *optional) if name.endswith("_id") and name in table])
    return table


def _read_rows(path: Readable, required: Sequence[str], optional: Sequence[str]) -> tuple[Row, dict[int, Row]]:
    """The header, and the rows below it by their numbers. Where the names are not a row, the first record is row 1."""
    content = _read_bytes(path)
    first_number, is_delimited = 1, False
    if content.startswith(XLSX_SIGNATURE):
        from mrid.tables.workbook import read_workbook  # openpyxl is slow to import.

        rows = read_workbook(path, content, required)
    elif content.startswith(PARQUET_SIGNATURE):
        rows, first_number = read_parquet(path, content), 0
    elif is_json(text := decode(path, content)):
        rows, first_number = read_json_records(path, text), 0
    else:
        rows, is_delimited = read_delimited(path, text, required), True

    position, header = best_header(rows if first_number else rows[:1], required)
    check_header(path, header, position + 1, required, optional)
    # Files that were joined end to end repeat their header.
    body = {
        number: row
        for number, row in enumerate(rows[position + 1 :], start=position + 1 + first_number)
        if row != header and any(cell.strip() for cell in row)
    }
    if is_delimited:
        check_widths(path, header, body)
    return header, body


def _read_bytes(path: Readable) -> bytes:
    try:
        content = path.read_bytes()
        if content.startswith(GZIP_SIGNATURE):
            content = gzip.decompress(content)
    except FileNotFoundError:
        raise MridError(f"{path} does not exist. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise MridError(f"{path} is damaged or cut short. Copy or download it again.") from None
    except OSError as error:
        raise MridError(f"Cannot read {path} ({error.strerror}). Give the path of a CSV or .xlsx file.") from None
    if content.startswith(OLD_EXCEL_SIGNATURE):
        raise MridError(f"{path} is an old .xls workbook, or has a password. Save it as plain .xlsx or as CSV.")
    return content


def _check_ids(path: Readable, table: pd.DataFrame, names: Sequence[str]) -> None:
    """Rounded ids would merge different patients into one."""
    for name in names:
        rounded = table.index[table[name].str.fullmatch(ROUNDED_NUMBER.pattern)]
        if len(rounded):
            raise MridError(
                f"{path}, row {rounded[0]}: a spreadsheet has rounded `{name}` to a number such as 1.23E+11, "
                "and digits are lost. Export the table again, with that column formatted as text."
            )
