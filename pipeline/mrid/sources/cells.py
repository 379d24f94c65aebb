"""The cells of a dataset's table or JSON records, as text, with a blank for whatever stands for no value."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from mrid.errors import MridError

# What R, pandas, SQL and spreadsheets write for an empty cell.
PLACEHOLDERS = ("na", "n/a", "#n/a", "nan", "null", "<na>")


def user_columns(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Just these columns of a user's table, with "" for one that it lacks and for a cell such as NA."""
    table = table.reindex(columns=columns, fill_value="").astype("str")
    for name, cells in table.items():
        # An é stored in two ways must not make two patients. A file's name has to stay as it is on the disk.
        composed = cells if name == "image" else cells.str.normalize("NFC")
        table[name] = composed.mask(cells.str.lower().isin(PLACEHOLDERS), "")
    return table


def plain_numbers(cells: pd.Series) -> pd.Series:
    """NaN for anything else. A comma is a decimal point, except in 1,250, which could be either."""
    cells = cells.str.replace("\u2212", "-")
    plain = cells.str.replace(",", ".").mask(cells.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}"))
    numbers = pd.to_numeric(plain, errors="coerce").astype("float64")
    return numbers.where(numbers.abs() < float("inf"))


@contextmanager
def open_records(path: Path) -> Iterator[Any]:
    """A published JSON file, with numbers as text, since they may be ids. The block may take its layout as given."""
    try:
        yield json.loads(path.read_bytes(), parse_int=str, parse_float=str, parse_constant=lambda _: None)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        lack = f"has a record with no {error}" if isinstance(error, KeyError) else "is damaged, or has another layout"
        raise MridError(f"{path} {lack}. Fetch it again, and leave it as it was published.") from None


def field_text(value: str | None) -> str:
    text = (value or "").strip()
    return "" if text.lower() in ("none", *PLACEHOLDERS) else text
