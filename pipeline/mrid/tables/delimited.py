"""The rows of a text table, in whichever encoding and with whichever delimiter it was saved."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from mrid.console import say
from mrid.errors import MridError
from mrid.files import Readable
from mrid.tables.header import Row, best_header, missing_names

DELIMITERS = ",;\t|"
HEADER_SEARCH_CHARACTERS = 1 << 17
# UTF-32's marks come first, because one of them starts with UTF-16's.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
EXCEL_DELIMITER_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
SAVE_AS_UTF8 = 'Save it as "CSV UTF-8" or as .xlsx.'


def read_delimited(path: Readable, content: bytes, required: Sequence[str]) -> list[Row]:
    """Every row, blank ones too, so that positions are the row numbers that a spreadsheet shows."""
    text = _decode(path, content).replace("\ufeff", "").removesuffix("\x1a")
    if "\0" in text:
        raise MridError(f"{path} is not a text table, or is damaged. {SAVE_AS_UTF8}")
    text = re.sub(r"\r\r\n|\r\n|\r", "\n", text)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def shortfall(delimiter: str) -> tuple[int, int]:
        _, cells = best_header(_split(text[:HEADER_SEARCH_CHARACTERS], delimiter, strict=False), required)
        return len(missing_names(cells, required)), -len(cells)

    if declared := EXCEL_DELIMITER_LINE.match(text):
        text = text[declared.end() :]
    rows: list[Row] = []
    try:
        rows.extend(_split(text, declared[1] if declared else min(DELIMITERS, key=shortfall), strict=True))
    except csv.Error:
        raise MridError(
            f'{path}, row {len(rows) + 1}: a quotation mark (") opens a cell but none ends it, or the file is cut '
            'short. Put quotation marks around the whole cell, and double those inside it ("").'
        ) from None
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
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _decode(path: Readable, content: bytes) -> str:
    encoding = _wide_encoding(content)
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        if encoding:
            raise MridError(f"{path} is not a text table, or is cut short. {SAVE_AS_UTF8}") from None
    if b"\0" not in content:
        say(f"{path} is not UTF-8, so it is read as Windows-1252. If it is in another encoding: {SAVE_AS_UTF8}")
    return "".join(map(_decode_line, content.splitlines(keepends=True)))


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows in the zero byte beside each Latin letter.
    start = content[:64]
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return None


def _decode_line(line: bytes) -> str:
    """Line by line, as a file joined from two exports has both encodings."""
    try:
        return line.decode("utf-8")
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace")
