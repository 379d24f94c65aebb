"""A table of reports, as `mrid label` and `mrid score` take it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mrid.console import say
from mrid.errors import MridError
from mrid.files import HeldFile, Readable
from mrid.held import as_table
from mrid.sources.source import some
from mrid.tables.delimited import DELIMITERS, decode
from mrid.tables.header import HEADER_SEARCH_ROWS, column_names
from mrid.tables.read import GZIP_SIGNATURE, PARQUET_SIGNATURE, XLSX_SIGNATURE, read_table
from mrid.tables.records import is_json
from mrid.text.sections import free_sections, whole_report

# A table may hold the truth beside a system's reports, so a name that says which it is comes before `report`.
REFERENCE_COLUMNS = ("reference", "report", "text")
PREDICTION_COLUMNS = ("prediction", "report")
REPORT_COLUMNS = ("report", "reference", "text")
TASKS = ("lrrg", "rrg")  # The pipeline's own table answers each study once for each.
PROSE = re.compile(r"[^\W\d]{2}(?: ?\.$|\W? \S+ [^\W\d]{2})")  # a closing full stop, or three words
# Names with a delimiter between them, and no space beside it as there would be in a sentence.
BARE_NAMES = re.compile(rf'"?\w+(?: \w+)?"?(?P<delimiter>[{DELIMITERS}])(?:"?\w+(?: \w+)?"?(?:(?P=delimiter)|$))+')


def read_report_rows(
    path: Readable,
    columns: Sequence[str] = REPORT_COLUMNS,
    optional: Sequence[str] = (),
    *,
    whole_cells: bool = False,
) -> pd.DataFrame:
    """Every row, with one of `columns` as `report`: the text that the pipeline would take from it, or ""."""
    table = read_table(path, required=["study_id"], optional=[*columns, *optional])
    if not (column := report_column(table, columns)):
        raise MridError(f"{path} has no column named `report`. Give the reports that header.")
    if table.empty:
        raise MridError(f"{path} has no reports. Give one row per study, under the headers study_id and report.")
    if (blank := table["study_id"] == "").any():
        raise MridError(f"{path} has no study_id in row {some(table.index[blank])}. Fill it in.")
    texts = {}
    for row, cell in table[column].drop_duplicates().items():
        try:
            texts[cell] = whole_report(cell) if whole_cells else free_sections(cell).text or ""
        except MridError as error:
            raise MridError(f"{path}, row {row}: {error}") from None
    return table.assign(report=table[column].map(texts).astype("str"))


def with_lone_report(file: Readable) -> Readable:
    """A .txt file that is no table becomes one, of a single report under the file's name."""
    if not (isinstance(file, Path) and file.suffix.lower() == ".txt" and os.access(file, os.R_OK) and file.is_file()):
        return file
    if (content := file.read_bytes()).startswith((GZIP_SIGNATURE, XLSX_SIGNATURE, PARQUET_SIGNATURE)):
        return file
    if _is_table(text := decode(file, content)):
        return HeldFile(str(file), text.encode())
    say(f"{file} has no header row, so it is read as one report.")
    return as_table(pd.DataFrame({"study_id": [file.stem], "report": [text]}), str(file))


def _is_table(text: str) -> bool:
    """One whose columns are misnamed is a table too, so that it gets the error that names them."""
    lines = [line for line in text.splitlines()[:HEADER_SEARCH_ROWS] if line.strip()]
    for line in lines:
        names = column_names(re.split(f"[{DELIMITERS}]", line), ["study_id", *REPORT_COLUMNS])
        if "study_id" in names and not set(names).isdisjoint(REPORT_COLUMNS):
            return True
    header = BARE_NAMES.fullmatch(lines[0]) if len(lines) > 1 else None
    return is_json(text) or bool(header and header["delimiter"] in lines[1])


def report_column(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    """The first of `names`. But beside `report`, a `reference` may be a record's number, or `prediction` a class."""
    found = [name for name in names if name in table]
    return "report" if "report" in found and not holds_prose(table[found[0]]) else next(iter(found), None)


def holds_prose(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    return 2 * sum(bool(PROSE.search(cell)) for cell in filled) >= max(len(filled), 1)


def rows_of_task(path: Readable, table: pd.DataFrame, task: str | None) -> pd.DataFrame:
    """The rows of one task, if the table is the pipeline's. By default those with a prior, if there are any."""
    if "task" not in table or not table["task"].isin(TASKS).all():
        return table
    chosen = table[table["task"] == (task or min(table["task"], key=TASKS.index))]
    if chosen.empty:
        raise MridError(f"{path} has no reports of the task {task}. Leave out --task.")
    return chosen


def one_row_per_study(path: Readable, table: pd.DataFrame) -> pd.DataFrame:
    """Indexed by `study_id`. A manifest has a row for each image, with the report on one of them or the same on all."""
    for column in table.columns.intersection(["report", "patient_id", "split"]):
        given = table[column].mask(table[column] == "").groupby(table["study_id"])
        if (differs := given.nunique() > 1).any():
            raise MridError(
                f"{path} repeats study_id {some(differs.index[differs])} with a different {column}. "
                f"Give each study one {column}."
            )
        table = table.assign(**{column: given.transform("first").fillna("")})
    return table.drop_duplicates("study_id").set_index("study_id")
