"""A manifest: anyone's own images and reports, listed in a table with one row per image."""

import posixpath
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.files import Readable
from mrid.params.schema import DataParams
from mrid.privacy import guard
from mrid.sources.cells import PLACEHOLDERS, plain_numbers, user_columns
from mrid.sources.cohort.pairs import NO_PRIOR
from mrid.sources.cohort.splits import given_splits, hashed_splits
from mrid.sources.cohort.studies import classify_views, has_other_spelling, in_given_order, study_times
from mrid.sources.columns import OTHER_NAMES, with_usual_names
from mrid.sources.label_reports import LabeledStudies, read_finding_cells
from mrid.sources.reader import Reader, Request
from mrid.sources.source import FRONTAL_VIEWS, IMAGE_COLUMNS, UNKNOWN_VIEW, Problems, Reports, Source, rows
from mrid.tables.dates import parse_times
from mrid.tables.frames import differs_within
from mrid.tables.read import read_table
from mrid.text.sections import MAX_REPORT_CHARACTERS
from mrid.text.vocabulary import CHEST, Views

MANIFEST_NAMES = ("manifest.csv", "manifest.tsv", "manifest.xlsx")
OPTIONAL = ("study_id", "day_offset", "date", "time", "order", "prior_study_id", "view", "split")


def read_manifest(
    path: Readable, params: DataParams, *, need_reports: bool = True, views: Views = CHEST.views
) -> Source:
    """Read, check and guard a table by itself. `READER` leaves the guarding to `read_source`, as all readers do.

    Prediction, which has no use for reports, passes `need_reports=False`.
    """
    problems, originals = Problems(), guard(path)
    source = _survey_manifest(path, params, problems, need_reports=need_reports, views=views)
    originals.add_listed(source.image_root, source.images["path"])
    problems.raise_any()
    return source


def _survey_manifest(
    path: Readable,
    params: DataParams,
    problems: Problems,
    *,
    need_reports: bool = True,
    views: Views = CHEST.views,
    lexicon: Path | None = None,
) -> Source:
    """Read on past faulty cells, noting them in `problems`. If there are any, the result is fit only for checking."""
    required, optional = ["patient_id", "image"], ["report", *OPTIONAL]
    table = read_table(path, required, [*optional, "findings", *chain(*OTHER_NAMES.values())])
    if need_reports and "findings" not in table and "report" not in table:
        read_table(path, [*required, "report"])  # Its message lists the columns, and any that was nearly right.
    if table.empty:
        raise MridError(f"{path.name} has a header but no rows. Add one row for each image.")
    table = with_usual_names(table, views, path.name, problems, for_training=need_reports)
    written, table = table, user_columns(table, [*required, *optional])
    from_labels = need_reports and "findings" in written and (table["report"] == "").all()
    if need_reports and "findings" in written and not from_labels:
        _check_few_reports(table["report"], written["findings"], table["study_id"], path.name, problems)
    table["findings"] = written["findings"] if from_labels else ""
    table["image"] = [posixpath.normpath(image.replace("\\", "/")) if image else "" for image in table["image"]]
    as_written = written.drop(columns="report", errors="ignore").assign(
        image_id=table["image"], study_id=table["study_id"].mask(table["study_id"] == "", table["image"])
    )
    table = table.drop_duplicates()

    images = pd.DataFrame({"patient_id": table["patient_id"], "image_id": table["image"], "path": table["image"]})
    images["study_id"] = as_written["study_id"]
    images["view"] = classify_views(table["view"], views)
    no_views = (images["view"] == UNKNOWN_VIEW).all()
    if no_views:
        images["view"] = "frontal"
    _check_rows(images, table["report"], path, problems)
    if need_reports and (table[["report", "findings"]] == "").all(axis=None):
        problems.add(
            f"{path.name}: every report is blank, and training needs text or labels. "
            "Fill in the report column, or list each study's findings in a column called findings."
        )
    images = images.assign(time=np.nan, split="train")[IMAGE_COLUMNS]
    with problems.collect():
        images = _with_times(images, table, params, path.name)
    with problems.collect():
        images["split"] = _splits(images, table, params, path.name)
    if not need_reports or (table["split"] != "").any():
        images["listed_split"] = images["split"] if (table["split"] != "").any() else ""
    if not need_reports or (table["prior_study_id"] != "").any():
        cells = written.reindex(index=table.index, columns=["prior_study_id"], fill_value="")["prior_study_id"]
        images["listed_prior"] = _listed_priors(cells, images["study_id"])
        _check_named_priors(images, path.name, problems)
    images = images[images["path"] != ""]

    notes = {
        "repeated_rows_dropped": len(written) - len(table),
        "views_assumed_frontal": len(images) if no_views else 0,
    }
    if from_labels:
        cells = table.loc[images.index, "findings"]
        labeled, present, assumed = read_finding_cells(cells, images["study_id"], lexicon, path.name, problems)
        reports, notes = LabeledStudies(images, labeled, present).reports(), notes | assumed
    else:
        texts = images[["study_id"]].join(table["report"]).query("report != ''")
        reports = Reports(texts.drop_duplicates("study_id").sort_values("study_id", ignore_index=True))
    return Source(
        "manifest",
        f"The manifest {path.name}",
        images,
        path.parent,
        reports,
        notes=notes,
        cells=as_written,
        if_missing="Image paths are relative to the manifest's folder: correct them",
    )


def _find_manifest(path: Path) -> Path | None:
    return next((file for file in (path, *(path / name for name in MANIFEST_NAMES)) if file.is_file()), None)


