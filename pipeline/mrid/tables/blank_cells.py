"""Taking the empty cells out of a workbook before it is parsed.

Formatting a whole row or column stores each of its cells, and openpyxl would make an object of every one.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from mrid.files import Readable
from mrid.tables.cells import MAX_CELL_CHARACTERS, cell_too_long

CHUNK_BYTES = 4 * MAX_CELL_CHARACTERS
# Only cells and rows that state their own address can go without moving the others.
BLANK_CELL = re.compile(rb'<(?:\w+:)?c r="[^"]*"[^<>]*(?:/>|>(?:<(?:\w+:)?v ?/>)?</(?:\w+:)?c>)')
BLANK_ROW = re.compile(rb'<(?:\w+:)?row r="[^"]*"[^<>]*(?:/>|>\s*</(?:\w+:)?row>)')
ROW_START = b'<row r="'


def without_blank_cells(path: Readable, content: bytes) -> io.BytesIO:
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
