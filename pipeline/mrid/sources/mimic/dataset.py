"""MIMIC-CXR-JPG with its reports, and with MS-CXR-T and Chest ImaGenome where the user has them."""

import zlib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mrid.errors import MridError
from mrid.locations import configured_path
from mrid.params.schema import PHANTOM, DataParams
from mrid.sources.cohort.splits import given_splits
from mrid.sources.cohort.studies import classify_views, study_times
from mrid.sources.mimic import progression
from mrid.sources.mimic.layout import METADATA, REPORTS_ZIP, SPLIT, Download, ImageTree, Survey, find_reports
from mrid.sources.mimic.report_files import index_reports, study_folders
from mrid.sources.reader import Reader, Request
from mrid.sources.source import HELD_OUT, IMAGE_COLUMNS, Reports, Source, rows
from mrid.tables.frames import empty_table

SECONDS_PER_DAY = 86_400
FIRST_ROW = 2


def _read_mimic(request: Request) -> Source:
    """Read on past what is wrong with the reports and labels, noting it in the request's problems."""
    download, params, root, problems = Download(request.path), request.params, request.root, request.problems
    images = splits = tree = report_location = image_task = sentence_task = comparisons = None
    with problems.collect():
        images = _read_metadata(download.table(METADATA, "mimic-cxr-2.0.0-metadata.csv.gz"))
    with problems.collect():
        split_file = download.table(SPLIT, "mimic-cxr-2.0.0-split.csv.gz")
        split_table = _read_columns(split_file, ["subject_id", "split"])
        splits = given_splits(split_table["subject_id"], split_table["split"], split_file.name)
    with problems.collect():
        tree = download.images()
    with problems.collect():
        report_location = _find_reports(download, params.reports, root)
    with problems.collect():
        image_task, sentence_task = _find_ms_cxr_t(download, params.ms_cxr_t, root)
    with problems.collect():
        comparisons = _find_chest_imagenome(download, params.chest_imagenome, root)
    if images is None or splits is None or tree is None:
        raise problems.error()

    listed = len(images)
    images = images.assign(split=images["patient_id"].map(splits), path=_image_paths(images, tree))
    images = images.dropna(subset="split")[IMAGE_COLUMNS]
    extras = [name for name, found in (("MS-CXR-T", image_task), ("Chest ImaGenome", comparisons)) if found]
    source = Source(
        kind="mimic",
        name="MIMIC-CXR-JPG" + (f" with {' and '.join(extras)}" if extras else ""),
        images=images,
        image_root=tree.root,
        reports=Reports(empty_table(["study_id", "report"])),
        chest_imagenome=comparisons,
        notes={"images_not_in_split_table": listed - len(images)},
        if_missing="Finish the MIMIC-CXR-JPG download (`wget -c` continues it)",
    )
    if report_location:
        with problems.collect():
            source = replace(
                source, reports=index_reports(report_location, images.drop_duplicates("study_id"), request.cache)
            )
    if sentence_task:
        with problems.collect():
            source = replace(source, sentences=progression.read_sentence_task(sentence_task))
    if image_task:
        with problems.collect():
            source = _with_ms_cxr_t(source, image_task)
    return source


READER = Reader(
    expects="MIMIC-CXR-JPG's folder, with mimic-cxr-2.0.0-metadata.csv.gz",
    recognises=lambda path: Download(path).is_mimic,
    read=_read_mimic,
    own_files="|".join(name.pattern for name in (METADATA, SPLIT, REPORTS_ZIP)),
    uses=("reports", "ms_cxr_t", "chest_imagenome"),
)


def find_mimic_images(params: DataParams, root: Path, phantom: Path) -> ImageTree:
    """MIMIC's images, or the phantom's. `.file("p19/p19000001/s59000001/x.jpg")` is where that one lies."""
    folder = phantom if params.path == PHANTOM else configured_path("data.path", params.path, root)
    return Download(folder).images()


def _with_ms_cxr_t(source: Source, image_task: Path) -> Source:
    """Add its labels, and take its patients out of train and of val, which selects the checkpoints."""
    labels, patients = progression.read_image_task(image_task)
    images = source.images
    held_out = images["patient_id"].isin(patients) & (images["split"] != "test")
    moved = {
        f"ms_cxr_t_patients_taken_from_{split}": images.loc[
            held_out & (images["split"] == split), "patient_id"
        ].nunique()
        for split in ("train", "val")
    }
    images = images.assign(split=images["split"].mask(held_out, HELD_OUT))
    return replace(source, images=images, progression=labels, notes=source.notes | moved)


