"""Finding the row that names the columns, however the names are spelled and whatever stands above it."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from mrid.errors import MridError
from mrid.files import Readable

HEADER_SEARCH_ROWS = 100

Row = list[str]


def column_names(cells: Row, known: Sequence[str]) -> list[str]:
    """`Patient ID`, `PatientID` and `patient-id` all give the known name `patient_id`. Others become snake case."""
    spellings = {_letters(name): name for name in known}
    return [spellings.get(_letters(cell)) or re.sub(r"\W+", "_", cell.casefold()).strip("_") for cell in cells]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def best_header(rows: Iterable[Row], required: Sequence[str]) -> tuple[int, Row]:
    """The position and cells of the first row with the most of the required names."""
    candidates = [(position, row) for position, row in enumerate(islice(rows, HEADER_SEARCH_ROWS)) if any(row)]
    return min(candidates, key=lambda candidate: len(missing_names(candidate[1], required)), default=(0, []))


def missing_names(cells: Row, required: Sequence[str]) -> list[str]:
    names = column_names(cells, required)
    return [name for name in required if name not in names]


def check_header(path: Readable, cells: Row, number: int, required: Sequence[str], optional: Sequence[str]) -> None:
    if not cells:
        raise MridError(f"{path} is empty. It needs a header row with the columns {_quoted(required)}.")
    if missing := missing_names(cells, required):
        # With no header at all, the first row is about a patient, and must not be shown.
        is_header = len(missing) < len(required) or all(re.fullmatch(r"[a-z_]*", cell) for cell in cells)
        found = f" Row {number} has {_quoted(cells)}." if is_header else ""
        raise MridError(
            f"{path} has no column named {_quoted(missing)}.{found} "
            f"Add or rename columns so that the header row has {_quoted(required)}."
        )
    names = column_names(cells, [*required, *optional])
    for name in (*required, *optional):
        if names.count(name) > 1:
            places = " and ".join(str(place) for place, other in enumerate(names, start=1) if other == name)
            raise MridError(f"{path}, row {number}: columns {places} are each named `{name}`. Keep one of them.")


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"`{name.strip()}`" for name in names if name.strip())
