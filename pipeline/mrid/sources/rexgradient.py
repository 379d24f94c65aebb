"""ReXGradient-160K: films and reports from three American health systems, with dates but no times of day."""

import posixpath
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.sources.cells import field_text, open_records
from mrid.sources.cohort.studies import classify_views
from mrid.sources.reader import Reader, Request
from mrid.sources.source import IMAGE_COLUMNS, Reports, Source
from mrid.tables.dates import YEARS

# The CSV files have no image paths, and the other JSON files few views.
FILES = {
    "train": "train_metadata_view_position.json",
    "val": "valid_metadata_view_position.json",
    "test": "test_metadata_view_position.json",
}
METADATA_FOLDERS = ("metadata", "download/metadata", ".")
IMAGE_FOLDER = "deid_png"
FIELDS = {"patient_id": "PatientID", "date": "StudyDate", "findings": "Findings", "impression": "Impression"}


def _read_rexgradient(request: Request) -> Source:
    metadata = _find_metadata(request.path) or request.path
    if missing := [name for name in FILES.values() if not (metadata / name).is_file()]:
        raise MridError(
            f"{metadata} lacks {', '.join(missing)}, which list ReXGradient-160K's images and their views. "
            "Fetch the whole folder metadata from huggingface.co/datasets/rajpurkarlab/ReXGradient-160K."
        )
    parts = (_read_split(metadata / name).assign(split=split) for split, name in FILES.items())
    studies = pd.concat(parts, ignore_index=True)
    patients = studies.drop_duplicates(["patient_id", "split"])["patient_id"]
    if (patients == "").any() or patients.duplicated().any():
        raise MridError(f"In {metadata}, a study has no PatientID, or a patient is in two splits. Fetch it again.")

    dates = pd.to_datetime(studies["date"].str.removesuffix(".0"), format="%Y%m%d", errors="coerce")
    studies["time"] = (dates.where(dates.dt.year.isin(YEARS)) - pd.Timestamp(0)).dt.days.astype("float64")
    listed = pd.DataFrame(
        [
            (study, posixpath.normpath(path).removeprefix("../"), view)
            for study, paths, views in zip(studies["study_id"], studies["paths"], studies["views"], strict=True)
            for path, view in zip_longest(paths, views[: len(paths)], fillvalue="")
        ],
        columns=["study_id", "path", "view"],
        dtype="str",
    )
    images = listed.drop_duplicates("path").merge(studies[["study_id", "patient_id", "time", "split"]], on="study_id")
    images = images.assign(image_id=images["path"], view=classify_views(images["view"]))
    notes = {
        "repeated_images_dropped": len(listed) - len(images),
        "reports_without_an_image": len(studies) - images["study_id"].nunique(),
        "studies_with_more_or_fewer_views_than_images": int(
            (studies["paths"].map(len) != studies["views"].map(len)).sum()
        ),
        "studies_without_a_real_date": int(studies["time"].isna().sum()),
    }
    reports = studies[["study_id", "findings", "impression", "indication"]].sort_values("study_id", ignore_index=True)
    roots = (request.path, metadata.parent)
    return Source(
        "rexgradient",
        "ReXGradient-160K",
        images[IMAGE_COLUMNS],
        next((root for root in roots if (root / IMAGE_FOLDER).is_dir()), metadata.parent),
        Reports(reports),
        notes=notes,
        if_missing=f"Unpack them there, with `cat {IMAGE_FOLDER}.part* | tar --zstd -x`",
    )


def _find_metadata(path: Path) -> Path | None:
    """By any of its files that no other dataset would have, so that the message can name those that are missing."""
    folders = (path / name for name in METADATA_FOLDERS)
    has_images = any(path.glob(f"{IMAGE_FOLDER}*"))
    pattern = "*_metadata*" if has_images else "*_metadata_view_position.json"
    return next((folder for folder in folders if any(folder.glob(pattern))), None)


READER = Reader(
    expects=f"ReXGradient-160K's folder, with metadata/{FILES['train']}",
    recognises=lambda path: _find_metadata(path) is not None,
    read=_read_rexgradient,
    own_files=r"(train|valid|test)_metadata_view_position\.json",
)


def _read_split(path: Path) -> pd.DataFrame:
    with open_records(path) as records:
        rows = [
            (
                study_id,
                *(field_text(record[field]) for field in FIELDS.values()),
                field_text(record.get("Indication")),
                [name.replace("\\", "/") for name in record["ImagePath"] or ()],
                list(map(field_text, record["ImageViewPosition"] or ())),
            )
            for study_id, record in records.items()
        ]
    texts = ["study_id", *FIELDS, "indication"]
    return pd.DataFrame(rows, columns=[*texts, "paths", "views"]).astype(dict.fromkeys(texts, "str"))
