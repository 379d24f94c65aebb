"""TAIX-Ray: bedside films from intensive care, which radiologists graded. It has no reports."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.sources.cohort.pairs import latest_earlier
from mrid.sources.cohort.splits import given_splits, hashed_splits
from mrid.sources.label_reports import LabeledStudies
from mrid.sources.manifest import MANIFEST_NAMES
from mrid.sources.reader import Reader, Request
from mrid.sources.source import IMAGE_COLUMNS, Source
from mrid.tables.read import read_table

TABLE, SPLIT_TABLE = "annotation.csv", "split.csv"
IMAGE_FOLDERS = ("images", "data")
GRADED = {
    "HeartSize": ("cardiomegaly", ""),
    "PulmonaryCongestion": ("edema", ""),
    **{
        f"{name}_{side}": (finding, side.lower())
        for name, finding in [
            ("PleuralEffusion", "pleural_effusion"),
            ("PulmonaryOpacities", "lung_opacity"),
            ("Atelectasis", "atelectasis"),
        ]
        for side in ("Left", "Right")
    },
}
GRADES = range(5)
LOWEST_PRESENT = 1  # As in the authors' cxr_dataset.py, though 1 is questionable or, for the heart, borderline.
OLDEST_IN_YEARS = 130
HEADER_BYTES = 4096


def _read_taix_ray(request: Request) -> Source:
    if not (path := _find_table(request.path)):
        raise MridError(
            f"{request.path} has TAIX-Ray's Parquet files, with the images inside them. Save those as PNG files "
            f"beside an {TABLE}, as the dataset's page shows: huggingface.co/datasets/TLAIM/TAIX-Ray."
        )
    listed = read_table(path, ["uid", "patient_id", "age", *GRADED], ["split", "fold"])
    table = _first_fold(listed.drop_duplicates())
    # StudyDate looks like time, but each row's was moved by up to 100 days. The age was worked out before that.
    age = pd.to_numeric(table["age"], errors="coerce").astype("float64")
    faults = {
        "UID in {} is blank or repeated.": (table["uid"] == "") | table["uid"].duplicated(keep=False),
        "PatientID in {} is blank.": table["patient_id"] == "",
    }
    request.problems.add_rows(path.name, {f"{fault} Fetch the table again.": rows for fault, rows in faults.items()})
    if not age.max() > OLDEST_IN_YEARS:
        request.problems.add(f"{path.name}: Age is not in days, so it cannot order the films. Fetch the table again.")
    request.problems.raise_any()

    splits, has_official_splits = _splits(table, path, request)
    root = path.parent.parent if path.parent.name == "metadata" else path.parent
    folder = next((name for name in IMAGE_FOLDERS if any((root / name).glob("*.png"))), IMAGE_FOLDERS[0])
    uids = table["uid"]
    images = table.assign(
        study_id=uids, image_id=uids, view="ap", time=age, split=splits, path=f"{folder}/" + uids + ".png"
    )
    images = images[IMAGE_COLUMNS].dropna(subset="split")
    # The directions are worked out for these very pairs, so they hold even where films share a day.
    priors = latest_earlier(images).set_index("study_id")["prior_study_id"]
    images["listed_prior"] = priors.reindex(images["study_id"]).fillna("").array

    grades = table.loc[images.index].set_index("uid")[list(GRADED)].apply(pd.to_numeric, errors="coerce")
    graded = grades[grades.isin(GRADES).all(axis=1)]
    present = pd.concat(
        pd.DataFrame({"study_id": graded.index, "finding": finding, "side": side, "grade": graded[column].array})
        for column, (finding, side) in GRADED.items()
    )
    notes = {
        "repeated_rows_dropped": len(listed) - len(table),
        "films_in_no_official_split": len(table) - len(images),
        "patients_split_by_hash": 0 if has_official_splits else images["patient_id"].nunique(),
        "studies_with_a_grade_missing": len(grades) - len(graded),
        "questionable_grades_taken_as_present": int((present["grade"] == LOWEST_PRESENT).sum()),
        "views_assumed_frontal": len(images),
    }
    studies = LabeledStudies(images, graded.index, present[present["grade"] >= LOWEST_PRESENT])
    return Source(
        "taix_ray",
        "TAIX-Ray",
        images,
        root,
        studies.reports(),
        studies.progression("taix_ray"),
        notes=notes,
        if_missing="Save each image there as images/<UID>.png",
    )


def _find_table(path: Path) -> Path | None:
    """Anybody's table may have that name, so its header decides."""
    for file in (path, path / TABLE, path / "metadata" / TABLE):
        if file.name == TABLE and file.is_file():
            with file.open("rb") as opened:
                if b"PulmonaryCongestion" in opened.read(HEADER_BYTES):
                    return file
    return None


def _is_still_parquet(path: Path) -> bool:
    if not (shard := next(path.glob("*/train-*.parquet"), None)):
        return False
    from pyarrow import parquet  # Slow to import.

    with suppress(OSError, ValueError):
        return GRADED.keys() <= set(parquet.read_schema(shard).names)
    return False


def _recognises(path: Path) -> bool:
    has_manifest = any((path / name).is_file() for name in MANIFEST_NAMES)
    return not has_manifest and (_find_table(path) is not None or _is_still_parquet(path))


READER = Reader(expects=f"TAIX-Ray's folder, with {TABLE}", recognises=_recognises, read=_read_taix_ray)


def _first_fold(table: pd.DataFrame) -> pd.DataFrame:
    """A table may list each film once for each of five folds. The published splits are those of the first."""
    if "fold" not in table:
        return table
    return table[table["fold"] == table["fold"].min()] if table.groupby("uid")["fold"].nunique().max() > 1 else table


def _splits(table: pd.DataFrame, path: Path, request: Request) -> tuple[pd.Series, bool]:
    """Each film's split, and whether that is the official one."""
    patients, split_table = table["patient_id"], path.with_name(SPLIT_TABLE)
    if "split" in table:
        return patients.map(given_splits(patients, table["split"], path.name)), True
    if not split_table.is_file():
        return patients.map(hashed_splits(patients, patients, request.params)), False
    listed = _first_fold(read_table(split_table, ["uid", "split"], ["fold"]))
    owners = listed["uid"].map(patients.set_axis(table["uid"])).dropna()
    return patients.map(given_splits(owners, listed["split"][owners.index], SPLIT_TABLE)), True