def _read(request: Request) -> Source:
    path = _find_manifest(request.path) or request.path
    views = request.vocabulary.views
    return _survey_manifest(path, request.params, request.problems, views=views, lexicon=request.lexicon)


READER = Reader(
    expects="a manifest: a table with the columns patient_id, image, and report or findings",
    recognises=lambda path: _find_manifest(path) is not None,
    read=_read,
    uses=("views",),
)


def _check_rows(images: pd.DataFrame, reports: pd.Series, manifest: Readable, problems: Problems) -> None:
    folder = manifest.parent.absolute().as_posix()
    files = images["path"].map(lambda path: posixpath.normpath(posixpath.join(folder, path)))
    study = images["study_id"]
    wording = reports.str.split().str.join(" ").mask(reports == "")
    faults = {
        "patient_id is blank or NA in {}. Fill it in.": images["patient_id"] == "",
        "patient_id in {} differs only in case, spacing or the like, so one patient could be in two splits. "
        "Spell each patient's id in one way.": has_other_spelling(images["patient_id"]),
        "study_id in {} differs only in case, spacing or the like. Spell each study's id in one way.": (
            has_other_spelling(study.mask(study == images["path"], ""), within=images["patient_id"])
        ),
        "image is blank in {}. Fill it in, or remove the row.": images["path"] == "",
        "the same image is listed with different details in {}. Keep one row for each image.": (
            files.duplicated(keep=False) & (images["path"] != "")
        ),
        "one study_id belongs to several patients in {}. Make study ids unique, or remove that column.": (
            differs_within(images["patient_id"].mask(images["patient_id"] == ""), study) & (study != images["path"])
        ),
        "one study has different reports in {}. Give its images one report, or each its own study_id.": (
            differs_within(wording, study) & (study != images["path"])
        ),
        f"the report in {{}} is over the limit of {MAX_REPORT_CHARACTERS:,} characters. Look for an unclosed quote.": (
            reports.str.len() > MAX_REPORT_CHARACTERS
        ),
    }
    problems.add_rows(manifest.name, faults)


def _check_few_reports(
    reports: pd.Series, findings: pd.Series, studies: pd.Series, name: str, problems: Problems
) -> None:
    """One report is enough to set the labels aside."""
    studies = studies.mask(studies == "", studies.index.astype("str").to_series(index=studies.index))
    if 2 * studies[reports != ""].nunique() < studies[findings != ""].nunique():
        problems.add(
            f"{name}: most studies have findings and no report, but there is a report in "
            f"{rows(reports.index[reports != ''])}. Remove the column report to learn from the labels, or the column "
            "findings to learn from the reports."
        )


def _splits(images: pd.DataFrame, table: pd.DataFrame, params: DataParams, name: str) -> pd.Series:
    patients = images["patient_id"]
    if (table["split"] == "").all():
        has_report = (table[["report", "findings"]] != "").any(axis=1).groupby(images["study_id"]).transform("any")
        return patients.map(hashed_splits(patients, patients[images["view"].isin(FRONTAL_VIEWS) & has_report], params))
    splits = patients.map(given_splits(patients, table["split"], name))
    if splits.isna().any():
        raise MridError(
            f"{name}: split is blank in {rows(table.index[splits.isna()])}. "
            "Fill it in, or remove the column to have patients split for you."
        )
    return splits


def _with_times(images: pd.DataFrame, table: pd.DataFrame, params: DataParams, name: str) -> pd.DataFrame:
    """`images` with when each study was made, from the columns `day_offset`, `date` and `time`, or `order`."""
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
    days = plain_numbers(written)
    if len(wrong := written.index[(written != "") & days.isna()]):
        raise MridError(
            f"{name}: day_offset in {rows(wrong)} is not a plain number of days. "
            "Write it like 3, -2 or 1250.5, or leave it blank if it is unknown."
        )
    return days


def _listed_priors(cells: pd.Series, studies: pd.Series) -> pd.Series:
    """A study's id, `NO_PRIOR` or "". Where other studies name their priors, one with NA has none."""
    is_missing, is_none = cells.str.lower().isin(PLACEHOLDERS), cells.str.lower() == NO_PRIOR
    listed = cells.str.normalize("NFC").mask(is_missing, "").mask(is_none, NO_PRIOR)
    is_said = (listed != "").groupby(studies).transform("any")
    return listed.mask(is_missing & ~is_said, NO_PRIOR) if ((listed != "") & ~is_none).any() else listed


def _check_named_priors(images: pd.DataFrame, file_name: str, problems: Problems) -> None:
    """`images` has the column `listed_prior`, which is "" where no prior is named."""
    named = images[images["listed_prior"] != ""]
    if named.empty:
        return
    studies, wanted = images.drop_duplicates("study_id").set_index("study_id"), named["listed_prior"]
    faults = {
        "names no other study of that patient": (
            ((wanted.map(studies["patient_id"]) != named["patient_id"]) | (wanted == named["study_id"]))
            & (wanted != NO_PRIOR)
        ),
        "names a later study": wanted.map(studies["time"]) > named["time"],
        "differs between the rows of one study": differs_within(wanted, named["study_id"]),
    }
    problems.add_rows(file_name, {f"prior_study_id in {{}} {fault}. Correct it.": at for fault, at in faults.items()})
    chosen = {study: [prior] for study, prior in zip(named["study_id"], wanted, strict=True) if study != prior}
    try:
        TopologicalSorter(chosen).prepare()
    except CycleError as error:
        circle = rows(named.index[named["study_id"].isin(error.args[1])])
        problems.add(f"{file_name}: prior_study_id in {circle} goes round in a circle. Correct it.")
