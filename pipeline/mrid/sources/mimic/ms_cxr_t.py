"""MS-CXR-T: radiologists' progression labels for pairs of MIMIC's images, and its sentence pairs."""

import re
from pathlib import Path

import pandas as pd

from mrid.errors import MridError
from mrid.sources.problems import rows
from mrid.sources.source import LABEL_COLUMNS, SENTENCE_COLUMNS
from mrid.tables.reader import read_table
from mrid.text.vocabulary import DIRECTIONS, PROGRESSION_FINDINGS

IMAGE_TASK = re.compile(r"MS_CXR_T_temporal_image_classification.*\.csv", re.IGNORECASE)
SENTENCE_TASK = re.compile(r"MS_CXR_T_temporal_sentence_similarity.*\.csv", re.IGNORECASE)
CATEGORIES = ("paraphrase", "contradiction")


def read_image_task(path: Path) -> tuple[pd.DataFrame, set[str]]:
    """One row for each labelled finding of each pair, and every patient in the file."""
    columns = {f"{finding}_progression": finding for finding in PROGRESSION_FINDINGS}
    table = read_table(path, ["dicom_id", "previous_dicom_id", "study_id", "previous_study_id", "subject_id", *columns])
    pairs = pd.DataFrame(
        {
            "patient_id": table["subject_id"].str.removeprefix("p"),
            "study_id": table["study_id"].str.removeprefix("s"),
            "image_id": _image_ids(table["dicom_id"]),
            "prior_study_id": table["previous_study_id"].str.removeprefix("s"),
            "prior_image_id": _image_ids(table["previous_dicom_id"]),
        }
    )
    labels = pd.concat(
        pairs.assign(finding=finding, direction=table[column].str.lower()) for column, finding in columns.items()
    )
    labels = labels[labels["direction"] != ""]
    if len(unknown := labels.index[~labels["direction"].isin(DIRECTIONS)]):
        raise MridError(
            f"{path.name}: a progression in {rows(unknown)} is not one of {', '.join(DIRECTIONS)}. "
            "Use the file as PhysioNet gives it."
        )
    return labels.assign(origin="ms_cxr_t", split="test")[LABEL_COLUMNS], set(pairs["patient_id"])


def read_sentence_task(path: Path) -> pd.DataFrame:
    table = read_table(path, ["sentence_1", "sentence_2", "category"], ["subset_name"])
    table = table.assign(category=table["category"].str.lower(), subset=table.get("subset_name", ""))
    if len(unknown := table.index[~table["category"].isin(CATEGORIES)]):
        raise MridError(
            f"{path.name}: the category in {rows(unknown)} is not {' or '.join(CATEGORIES)}. "
            "Use the file as PhysioNet gives it."
        )
    return table[SENTENCE_COLUMNS]


def _image_ids(paths: pd.Series) -> pd.Series:
    return paths.str.replace(r"^.*/|\.jpg$", "", regex=True)
