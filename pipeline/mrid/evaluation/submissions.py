"""Reads anybody's reports: a table of references and one for each system, joined by study id."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.report_table import (
    PREDICTION_COLUMNS,
    REFERENCE_COLUMNS,
    holds_prose,
    one_row_per_study,
    read_report_rows,
    report_column,
    rows_of_task,
)
from mrid.evaluation.subgroups import LONGEST_NAME, grouping_columns, one_line, subgroups_of
from mrid.files import Readable
from mrid.held import ListedReports, NumberedReports, as_reports
from mrid.sources.cells import user_columns
from mrid.sources.cohort.splits import split_named
from mrid.sources.cohort.studies import has_other_spelling
from mrid.sources.columns import OTHER_NAMES, with_usual_names
from mrid.sources.source import Problems, some
from mrid.text.vocabulary import CHEST

MARKS = ("patient_id", "split", "refused", "truncated", *OTHER_NAMES["split"])
NO_SPLIT = "none"
# What a system's table may hold in words, beside its reports, that is not another set of reports.
NOT_REPORTS = (*MARKS, "warnings")
PAIR_THEM = "To pair them by position, give list(series). To pair them by id, give series.rename_axis('study_id')."
COPIED = 0.9  # of the shorter one's words, since a copy of the truth may be cleaned or cut down


@dataclass(frozen=True)
class Submission:
    """Every table has the same studies in the same order, indexed by `study_id`.

    :param studies: `reference`, and `patient_id` if it is known.
    :param systems: each one's `prediction`, and whether that was `truncated`.
    :param subgroups: each study's group, for each column that was asked for.
    :param refused: how many studies are left out of every table, because a system refused them.
    :param without_reference: how many others are left out, because their reference is empty.
    :param whole_cells: whether a report is all of its cell, and not only the findings and impression.
    """

    studies: pd.DataFrame
    systems: dict[str, pd.DataFrame]
    subgroups: pd.DataFrame
    split: str | None
    refused: int
    without_reference: int
    whole_cells: bool

    @property
    def unit(self) -> str:
        return "patients" if "patient_id" in self.studies else "studies"

    @property
    def resampled_ids(self) -> pd.Series:
        return self.studies.get("patient_id", self.studies.index.to_series())


class _Given(NamedTuple):
    path: Readable
    rows: pd.DataFrame


def named_systems(first: object, others: Sequence[object]) -> dict[str, Readable]:
    """A system is called by its key in a dict, or else after its file, or else by its place."""
    if isinstance(first, Mapping):
        if others or not first:
            raise MridError("Give all the systems in one dict by their names, or each as an argument of its own.")
        names, tables = list(map(str, first)), [as_reports(table, str(name)) for name, table in first.items()]
    else:
        places = [f"system {place}" for place in range(1, len(others) + 2)] if others else ["predictions"]
        tables = [as_reports(table, place) for table, place in zip([first, *others], places, strict=True)]
        names = _file_names(tables)
    names = [one_line(name)[-LONGEST_NAME:] for name in names]
    if len(set(names)) < len(names):
        names = [f"{place}: {name}" for place, name in enumerate(names, start=1)]
    return dict(zip(names, tables, strict=True))


def _file_names(tables: Sequence[Readable]) -> list[str]:
    """Without the folder and the suffix, unless only those tell two files apart."""
    short = [Path(table.name.removesuffix(".gz")).stem for table in tables]
    uses = Counter(short)
    return [name if uses[name] == 1 else str(table) for name, table in zip(short, tables, strict=True)]


def read_submission(
    references: Readable,
    systems: Mapping[str, Readable],
    *,
    whole_cells: bool = False,
    task: str | None = None,
    split: str | None = None,
    by: Sequence[str] = (),
) -> Submission:
    by = grouping_columns(by, MARKS)
    given = [_Given(references, _read_reports(references, REFERENCE_COLUMNS, by, whole_cells, task))]
    given += [_Given(path, _read_reports(path, PREDICTION_COLUMNS, (), whole_cells, task)) for path in systems.values()]
    _check_row_numbers(*given)
    given = _with_lists_placed(given)
    tables = [_Given(path, one_row_per_study(path, rows)) for path, rows in given]
    splits = _of_one_split(tables, split)
    true, *predicted = (_Given(path, rows[rows.index.isin(splits.index)].sort_index()) for path, rows in tables)
    _require_same_studies(true, predicted)
    for system in predicted:
        _refuse_the_truth_as_an_answer(true, system)
    studies = pd.DataFrame({"reference": true.rows["report"]})
    if (patients := _patients([true, *predicted])) is not None:
        studies["patient_id"] = patients

    answers = [rows.reindex(columns=["report", "refused", "truncated"], fill_value="") for _, rows in predicted]
    kept = pd.concat([(rows["report"] != "") | (rows["refused"] == "") for rows in answers], axis=1).all(axis=1)
    if not kept.any():
        raise MridError("There is nothing to score: `mrid predict` refused every study. Its `refused` column says why.")
    # With no truth to compare with, the system that writes least would win.
    answered, kept = kept, kept & (studies["reference"].str.strip() != "")
    if not kept.any():
        raise MridError(f"There is nothing to score: no reference in {references} has findings or an impression.")
    written = {
        name: pd.DataFrame({"prediction": rows["report"], "truncated": rows["truncated"].str.lower() == "true"})[kept]
        for name, rows in zip(systems, answers, strict=True)
    }
    groups = subgroups_of(references, given[0].rows, by, studies.index[kept])
    left_out = int((~answered).sum()), int((answered & ~kept).sum())
    return Submission(studies[kept], written, groups, splits.iloc[0] or None, *left_out, whole_cells)


def _read_reports(
    path: Readable, columns: Sequence[str], by: Sequence[str], whole_cells: bool, task: str | None
) -> pd.DataFrame:
    table, problems = read_report_rows(path, columns, [*MARKS, *by], whole_cells=whole_cells), Problems()
    table = table.assign(**user_columns(table, table.columns.intersection(["patient_id", "refused"]).tolist()))
    # Scores need no view and no date. With those filled, only the split is looked for.
    marks = table.filter(MARKS).assign(view="any", date="any")
    marks = with_usual_names(marks, CHEST.views, str(path), problems, for_training=False)
    problems.raise_any()
    return rows_of_task(path, table.assign(**marks.filter(["split"])), task)


def _check_row_numbers(true: _Given, *predicted: _Given) -> None:
    """`pd.Series(outputs)` counts from 0, whatever the order of the sorted frame that the outputs were made from."""
    is_renumbered = isinstance(true.path, NumberedReports)
    for path, rows in () if isinstance(true.path, ListedReports) else predicted:
        if isinstance(path, NumberedReports) and rows["study_id"].tolist() != true.rows["study_id"].tolist():
            raise MridError(
                f"The index of {path} is row numbers, and {true.path} has other ids or another order. {PAIR_THEM}"
            )
        if is_renumbered and not isinstance(path, ListedReports) and _fits_better_by_position(true.rows, rows):
            raise MridError(
                f"The index of {true.path} is row numbers, and {path} fits them better by position than by its own "
                f"ids, as after reset_index. {PAIR_THEM}"
            )


def _fits_better_by_position(true: pd.DataFrame, system: pd.DataFrame) -> bool:
    """The index cannot tell references that were sorted and renumbered from predictions that were shuffled."""
    if not true["study_id"].is_unique or sorted(true["study_id"]) != sorted(system["study_id"]):
        return False
    by_id = system.set_index("study_id").loc[true["study_id"], "report"]
    return _shared_words(system["report"], true["report"], max) > _shared_words(by_id, true["report"], max)


def _is_list(table: _Given) -> bool:
    repeats_its_numbers = isinstance(table.path, NumberedReports) and not table.rows["study_id"].is_unique
    return isinstance(table.path, ListedReports) or repeats_its_numbers


def _with_lists_placed(tables: Sequence[_Given]) -> list[_Given]:
    """A list has a text for each row of the first table with ids, or for each of its studies, in that order."""
    lists, with_ids = list(filter(_is_list, tables)), list(filterfalse(_is_list, tables))
    first = (with_ids or lists)[0]
    ids = first.rows["study_id"].tolist() if with_ids else list(map(str, range(len(first.rows))))
    studies = list(dict.fromkeys(ids))
    if first is not tables[0] and any(rows["study_id"].unique().tolist() != studies for _, rows in with_ids):
        raise MridError("The references are a list, and the systems are not all in one order. Give the references ids.")
    orders = {len(studies): studies, len(ids): ids}
    for path, rows in lists:
        if len(rows) not in orders:
            raise MridError(
                f"{path} has {len(rows):,} reports, and {first.path} has {len(studies):,}. A list is paired by "
                "position, so give one report for each study, in the same order."
            )
    return [
        table._replace(rows=table.rows.assign(study_id=orders[len(table.rows)])) if _is_list(table) else table
        for table in tables
    ]


def _of_one_split(tables: Sequence[_Given], chosen: str | None) -> pd.Series:
    """The split of each study to score, or "". Training data would inflate a score that it is pooled into."""
    given = [_Given(path, rows.filter(["split"]).map(_split_name)) for path, rows in tables]
    splits = _agreed(given, "split").replace("", NO_SPLIT)
    counts = ", ".join(f"{count:,} in {name}" for name, count in splits.value_counts().items())
    if chosen is None and splits.nunique() > 1:
        raise MridError(f"The studies are of several splits ({counts}), which are never pooled. Give one as --split.")
    if chosen is not None and (splits := splits[splits == _split_name(str(chosen))]).empty:
        raise MridError(f"No study is in the split {chosen}: there are {counts}.")
    return splits.replace(NO_SPLIT, "")


def _split_name(cell: str) -> str:
    return split_named(cell) or cell.lower()


def _require_same_studies(true: _Given, predicted: Sequence[_Given]) -> None:
    faults = [
        f"{table.path} lacks {len(absent)} of the study ids in {other.path}: {some(absent)}."
        for system in predicted
        for table, other in ((system, true), (true, system))
        if len(absent := other.rows.index.difference(table.rows.index))
    ]
    if faults:
        raise MridError(" ".join([*faults, "Give each study one row in every table."]))


def _refuse_the_truth_as_an_answer(true: _Given, system: _Given) -> None:
    """A `report` that repeats the references scores 1. Beside a column of other text, it is the wrong column."""
    references, rows = true.rows["report"], system.rows
    if report_column(rows, PREDICTION_COLUMNS) != "report" or _shared_words(rows["report"], references, min) < COPIED:
        return
    others = [name for name in rows.columns.difference(NOT_REPORTS) if name == "prediction" or holds_prose(rows[name])]
    suspects = [(system, name) for name in others]
    if "prediction" in true.rows and "reference" not in true.rows:  # The two tables were swapped.
        suspects.append((true, "prediction"))
    for table, name in suspects:
        if _shared_words(table.rows[name], references, max) < _shared_words(rows["report"], references, max):
            raise MridError(
                f"The column `report` of {system.path} repeats the references, while `{name}` of {table.path} holds "
                "other text. Give the references first. In a table that has both, rename the columns to `reference` "
                "for the true reports and `prediction` for those to score."
            )


def _shared_words(texts: pd.Series, references: pd.Series, among: Callable[[int, int], int]) -> float:
    """The mean share of their words that two reports have in common, `among` those of the shorter or the longer."""
    words = [[set(re.findall(r"[^\W\d]+", text.casefold())) for text in column] for column in (texts, references)]
    pairs = [(one, other) for one, other in zip(*words, strict=True) if one and other]
    return sum(len(one & other) / among(len(one), len(other)) for one, other in pairs) / max(len(pairs), 1)


def _patients(tables: Sequence[_Given]) -> pd.Series | None:
    for path, rows in tables:
        if "patient_id" in rows and (known := rows["patient_id"] != "").any() and not known.all():
            raise MridError(
                f"{path} has no patient_id for study {some(rows.index[~known])}. "
                "Fill it in, or remove the column to resample studies instead of patients."
            )
    patients = _agreed(tables, "patient_id")
    if (respelled := has_other_spelling(patients)).any():
        raise MridError(
            f"The patient_id of study {some(patients.index[respelled])} differs only in case, spacing or the like, so "
            "one patient could count as several. Spell each patient's id in one way."
        )
    return patients if (patients != "").all() else None


def _agreed(tables: Sequence[_Given], column: str) -> pd.Series:
    """For each study of any table, the one value that the tables give it, or ""."""
    cells = pd.concat([rows.reindex(columns=[column], fill_value="")[column].astype("str") for _, rows in tables])
    given = cells.mask(cells == "").groupby(level=0)
    if (differs := given.nunique() > 1).any():
        paths = " and ".join(str(path) for path, rows in tables if column in rows)
        raise MridError(
            f"{paths} give a different {column} for study {some(differs.index[differs])}. "
            "Correct it, or keep that column in one table only."
        )
    return given.first().fillna("")
