import csv
import gzip
import io
import json
import tracemalloc
import zipfile
from datetime import date, datetime, time

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrid.errors import MridError
from mrid.files import HeldFile
from mrid.tables import workbook as workbook_module
from mrid.tables.read import read_table

COLUMNS = ["patient_id", "image", "report"]
ROWS = [
    ["007", "films\\a.jpg", 'Tip 2.5 cm high, "as before"; café au lait.\nIMPRESSION:\tnone.'],
    ["024e7871", "films/b.jpg", "NA"],
    ["1.50", "films/c.jpg", ""],
]
HEADER = b"patient_id,image,report\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read_bytes(content, optional=()):
        path.write_bytes(content)
        return read_table(path, COLUMNS, optional)

    return read_bytes


def saved(rows, encoding="utf-8", **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def workbook(*sheets, edit=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


CLEAN = [COLUMNS, *ROWS]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
FORMS = {
    "clean": saved(CLEAN),
    **{f"delimiter {mark!r}": saved(CLEAN, delimiter=mark) for mark in ";\t|"},
    **{name: saved(CLEAN, name) for name in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    **{
        f"line end {end!r}": saved(CLEAN, lineterminator="\n").replace(b"\n", end)
        for end in (b"\r\n", b"\r", b"\r\r\n")
    },
    "sep line": b"sep=;\r\n" + saved(CLEAN, delimiter=";"),
    "spelled header": saved([[" Patient ID ", "IMAGE", "Report"], *ROWS]),
    "camel header": saved([["PatientID", "Image", "Report"], *ROWS]),
    "title": saved([["Export, with image and report"], [], *CLEAN], delimiter=";"),
    "empty rows": saved([COLUMNS, [], ROWS[0], ["", " ", ""], *ROWS[1:], []]),
    "trailing delimiter": saved([COLUMNS, *([*row, ""] for row in ROWS)]),
    "unnamed index": saved([["", *COLUMNS], *([number, *row] for number, row in enumerate(ROWS))]),
    "joined files": saved([COLUMNS, ROWS[0]], "utf-8-sig") + saved([COLUMNS, *ROWS[1:]], "utf-8-sig"),
    "no-break spaces": saved([[f"{cell} ".replace(" ", "\xa0") for cell in row] for row in CLEAN]),
    "id as a formula": saved(CLEAN).replace(b"007", b'="007"'),
    "escaped line ends": saved(CLEAN).replace(b"\nIMP", b"_x000D_\nIMP"),
    "escaped line ends alone": saved(CLEAN).replace(b"\nIMP", b"_x000d_IMP"),
    "escaped line ends in xlsx": workbook([[cell.replace("\n", "_x000D_\n") for cell in row] for row in CLEAN]),
    "parquet": pd.DataFrame(RECORDS).replace("", None).to_parquet(),
    "JSON Lines": "\r\n\r\n".join(map(json.dumps, RECORDS)).encode("utf-8-sig"),
    "JSON list": json.dumps(RECORDS, indent=2).encode(),
    "gzip": gzip.compress(saved(CLEAN)),
    "xlsx": workbook([["Notes"]], [["Title"], [], *CLEAN]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_table(read, form):
    table = read(FORMS[form])
    assert [table.columns.tolist(), *table.to_numpy().tolist()] == CLEAN


def test_the_index_is_the_row_that_a_spreadsheet_shows(read):
    assert read(saved([["Title"], COLUMNS, ROWS[0], [], ROWS[1]])).index.tolist() == [3, 5]


def test_optional_columns_get_their_known_name_and_others_snake_case(read):
    table = read(b"patient_id,image,report,StudyID,Ward Name,x,x\n", ["study_id", "view"])
    assert table.empty
    assert table.columns.tolist() == [*COLUMNS, "study_id", "ward_name"]


def test_the_guess_of_an_encoding_is_announced(read, capsys):
    read(FORMS["cp1252"])
    assert "read as Windows-1252" in capsys.readouterr().err


def test_a_workbooks_numbers_and_dates_become_what_a_csv_would_hold(read):
    values = [7, 50000001.0, 1.5, date(2020, 1, 25), datetime(2020, 1, 25, 9, 30), time(9, 30)]

    def show_three_digits(book):
        book.worksheets[0]["A2"].number_format = "000"

    table = read(workbook([COLUMNS, *([value] for value in values)], edit=show_three_digits))
    assert table["patient_id"].tolist() == ["007", "50000001", "1.5", "2020-01-25", "2020-01-25 09:30:00", "09:30:00"]


def test_a_hidden_sheet_is_passed_over(read):
    def hide(book):
        book.worksheets[1].sheet_state = "hidden"

    assert len(read(workbook(CLEAN, CLEAN[:2], edit=hide))) == 3


REFUSALS = {
    "is empty": b"\n\n",
    "no column named `report`. Row 1 has `patient_id`, `image`, `text`": b"patient_id,image,text\n1,a,Secret\n",
    "no column named `patient_id`, `image`, `report`": b"1,a.jpg,Secret\n",
    "columns 1 and 4 are each named `patient_id`": b"patient_id,image,report,Patient ID\n",
    "row 3: it has 4 cells": HEADER + b"1,a,Clear\n2,b,Secret, and more\n",
    "row 2: it has 2 cells": HEADER + b"1,Secret\n",
    "row 2: a quotation mark": HEADER + b'1,a,"Secret\n2,b,Clear\n',
    "row 2: a spreadsheet has rounded `patient_id`": HEADER + b"1.23457E+11,a,Secret\n",
    "row 3: a spreadsheet has rounded": HEADER + b"1,a,Secret\n1E+11,a,Secret\n",
    "digits are lost": workbook([COLUMNS, [12345678901234567, "a", "Secret"]]),
    "several sheets": workbook(CLEAN, CLEAN),
    "not an .xlsx workbook, or is damaged": FORMS["xlsx"][:500],
    "damaged or cut short": FORMS["gzip"][:40],
    "Parquet file that is damaged": FORMS["parquet"][:200],
    "line 2: it is not a whole JSON object": b'{"patient_id": 1}\n{"report": "Secret\n',
    "line 1: it is not a whole JSON object": b'# Secret\n{"patient_id": 1}\n',
    "the encoding is not.*or is mixed": (HEADER + "é,a,Secret\n".encode()) + "é,b,Secret\n".encode("cp1252"),
    "row 2: it has a value beyond the limit of 2,000": workbook([COLUMNS, [*[None] * 2000, "Secret"]]),
    "an object for each column": b'{"patient_id": {"0": "1"}, "report": {"0": "Secret"}}',
    "old .xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "not a text table": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause_and_quotes_no_patient(read, cause):
    with pytest.raises(MridError, match=rf"table\.csv.*{cause}") as caught:
        read(REFUSALS[cause])
    assert "Secret" not in str(caught.value)


@pytest.mark.parametrize(("name", "cause"), [("absent.csv", "does not exist"), (".", "Give the path of a CSV")])
def test_a_path_that_is_no_file_is_named(tmp_path, name, cause):
    with pytest.raises(MridError, match=cause):
        read_table(tmp_path / name, COLUMNS)


SCRIPTS = [
    ("gbk", "张三", "李四"),
    ("shift_jis", "山田", "田中"),
    ("cp1251", "Иванов", "Петров"),
    ("euc_kr", "김철수", "이영희"),
]


@pytest.mark.parametrize(("encoding", "first", "second"), SCRIPTS)
def test_another_scripts_own_encoding_is_refused_and_its_unicode_is_read(read, encoding, first, second):
    rows = [COLUMNS, [first, "a", "Clear"], [second, "b", "Clear"]]
    with pytest.raises(MridError, match=r"the encoding is not.*CSV UTF-8"):
        read(saved(rows, encoding))
    for unicode in ("utf-8", "utf-16", "utf-16-le"):
        assert read(saved(rows, unicode))["patient_id"].tolist() == [first, second]


@pytest.mark.parametrize(
    "cell", ["\u041f1", "\u201cL\u2019œdème\u201d ± 2°", "encoding: latin1, é", "tile_x1024_y2.png"]
)
def test_cells_that_look_like_another_encoding_or_an_escape_stay_as_typed(read, cell):
    rows = [COLUMNS, ["1", "a", cell]]
    forms = [saved(rows), workbook(rows), *([saved(rows, "cp1252")] if cell != "\u041f1" else [])]
    assert {read(form)["report"].item() for form in forms} == {cell}


def test_records_keep_their_ids_and_are_numbered_from_one():
    lines = b'{"study_id": 1.50, "report": null}\n\n{"study_id": 12345678901234567890}\n'
    table = read_table(HeldFile("lines", lines), ["study_id", "report"])
    assert table["study_id"].to_dict() == {1: "1.50", 3: "12345678901234567890"}
    indexed = pd.DataFrame({"report": ["a", "b"]}, pd.RangeIndex(5, 7, name="study_id")).to_parquet()
    assert read_table(HeldFile("indexed", indexed), ["study_id"])["study_id"].tolist() == ["5", "6"]
    typed = pd.DataFrame({"study_id": [7, None], "date": pd.to_datetime(["2020-01-25 00:00", "2020-01-25 09:30"])})
    table = read_table(HeldFile("typed", typed.to_parquet()), ["study_id"])
    assert table.to_numpy().tolist() == [["7", "2020-01-25"], ["", "2020-01-25 09:30:00"]]


def with_sheet_edited(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w", 8) as edited:
        for name in source.namelist():
            edited.writestr(name, source.read(name).replace(old, new))
    return buffer.getvalue()


@pytest.mark.parametrize("chunk_bytes", [300, 4_000, 1 << 22])
def test_a_workbooks_empty_formatted_cells_are_never_parsed(read, monkeypatch, chunk_bytes):
    def format_far_cells(book):
        for row in range(1, 300):
            book.worksheets[0][f"XFD{row}"].number_format = "0.0"
        for column, cell in zip("ABC", ROWS[0], strict=True):
            book.worksheets[0][f"{column}200"] = cell

    parsed, row_text = [], workbook_module._row_text
    monkeypatch.setattr("mrid.tables.workbook.CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(workbook_module, "_row_text", lambda *row: parsed.append(len(row[-1])) or row_text(*row))
    table = read(workbook(CLEAN, edit=format_far_cells))
    assert (table.index.tolist(), table.to_numpy().tolist()) == ([2, 3, 4, 200], [*ROWS, ROWS[0]])
    assert (len(parsed), sum(parsed)) == (200, 14)


@pytest.mark.parametrize("form", ["clean", "xlsx", "JSON Lines"])
def test_a_huge_cell_is_refused_with_little_more_memory_than_the_file(read, form):
    size = 20_000_000
    edit = with_sheet_edited if form == "xlsx" else bytes.replace
    content = edit(FORMS[form], b"films/b.jpg", b"x" * size)
    tracemalloc.start()
    try:
        with pytest.raises(MridError, match="a cell is over the limit of 1,000,000 characters"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 6 * size
    finally:
        tracemalloc.stop()


CELLS = st.text('ab07eé€.- ,;|\t"\n\\', max_size=12).map(str.strip)
BODIES = st.lists(st.lists(CELLS, min_size=3, max_size=3).filter(any), max_size=5)


@given(
    body=BODIES,
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.permutations(range(3)),
    titles=st.lists(st.lists(CELLS, max_size=4), max_size=2),
    spell=st.sampled_from([str, str.upper, lambda name: name.replace("_", " ").title()]),
)
def test_any_cells_come_back_from_any_dialect(read, body, delimiter, encoding, quoting, order, titles, spell):
    rows = [[row[place] for place in order] for row in [list(map(spell, COLUMNS)), *body]]
    try:
        table = read(saved([*titles, *rows], encoding, delimiter=delimiter, quoting=quoting))
    except MridError as error:  # A jumble of accents may as well be in another script.
        assert encoding == "cp1252" and "CSV UTF-8" in str(error)
    else:
        assert table[COLUMNS].to_numpy().tolist() == body


@given(BODIES)
def test_any_cells_come_back_from_a_workbook(read, body):
    assert read(workbook([COLUMNS, *body])).to_numpy().tolist() == body


@given(st.sampled_from(list(FORMS.values())), st.floats(0, 1), st.integers(0, 20), st.binary(max_size=8))
def test_damage_gives_a_table_or_a_message_and_never_a_crash(read, content, where, removed, inserted):
    start = int(where * len(content))
    try:
        table = read(content[:start] + inserted + content[start + removed :])
    except MridError as error:
        assert "table.csv" in str(error)
    else:
        assert all(isinstance(cell, str) for cell in table[COLUMNS].to_numpy().ravel())
