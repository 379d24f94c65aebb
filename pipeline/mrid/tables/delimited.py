"""The rows of a text table, with whichever encoding and delimiter it was saved."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import chardet

from mrid.console import say
from mrid.errors import MridError
from mrid.files import Readable
from mrid.tables.cells import MAX_CELL_CHARACTERS, cell_too_long
from mrid.tables.header import Row, best_header, missing_names

WINDOWS = "cp1252"
READ = ["ascii", "utf-8", "utf-8-sig", WINDOWS, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# Other scripts are looked for only to be refused, since a table has too little prose to tell them from each other.
# Left to choose among every encoding, the library takes Western tables for Baltic or Turkish ones.
REFUSED = ["gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1253", "cp1255"]
SAVE_AS_UTF8 = 'Save it as "CSV UTF-8" or as .xlsx.'

DELIMITERS = ",;\t|"
HEADER_SEARCH_CHARACTERS = 1 << 17
EXCEL_DELIMITER_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)


def decode(path: Readable, content: bytes) -> str:
    """No character is ever replaced: two ids that differ only there would become one."""
    encoding = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=READ + REFUSED,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise MridError(f"{path} is not a text table, or is damaged. {SAVE_AS_UTF8}")
    # Two files that were joined can hold one patient's id in both encodings.
    if encoding not in READ or (encoding == WINDOWS and not content.decode("utf-8", "ignore").isascii()):
        raise MridError(f"{path}: the encoding is not UTF-8, UTF-16 or Windows-1252, or is mixed. {SAVE_AS_UTF8}")
    if encoding == WINDOWS:
        say(f"{path} is not UTF-8, so it is read as Windows-1252. If it is in another encoding: {SAVE_AS_UTF8}")
    try:
        return content.decode(encoding).replace("\ufeff", "").removesuffix("\x1a")
    except UnicodeDecodeError:
        raise MridError(f"{path} is damaged or cut short. Copy or download it again.") from None


def read_delimited(path: Readable, text: str, required: Sequence[str]) -> list[Row]:
    """Every row, blank ones too, so that positions are the row numbers that a spreadsheet shows."""
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")

    def shortfall(delimiter: str) -> tuple[int, int]:
        _, cells = best_header(_split(text[:HEADER_SEARCH_CHARACTERS], delimiter, strict=False), required)
        return len(missing_names(cells, required)), -len(cells)

    if declared := EXCEL_DELIMITER_LINE.match(text):
        text = text[declared.end() :]
    rows: list[Row] = []
    usual_limit = csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        rows.extend(_split(text, declared[1] if declared else min(DELIMITERS, key=shortfall), strict=True))
    except csv.Error as error:
        if "field limit" in str(error):
            raise cell_too_long(path, len(rows) + 1) from None
        raise MridError(
            f'{path}, row {len(rows) + 1}: a quotation mark (") opens a cell but none ends it, or the file is cut '
            'short. Put quotation marks around the whole cell, and double those inside it ("").'
        ) from None
    finally:
        csv.field_size_limit(usual_limit)
    return rows


def check_widths(path: Readable, header: Row, rows: dict[int, Row]) -> None:
    """A row with a cell too many or too few has its values under the wrong names, even if the last ones are blank."""
    widths = Counter(map(len, rows.values()))
    named = max(place for place, cell in enumerate(header, start=1) if cell.strip())
    # Some programs end the header, or else every other row, with a delimiter.
    usual = max(named, widths.most_common(1)[0][0]) if rows else named
    for number, row in rows.items():
        if len(row) not in (usual, len(header)) or any(cell.strip() for cell in row[len(header) :]):
            raise MridError(
                f"{path}, row {number}: it has {len(row)} cells, but the header has {len(header)}. Give every row one "
                "cell per column, with quotation marks around any cell that holds the delimiter or a line break."
            )


def _split(text: str, delimiter: str, *, strict: bool) -> Iterator[Row]:
    return csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _lines(text: str) -> Iterator[str]:
    """One at a time: `io.StringIO` would first copy the whole text, at four bytes a character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end
