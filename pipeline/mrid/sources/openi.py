"""The Indiana University collection from Open-i. It has no patient ids or dates, and so no priors."""

import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from mrid.errors import MridError
from mrid.params.schema import DataParams
from mrid.sources.cohort.splits import hashed_splits
from mrid.sources.cohort.studies import classify_views
from mrid.sources.reader import Reader
from mrid.sources.source import FRONTAL_VIEWS, IMAGE_COLUMNS, Reports, Source
from mrid.tables.read import read_table

REPORTS_ARCHIVE = "NLMCXR_reports.tgz"
REPORTS_FOLDER = "ecgen-radiology"
PROJECTIONS = "indiana_projections.csv"
# NLM's CXR12_IM-0133-1001.png and CXR1_1_IM-0001-3001.png are 12_IM-0133-1001.dcm.png and 1_IM-... on Kaggle.
IMAGE_NAME = re.compile(r"(?:CXR)?(\d+)(?:_\d+)?_(IM-[\d-]+)(?:\.dcm)?(?:\.png|\.jpe?g)?", re.IGNORECASE)


def find_openi_reports(folder: Path) -> Path | None:
    places = (folder / REPORTS_ARCHIVE, folder / REPORTS_FOLDER, folder / "NLMCXR_reports" / REPORTS_FOLDER)
    return next((place for place in places if place.exists()), None)


def read_openi(folder: Path, params: DataParams) -> Source:
    reports_location = find_openi_reports(folder) or folder / REPORTS_ARCHIVE
    files = {
        key: file.relative_to(folder).as_posix()
        for pattern in ("*/*/*", "*/*", "*")
        for file in sorted(folder.glob(pattern))
        if (key := _image_key(file.name))
    }
    reports, listed = [], []
    for study_id, *sections, image_ids in _read_reports(reports_location):
        reports.append((study_id, *sections))
        listed += [(study_id, image_id, files.get(_image_key(image_id) or "")) for image_id in image_ids]
    images = pd.DataFrame(listed, columns=["study_id", "image_id", "path"]).dropna().drop_duplicates("image_id")
    if images.empty:
        raise MridError(
            f"{folder} has Open-i's reports but none of their images. "
            "Fetch NLMCXR_png.tgz from openi.nlm.nih.gov, and unpack it in that folder."
        )
    notes = {
        "reports_without_an_image": len(reports) - images["study_id"].nunique(),
        "images_not_found": sum(path is None for *_, path in listed),
    }
    if (folder / PROJECTIONS).is_file():
        images["view"] = _labelled_views(folder / PROJECTIONS, images["image_id"])
    elif several := images.loc[images["study_id"].duplicated(), "study_id"].nunique():
        raise MridError(
            f"{several:,} of the reports in {folder} have several images, and nothing says which is the frontal one. "
            f"Put {PROJECTIONS} in that folder. It is part of the Kaggle edition "
            "(kaggle.com/datasets/raddar/chest-xrays-indiana-university)."
        )
    else:
        images["view"] = "frontal"
        notes["views_assumed_frontal"] = len(images)
    studies = images["study_id"]
    splits = hashed_splits(studies, studies[images["view"].isin(FRONTAL_VIEWS)], params)
    images = images.assign(patient_id=studies, time=float("nan"), split=studies.map(splits))
    table = pd.DataFrame(sorted(reports), columns=["study_id", "findings", "impression", "indication"])
    table = table.drop_duplicates("study_id")
    return Source("openi", "Open-i", images[IMAGE_COLUMNS], folder, Reports(table), notes=notes)


READER = Reader(
    expects=f"Open-i's folder, with {REPORTS_ARCHIVE}",
    recognises=lambda path: find_openi_reports(path) is not None,
    read=lambda request: read_openi(request.path, request.params),
    own_files=re.escape(REPORTS_ARCHIVE),
)


def _image_key(name: str) -> str | None:
    match = IMAGE_NAME.fullmatch(name)
    return f"{match[1]}_{match[2].upper()}" if match else None


def _labelled_views(path: Path, image_ids: pd.Series) -> pd.Series:
    table = read_table(path, ["filename", "projection"])
    projections = dict(zip(table["filename"].map(_image_key), table["projection"], strict=True))
    return classify_views(image_ids.map(lambda image_id: projections.get(_image_key(image_id), "")))


def _read_reports(location: Path) -> Iterator[tuple[str, str, str, str, list[str]]]:
    try:
        for name, data in _report_files(location):
            report = ElementTree.fromstring(data)
            sections = {section.get("Label"): section.text or "" for section in report.iter("AbstractText")}
            image_ids = [image.get("id", "") for image in report.iter("parentImage")]
            findings, impression, asked = (sections.get(key, "") for key in ("FINDINGS", "IMPRESSION", "INDICATION"))
            yield f"CXR{Path(name).stem}", findings, impression, asked, image_ids
    except (tarfile.TarError, ElementTree.ParseError, zlib.error, EOFError, OSError) as error:
        raise MridError(
            f"{location} cannot be read ({error}). Fetch {REPORTS_ARCHIVE} again from openi.nlm.nih.gov."
        ) from error


def _report_files(location: Path) -> Iterator[tuple[str, bytes]]:
    if location.is_dir():
        yield from ((file.name, file.read_bytes()) for file in sorted(location.glob("[0-9]*.xml")))
        return
    with tarfile.open(location) as archive:
        for member in archive:
            if (
                re.search(r"(?:^|/)\d+\.xml$", member.name)
                and member.isfile()
                and (file := archive.extractfile(member))
            ):
                yield member.name, file.read()
