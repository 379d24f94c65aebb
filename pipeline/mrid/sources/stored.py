"""A dataset as the later stages see it: four folders, each of which changes only when its part of the data does."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from mrid.errors import MridError
from mrid.files import read_json, write_json, write_parquet
from mrid.sources.mimic.progression import stamp_comparisons
from mrid.sources.mimic.report_files import stamp_reports
from mrid.sources.source import Reports, Source
from mrid.sources.stamps import stamp_files
from mrid.workspace import Workspace

OPTIONAL_DECODERS = ("libjpeg", "openjpeg", "jpeg_ls")


def store_source(
    folder: Path, source: Source, files: pd.DataFrame, comparison_stamps: pd.DataFrame, frontal_chest: bool
) -> None:
    write_parquet(folder / "reports/reports.parquet", source.reports.table)
    _write_location(folder / "reports/location.json", source.reports.location)
    write_parquet(folder / "images/files.parquet", files)
    _write_location(folder / "images/location.json", source.image_root)
    # A DICOM film that was skipped for want of a decoder is tried again once there is one.
    has_dicom = not files["path"].str.contains(r"\.(?:png|jpe?g)$", case=False).all()
    write_json(folder / "images/decoders.json", [name for name in OPTIONAL_DECODERS if has_dicom and find_spec(name)])
    write_parquet(folder / "studies/images.parquet", source.images.drop(columns="path"))
    about = {"kind": source.kind, "notes": source.notes, "frontal_chest": frontal_chest}
    write_json(folder / "studies/source.json", about | {"from_labels": source.reports.from_labels})
    write_parquet(folder / "labels/progression.parquet", source.progression)
    write_parquet(folder / "labels/sentences.parquet", source.sentences)
    write_parquet(folder / "labels/chest_imagenome.parquet", comparison_stamps)
    _write_location(folder / "labels/chest_imagenome.json", source.chest_imagenome)


def load_reports(folder: Path) -> Reports:
    return Reports(pd.read_parquet(folder / "reports/reports.parquet"), _location(folder / "reports/location.json"))


def load_image_files(folder: Path) -> dict[str, Path]:
    """The file of each image to pack, by id."""
    root = _location(folder / "images/location.json") or Path()
    files = pd.read_parquet(folder / "images/files.parquet")
    return {image_id: root / path for image_id, path in zip(files["image_id"], files["path"], strict=True)}


def load_studies(folder: Path) -> tuple[pd.DataFrame, str, dict[str, int]]:
    """Every listed image with its study, the source's kind, and the reader's notes."""
    about = read_json(folder / "studies/source.json")
    return pd.read_parquet(folder / "studies/images.parquet"), about["kind"], about["notes"]


def is_frontal_chest(folder: Path) -> bool:
    """False under a lexicon whose films may show anything."""
    return read_json(folder / "studies/source.json")["frontal_chest"]


def is_from_labels(folder: Path) -> bool:
    """True if the cohort has no reports but those that were written from its labels."""
    return read_json(folder / "studies/source.json")["from_labels"]


def load_labels(folder: Path) -> tuple[pd.DataFrame, Path | None]:
    """The labels that the user brought, and where Chest ImaGenome is, which takes too long to read on every run."""
    return pd.read_parquet(folder / "labels/progression.parquet"), _location(folder / "labels/chest_imagenome.json")


def load_sentences(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "labels/sentences.parquet")


def require_unchanged(folder: Path, parts: Collection[str]) -> None:
    """Films, MIMIC's reports and Chest ImaGenome are read where they lie, so they must still match their stamps."""
    stamps = {}
    if "images" in parts:
        files, root = pd.read_parquet(folder / "images/files.parquet"), _location(folder / "images/location.json")
        stamps["films"] = files, stamp_files(root or Path(), files["path"].tolist())
    if "reports" in parts and (location := _location(folder / "reports/location.json")):
        table = pd.read_parquet(folder / "reports/reports.parquet")
        stamps["reports"] = table, stamp_reports(location, table["path"])
    if "labels" in parts and (location := _location(folder / "labels/chest_imagenome.json")):
        stamps["labels"] = pd.read_parquet(folder / "labels/chest_imagenome.parquet"), stamp_comparisons(location)
    for name, tables in stamps.items():
        if not np.array_equal(*(table[["bytes", "stamp"]] for table in tables)):
            raise MridError(
                f"Some {name} have changed since the stage `source` looked at them. "
                "Run `dvc repro` without -s or --downstream, which skip that stage."
            )


def _write_location(file: Path, location: Path | None) -> None:
    """The phantom's starts from the workspace, so that each copy of a project reads its own."""
    root = _root_of(file)
    if location and location.is_relative_to(root / Workspace.phantom):
        location = location.relative_to(root)
    write_json(file, location and location.as_posix())


def _location(file: Path) -> Path | None:
    location = read_json(file)
    return _root_of(file) / location if location else None


def _root_of(file: Path) -> Path:
    return file.parents[len(Workspace.source.parts) + 1]
