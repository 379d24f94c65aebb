"""MIMIC's two sets of progression labels: MS-CXR-T's, by radiologists, and Chest ImaGenome's silver ones."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from mrid.console import track
from mrid.errors import MridError
from mrid.sources.mimic.report_files import open_zip
from mrid.sources.source import LABEL_COLUMNS, SENTENCE_COLUMNS, rows
from mrid.sources.stamps import stamp_files
from mrid.tables.read import read_table
from mrid.text.vocabulary import DIRECTIONS, PROGRESSION_FINDINGS

IMAGE_TASK = re.compile(r"MS_CXR_T_temporal_image_classification.*\.csv", re.IGNORECASE)
SENTENCE_TASK = re.compile(r"MS_CXR_T_temporal_sentence_similarity.*\.csv", re.IGNORECASE)
CATEGORIES = ("paraphrase", "contradiction")

TABULAR = re.compile(r"comparison_relations_tabular\.txt")
SCENE_GRAPH_ZIP = re.compile(r"scene_graph\.zip")
SCENE_GRAPH = re.compile(r"[^.].*_SceneGraph\.json")

FINDING_NAMES = {
    "consolidation": "consolidation",
    "pulmonary edema/hazy opacity": "edema",
    "pleural effusion": "pleural_effusion",
    "pneumonia": "pneumonia",
    "pneumothorax": "pneumothorax",
}
CUES = {"improved": "improving", "no change": "stable", "worsened": "worsening"}
FINDING = re.compile(rf"\|yes\|({'|'.join(FINDING_NAMES)})(?![\w /])")
CUE = re.compile(rf"(?<!\|no\|)\b({'|'.join(CUES)})\b")

TABULAR_COLUMNS = ["subject_id", "object_id", "comparison", "attribute"]
ROWS_AT_ONCE = 200_000

# The current image and region, the prior image and region, the cues and the findings.
Relation = tuple[str, str, str, str]


def read_image_task(path: Path) -> tuple[pd.DataFrame, set[str]]:
    """MS-CXR-T's pairs of films: one row for each labelled finding of each, and every patient in the file."""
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
    """MS-CXR-T's pairs of sentences."""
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


def read_comparisons(location: Path) -> pd.DataFrame:
    """Chest ImaGenome's comparisons: every distinct `image_id`, `prior_image_id`, `finding` and `direction`.

    It compares each region of two films by itself, so a pair's directions may disagree.
    """
    is_table = location.is_file() and location.suffix != ".zip"
    relations = _tabular_relations(location) if is_table else _graph_relations(location)
    comparisons = {
        (current.partition("_")[0], prior.partition("_")[0], FINDING_NAMES[finding], CUES[cue])
        for current, prior, cues, attributes in relations
        for finding in FINDING.findall(attributes)
        for cue in CUE.findall(cues)
    }
    if not comparisons:
        raise MridError(
            f"{location} holds no comparison of the five findings. Set data.chest_imagenome to the silver dataset's "
            "comparison_relations_tabular.txt or scene_graph.zip."
        )
    return pd.DataFrame(sorted(comparisons), columns=["image_id", "prior_image_id", "finding", "direction"])


def check_comparisons(location: Path) -> None:
    """Catch a wrong or cut-off file now, without the minutes that reading it takes."""
    if location.suffix == ".zip":
        with location.open("rb") as file:
            file.seek(max(location.stat().st_size - 2**16, 0))
            if b"PK\x05\x06" not in file.read():  # The record that ends every zip.
                raise MridError(f"{location} is not a whole zip. Its download probably broke off: fetch it again.")
    elif location.is_file():
        next(_tabular_relations(location, rows_at_once=1), None)


def scene_graph_names(folder: Path) -> list[str]:
    return sorted(file.name for file in folder.iterdir() if SCENE_GRAPH.fullmatch(file.name))


def _tabular_relations(path: Path, rows_at_once: int = ROWS_AT_ONCE) -> Iterator[Relation]:
    try:
        with pd.read_csv(
            path, sep="\t", usecols=TABULAR_COLUMNS, dtype=object, na_filter=False, chunksize=rows_at_once
        ) as chunks:
            for chunk in chunks:
                yield from zip(*(chunk[column].tolist() for column in TABULAR_COLUMNS), strict=True)
    except (ValueError, OSError):
        raise MridError(
            f"{path} is not a tab-separated table with the columns {', '.join(TABULAR_COLUMNS)}. "
            "Use Chest ImaGenome's comparison_relations_tabular.txt as PhysioNet gives it."
        ) from None


def _graph_relations(location: Path) -> Iterator[Relation]:
    if location.is_dir():
        names = scene_graph_names(location)
        yield from _relations(((name, (location / name).read_bytes()) for name in names), len(names))
    else:
        with open_zip(location) as archive:
            names = [name for name in archive.namelist() if SCENE_GRAPH.fullmatch(name.rpartition("/")[2])]
            yield from _relations(((name, archive.read(name)) for name in names), len(names))


def _relations(graphs: Iterable[tuple[str, bytes]], total: int) -> Iterator[Relation]:
    for name, data in track(graphs, "Reading Chest ImaGenome", total):
        try:
            for item in json.loads(data).get("relationships", []):
                cues, attributes = _flatten(item["relationship_names"]), _flatten(item["attributes"])
                yield item["subject_id"], item["object_id"], cues, attributes
        except (ValueError, KeyError, TypeError, AttributeError):
            raise MridError(f"{name} is not a Chest ImaGenome scene graph. Fetch scene_graph.zip again.") from None


def _flatten(labels: Any) -> str:
    return labels if isinstance(labels, str) else ";".join(_flatten(label) for label in labels)


def stamp_comparisons(location: Path | None) -> pd.DataFrame:
    if location is None:
        return stamp_files(Path(), [])
    if location.is_dir():
        return stamp_files(location, scene_graph_names(location))
    return stamp_files(location.parent, [location.name])
