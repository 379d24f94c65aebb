"""The two cohorts of the paper's Table 2, rebuilt from R2Gen's `annotation.json`."""

import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.sources.source import some
from mrid.tables.frames import empty_table

COHORTS_FILE = "cohorts.parquet"
DROPPED_FILE = "dropped.json"
IMAGES_FOLDER = "images"
COLUMNS = ["cohort", "patient_id", "study_id", "image_id", "prior_image_id", "reference"]
ENTRY_COLUMNS = ["patient_id", "study_id", "image_id", "reference", "path"]
FIX = "Set evaluate.annotation to the annotation.json of R2Gen's MIMIC-CXR data (github.com/cuhksz-nlp/R2Gen)."


def read_annotation(path: Path, split: str) -> pd.DataFrame:
    """One split's entries, one per image, in the file's order. `path` is relative to MIMIC's `files/`."""
    try:
        rows = [
            (str(entry["subject_id"]), str(entry["study_id"]), entry["id"], entry["report"], entry["image_path"][0])
            for entry in json.loads(path.read_bytes())[split]
        ]
    except (OSError, ValueError) as error:
        raise MridError(f"{path} cannot be read as JSON ({type(error).__name__}). {FIX}") from None
    except (LookupError, TypeError):
        raise MridError(
            f"{path} has no `{split}` list of entries with id, study_id, subject_id, report and image_path. {FIX}"
        ) from None
    if not rows or not all(isinstance(value, str) for row in rows for value in row):
        raise MridError(f"The `{split}` list of {path} is empty, or has an id, report or path that is not text. {FIX}")
    entries = pd.DataFrame(rows, columns=ENTRY_COLUMNS, dtype="str")
    if len(repeated := entries.loc[entries["image_id"].duplicated(), "image_id"]):
        raise MridError(f"{path} lists some images twice: {some(repeated)}. {FIX}")
    return entries


def published_cohorts(entries: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """`r2gen` is every entry alone. `longitudinal_mimic` pairs them as its authors do, by day and with any view.

    `images` is the source's list, which gives each image's time and each patient's split.
    """
    known = images.set_index("image_id")["time"]
    if len(unknown := entries.loc[~entries["image_id"].isin(known.index), "image_id"]):
        raise MridError(
            f"{len(unknown):,} images of evaluate.annotation are not in the metadata of data.path: {some(unknown)}. "
            "Set data.path to MIMIC-CXR-JPG with its whole tables, or evaluate.annotation to null."
        )
    if trained := set(entries["patient_id"]) & set(images.loc[images["split"] == "train", "patient_id"]):
        raise MridError(
            f"{len(trained):,} patients of evaluate.annotation are in this project's training split, so their scores "
            "would be inflated. Use MIMIC's own split table, and R2Gen's own annotation.json."
        )
    dated = entries.assign(day=np.floor(entries["image_id"].map(known))).dropna(subset="day")
    dated = dated.sort_values(["patient_id", "day"], kind="stable")
    before = dated.groupby("patient_id")[["study_id", "image_id"]].shift()
    starts_study = before["study_id"].notna() & (before["study_id"] != dated["study_id"])
    pairs = dated.assign(cohort="longitudinal_mimic", prior_image_id=before["image_id"])[starts_study]
    return pd.concat([empty_table(COLUMNS), entries.assign(cohort="r2gen"), pairs])[COLUMNS].astype("str")


def keep_usable(
    cohorts: pd.DataFrame, readable: Collection[str], reports: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The rows that have their images and their report, and how many each cohort lost.

    The annotation holds findings alone. The model writes the impression too, so the references are the whole text.
    """
    cohorts = cohorts.assign(reference=cohorts["study_id"].map(reports.set_index("study_id")["text"]).astype("str"))
    priors = cohorts["prior_image_id"]
    kept = cohorts["image_id"].isin(readable) & (priors.isna() | priors.isin(readable)) & cohorts["reference"].notna()
    return cohorts[kept], {str(name): int(count) for name, count in cohorts.loc[~kept, "cohort"].value_counts().items()}