def _read_metadata(path: Path) -> pd.DataFrame:
    table = _read_columns(path, ["dicom_id", "subject_id", "study_id", "ViewPosition", "StudyDate", "StudyTime"])
    ids = table[["subject_id", "study_id", "dicom_id"]].set_axis(["patient_id", "study_id", "image_id"], axis=1)
    date = pd.to_datetime(table["StudyDate"].str.removesuffix(".0"), format="%Y%m%d", errors="coerce")
    # HHMMSS.fff was written as a float, so 742.5 is 00:07:42.5.
    written = table["StudyTime"]
    clock = written.where(written.str.fullmatch(r"\d+\.?\d*(?:[eE][-+]?\d+)?")).astype("float64").round(3)
    broken = (
        (ids == "").any(axis=1)
        | ids["image_id"].duplicated()
        | (date.isna() & (table["StudyDate"] != ""))
        | (~(clock < 240_000) & (written != ""))
    )
    if broken.any():
        raise MridError(
            f"{path.name}: {rows(table.index[broken])}: a blank id, a repeated dicom_id, or a StudyDate or StudyTime "
            "that is not YYYYMMDD or HHMMSS. Use the file as PhysioNet gives it; a spreadsheet may have changed it."
        )
    seconds = clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100
    days = (date - pd.Timestamp(0).as_unit("s")).dt.days + seconds.fillna(0) / SECONDS_PER_DAY
    images = ids.assign(view=classify_views(table["ViewPosition"]), time=days)
    return images.assign(time=study_times(images, day_only=clock.isna() & date.notna()))


def _read_columns(path: Path, columns: list[str]) -> pd.DataFrame:
    """PhysioNet's own tables need none of the guessing that users' tables do, and are too long for it."""
    options = csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.string()))
    try:
        with path.open("rb") as file:
            # Browsers unpack a download and keep its name, so the name does not tell.
            compression = "gzip" if file.read(2) == b"\x1f\x8b" else None
        with pa.input_stream(path, compression=compression) as stream:
            table = csv.read_csv(stream, convert_options=options).to_pandas()
    except (pa.ArrowException, OSError, zlib.error):
        raise MridError(
            f"{path} is not a whole CSV table with the columns {', '.join(columns)}. "
            "Fetch it again from MIMIC-CXR-JPG (physionet.org/content/mimic-cxr-jpg)."
        ) from None
    return table.set_axis(table.index + FIRST_ROW)


def _image_paths(images: pd.DataFrame, tree: ImageTree) -> pd.Series:
    names = images["image_id"] + tree.suffix
    return names if tree.flat else study_folders(images) + "/" + names


def _find_reports(download: Download, setting: str | None, root: Path) -> Path:
    if setting is None:
        return download.reports()
    path = configured_path("data.reports", setting, root)
    if found := path if path.is_file() else find_reports(Survey(path)):
        return found
    raise MridError(
        f"data.reports: {path} holds neither mimic-cxr-reports.zip nor reports such as p10/p10000000/s50000000.txt. "
        "Set it to that zip, from physionet.org/content/mimic-cxr, or to the folder that it was unpacked in."
    )


def _find_ms_cxr_t(download: Download, setting: str | None, root: Path) -> tuple[Path | None, Path | None]:
    if setting is None:
        return download.find(progression.IMAGE_TASK), download.find(progression.SENTENCE_TASK)
    path = configured_path("data.ms_cxr_t", setting, root)
    survey = Survey(path if path.is_dir() else path.parent)
    is_image_task = path.is_file() and not progression.SENTENCE_TASK.fullmatch(path.name)
    if found := path if is_image_task else survey.find(progression.IMAGE_TASK):
        return found, survey.find(progression.SENTENCE_TASK)
    raise MridError(
        f"data.ms_cxr_t: MS_CXR_T_temporal_image_classification_v1.0.0.csv is not under {path}. "
        "It is part of the MS-CXR-T download (physionet.org/content/ms-cxr-t). Put it there, or unset the parameter."
    )


def _find_chest_imagenome(download: Download, setting: str | None, root: Path) -> Path | None:
    path = None if setting is None else configured_path("data.chest_imagenome", setting, root)
    found = path if path and path.is_file() else _best_comparisons(Survey(path) if path else download)
    if found:
        progression.check_comparisons(found)
    elif path:
        raise MridError(
            f"data.chest_imagenome: neither comparison_relations_tabular.txt nor scene_graph.zip is under {path}. "
            "They are in silver_dataset/ of the Chest ImaGenome download (physionet.org/content/chest-imagenome). "
            "Put one there, or unset the parameter."
        )
    return found


def _best_comparisons(place: Survey | Download) -> Path | None:
    """The forms hold the same relations, and the table is much the quickest to read."""
    if packed := place.find(progression.TABULAR) or place.find(progression.SCENE_GRAPH_ZIP):
        return packed
    graph = place.find(progression.SCENE_GRAPH)
    return graph.parent if graph else None
