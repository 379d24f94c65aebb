"""When each of a manifest's studies was made, from its columns `day_offset`, `date` and `time`, or `order`."""

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.params.data import DataParams
from mrid.sources.cohort.studies import in_given_order, study_times
from mrid.sources.frames import differs_within
from mrid.sources.problems import Problems, rows
from mrid.tables.dates import parse_times


def with_times(images: pd.DataFrame, table: pd.DataFrame, params: DataParams, name: str) -> pd.DataFrame:
    written = table["order"].str.normalize("NFKC")
    order = pd.to_numeric(written.where(written.str.fullmatch(r"[-+]?[0-9]{1,15}(?:\.0+)?")))
    if (table[["day_offset", "date"]] != "").any(axis=None) or (written == "").all():
        dated = images.assign(time=_times(images, table, params, name))
        _check_dates_give_order(dated, order, name)
        return dated
    problems = Problems()
    faults = {
        "order in {} is not a whole number. Number each patient's studies from the earliest, or remove the column.": (
            (written != "") & order.isna()
        ),
        "one study has different values of order in {}. Give its images one.": (
            differs_within(order, images["study_id"])
        ),
    }
    problems.add_rows(name, faults)
    problems.raise_any()
    return in_given_order(images, order)


def _check_dates_give_order(images: pd.DataFrame, order: pd.Series, name: str) -> None:
    """The dates are what is used, so they must say all that `order` does."""
    visits = images["time"].groupby([images["patient_id"], order]).agg(["min", "max"])
    is_later = visits["min"] > visits["max"].groupby(level=0).shift()
    doubted = visits.index[~is_later & visits.index.get_level_values(0).duplicated()]
    if len(doubted):
        at = images.index[pd.MultiIndex.from_arrays([images["patient_id"], order]).isin(doubted)]
        raise MridError(
            f"{name}: order puts the study in {rows(at)} after another, and the dates do not. "
            "Complete the dates and times, or remove either them or the column order."
        )


def _times(images: pd.DataFrame, table: pd.DataFrame, params: DataParams, name: str) -> pd.Series:
    if (table["day_offset"] != "").any():
        times = _day_offsets(table["day_offset"], name)
        day_only = pd.Series(False, index=table.index)
    else:
        try:
            moments = parse_times(table["date"], table["time"], params.date_order, table["patient_id"])
        except MridError as error:
            raise MridError(f"{name}: {error}") from error
        times, day_only = moments["time"], moments["day_only"]
    by_study = times.groupby(images["study_id"])
    spread = (by_study.transform("max") - by_study.transform("min") >= 1) & (images["study_id"] != images["path"])
    if spread.any():
        raise MridError(
            f"{name}: one study has images a day or more apart in {rows(table.index[spread])}. "
            "Correct the times, or give each visit its own study_id."
        )
    return study_times(images.assign(time=times), day_only)


def _day_offsets(written: pd.Series, name: str) -> pd.Series:
    # A comma is a decimal point, except in 1,250, which could be either and is refused.
    written = written.str.replace("\u2212", "-")
    unclear = written.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}")
    plain = written.str.replace(",", ".").mask(unclear)
    days = pd.to_numeric(plain, errors="coerce").astype("float64")
    if len(wrong := written.index[(written != "") & ~np.isfinite(days)]):
        raise MridError(
            f"{name}: day_offset in {rows(wrong)} is not a plain number of days. "
            "Write it like 3, -2 or 1250.5, or leave it blank if it is unknown."
        )
    return days
