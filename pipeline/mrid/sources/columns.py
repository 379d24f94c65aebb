"""A manifest's view, date, time and split under other names. Ignored, they would let in laterals and leak patients."""

import re
from collections.abc import Callable

import pandas as pd

from mrid.sources.cells import PLACEHOLDERS
from mrid.sources.cohort.splits import SPELLINGS, split_named
from mrid.sources.source import Problems
from mrid.tables.dates import is_date
from mrid.text.vocabulary import Views

_OF_THE_STUDY = ("study", "exam", "examination", "acquisition", "scan")
OTHER_NAMES = {
    "view": ("view_position", "projection", "view_name", "view_type", "image_view", "frontal_lateral"),
    "date": ("date_time", *(f"{of}_{what}" for of in _OF_THE_STUDY for what in ("date", "date_time"))),
    "time": tuple(f"{of}_time" for of in _OF_THE_STUDY),
    "split": ("set", "subset", "partition", "data_split", "dataset_split", "split_name"),
}
IN_PLACE_OF_A_DATE = ("day_offset", "order")
SPLIT_FLAG = re.compile(rf"(?:is|in)?_?(?:{'|'.join(SPELLINGS)})(?:_?set)?")
FLAGS = ("0", "1", "true", "false", "yes", "no", "y", "n", "x")
PLAIN_SHARE = 0.8
CELLS_SAMPLED = 200
LONGEST_CELL = 40
MOST_SPLITS = 12


def with_usual_names(
    table: pd.DataFrame, views: Views, file_name: str, problems: Problems, *, for_training: bool
) -> pd.DataFrame:
    """`table` with the columns that it has under other usual names. One known only by its cells is refused."""
    for name, others in OTHER_NAMES.items():
        if _is_filled(table, name):
            continue
        found = [other for other in others if _is_filled(table, other)]
        if name == "split":  # A column called `set` may hold anything.
            found = [other for other in found if table[other].map(_is_split).any()]
        if any(not table[other].equals(table[found[0]]) for other in found):
            problems.add(
                f"{file_name}: {' and '.join(f'`{other}`' for other in found)} could each be the {name}, and they "
                f"differ. Rename the right one to `{name}`."
            )
        if found:
            table = table.assign(**{name: table[found[0]]})

    view_word = re.compile(rf"\b(?:{'|'.join([*views.used, *views.refused])})\b")
    tests: dict[str, Callable[[pd.Series], bool]] = {
        "view": lambda cells: _holds_views(cells, view_word),
        "date": lambda cells: _plainly_holds(cells, is_date),
        **({"split": _holds_splits} if for_training else {}),
    }
    for name, test in tests.items():
        if _is_filled(table, name) or (name == "date" and any(_is_filled(table, one) for one in IN_PLACE_OF_A_DATE)):
            continue
        for other in table.columns.difference(
            ["patient_id", "study_id", "prior_study_id", "image", "report", "findings"]
        ):
            if test(table[other]) and not (name == "date" and _is_no_studys_date(table, other)):
                problems.add(
                    f"{file_name}: no column gives the {name}, but `{other}` seems to hold it. "
                    f"Rename that column to `{name}` if it does, and remove it if it does not."
                )
    if for_training and not _is_filled(table, "split"):
        for other in filter(SPLIT_FLAG.fullmatch, table.columns):
            if _plainly_holds(table[other], lambda cell: cell.lower() in FLAGS):
                problems.add(
                    f"{file_name}: no column gives the split, but `{other}` seems to mark one. "
                    "Replace it with a column `split` that holds train, val or test, or remove it."
                )
    return table


def _filled(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.lower().isin(["", *PLACEHOLDERS])]


def _is_filled(table: pd.DataFrame, name: str) -> bool:
    return name in table and not _filled(table[name]).empty


def _is_split(cell: str) -> bool:
    return split_named(cell) is not None


def _holds_views(cells: pd.Series, view_word: re.Pattern[str]) -> bool:
    filled = _filled(cells)
    if 2 * len(filled) < len(cells) and (filled.str.count(" ") > 2).any():
        return False  # A remark here and there, such as "PA line in place"
    is_initials = set(filled.str.upper()) == {"F", "L"}
    return is_initials or _plainly_holds(cells, lambda cell: view_word.search(re.sub(r"[\W_]+", " ", cell.lower())))


def _holds_splits(cells: pd.Series) -> bool:
    """One name of a split among a few values is enough: the others may be `external` or `fold 2`."""
    values = _filled(cells).unique()
    return len(values) <= MOST_SPLITS and any(map(_is_split, values))


def _plainly_holds(cells: pd.Series, test: Callable[[str], object]) -> bool:
    filled = _filled(cells)
    fits = [len(cell) <= LONGEST_CELL and bool(test(cell)) for cell in filled.iloc[:: len(filled) // CELLS_SAMPLED + 1]]
    return bool(fits) and sum(fits) >= PLAIN_SHARE * len(fits)


def _is_no_studys_date(table: pd.DataFrame, name: str) -> bool:
    """A date that never differs within a patient, as that of birth, could put no studies in order."""
    return _filled(table[name]).groupby(table["patient_id"]).nunique().max() == 1
