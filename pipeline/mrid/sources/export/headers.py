"""An export's files, and what each one's header says of its patient, study and view. No pixel is decoded."""

import os
from collections import deque
from dataclasses import dataclass
from datetime import date, time
from functools import lru_cache
from pathlib import Path

import pandas as pd
import pydicom
from pydicom import uid

from mrid.images import anatomy
from mrid.images.anatomy import coded, tag_text
from mrid.images.decode import UnreadableImageError, is_dicom, open_image_file
from mrid.images.dicom import PIXEL_KEYWORDS, open_dataset
from mrid.images.header import Person, parse_date, parse_time, read_person
from mrid.images.pixels import DAMAGED
from mrid.sources.cells import PLACEHOLDERS
from mrid.sources.cohort.studies import classify_views
from mrid.sources.export.ledger import Fate, Ledger
from mrid.sources.source import FRONTAL_VIEWS, OTHER_VIEW
from mrid.tables.cells import tidy_cell
from mrid.tables.dates import YEARS

SEEN_FOLDER = "it is a link to a folder that was already read"
NOT_DICOM = "it is not a DICOM file"
ARCHIVE = "it is an archive; unpack it"
NOT_AN_IMAGE = "it is DICOM but no image, such as a DICOMDIR or a structured report"
SEVERAL_FRAMES = "it has several frames"
DESCRIBED_AS_OTHER = "it has no body part, and its description is not known to mean the chest"
NOT_A_FILM = "it is a scan or a screen capture, and its tags do not show that it is a film"
NO_PATIENT = "its tag PatientID is blank, or a word such as ANONYMOUS"

ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar", ".iso")
NO_ID = (*PLACEHOLDERS, "none", "unknown", "anon", "anonymous", "anonymized", "anonymised", "removed")
UNDEFINED_LENGTH = 0xFFFFFFFF
DATED_BY = ("Study", "Series", "Acquisition")
FRONTAL = FRONTAL_VIEWS[-1]
DIGITISED_FILM = "DF"
DESCRIPTIONS = ("SeriesDescription", "ProtocolName", "StudyDescription")
# Titles of key-object notes: rejected for quality, for the patient's safety, and for a wrong entry in the worklist.
# The archive's fourth kind, 113039, only says that a sound film has been kept for long enough.
REJECTIONS = ("113001", "113037", "113038")


@dataclass(frozen=True, slots=True)
class Film:
    """An image from a study of the chest. Text is "" where the header has none, and `view` is "" if nothing shows it.

    `fault` says why it cannot be used, if it cannot. `made_from` has the UIDs of the images that it was derived from.
    """

    path: Path
    patient_id: str
    person: Person
    family_name: str
    born: date | None
    accession: str
    study_uid: str
    instance_uid: str
    made_from: tuple[str, ...]
    day: date | None
    clock: time | None
    view: str
    has_study_date: bool
    names_the_chest: bool
    signs_of_a_copy: int
    fault: str


@dataclass(frozen=True, slots=True)
class OtherFile:
    """`rejects` has the UIDs of the images that it withdraws, if it is such a note."""

    path: Path
    reason: str
    accession: str = ""
    rejects: tuple[str, ...] = ()


def list_files(folder: Path, ledger: Ledger) -> list[Path]:
    """In a fixed order. Links are followed last, so a folder that can be reached in two ways keeps its own path."""
    files, seen, waiting = [], set(), deque([folder])
    while waiting:
        current = waiting.popleft()
        try:
            if (real := current.resolve()) in seen:
                ledger.file(Fate.FILE_LEFT_OUT, SEEN_FOLDER, current)
                continue
            seen.add(real)
            with os.scandir(current) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            ledger.file(Fate.FILE_LEFT_OUT, f"it is a folder that cannot be read ({error.strerror})", current)
            continue
        for entry in entries:
            path = current / entry.name
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.is_symlink() and os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises if it may not look
                waiting.append(path)
            else:
                files.append(path)
    return sorted(files, key=str)


def read_header(path: Path) -> Film | OtherFile:
    try:
        with open_image_file(path) as file:
            if not is_dicom(file):
                return OtherFile(path, ARCHIVE if path.suffix.lower() in ARCHIVE_SUFFIXES else NOT_DICOM)
            with open_dataset(file) as dataset:
                return _describe(path, dataset, os.fstat(file.fileno()).st_size)
    except UnreadableImageError as error:
        return OtherFile(path, error.reason)


def _describe(path: Path, dataset: pydicom.Dataset, size: int) -> Film | OtherFile:
    accession, patient_id = _id(dataset, "AccessionNumber"), _id(dataset, "PatientID")
    if _is_no_image(dataset):
        return OtherFile(path, NOT_AN_IMAGE, accession, _rejected(dataset))
    if subject := anatomy.find_other_subject(dataset):
        return OtherFile(path, subject, accession)
    # A whole export has knees too, and many machines leave the proper tags blank. The first to name a part decides.
    texts = (*anatomy.body_parts(dataset).values(), *(tag_text(dataset, keyword) for keyword in DESCRIPTIONS))
    is_chest = [verdict for verdict in map(anatomy.names_the_chest, texts) if verdict is not None]
    view = _other_view(dataset) if anatomy.find_other_view(dataset) else _frontal_view(dataset)
    kind = anatomy.find_other_kind(dataset) or ""
    faults = {
        kind: kind,
        DESCRIBED_AS_OTHER: is_chest and not is_chest[0],
        DAMAGED: not _has_all_pixels(dataset, size),
        NOT_A_FILM: anatomy.is_capture(dataset) and not _is_a_captured_film(dataset, view),
        SEVERAL_FRAMES: int(dataset.get("NumberOfFrames") or 1) > 1,
        NO_PATIENT: not patient_id,
    }
    fault = next(filter(faults.get, faults), "")
    if not patient_id or (is_chest and not any(is_chest)):
        return OtherFile(path, fault, accession)
    days = {of: day for of in DATED_BY if (day := parse_date(tag_text(dataset, f"{of}Date"))) and day.year in YEARS}
    day = next(iter(days.values()), None)
    clock = next(filter(None, (parse_time(tag_text(dataset, f"{of}Time")) for of in days if days[of] == day)), None)
    return Film(
        path,
        patient_id,
        read_person(dataset, day),
        tag_text(dataset, "PatientName").partition("=")[0].partition("^")[0],
        parse_date(tag_text(dataset, "PatientBirthDate")),
        accession,
        tag_text(dataset, "StudyInstanceUID"),
        tag_text(dataset, "SOPInstanceUID"),
        _referenced(dataset, "SourceImageSequence"),
        day,
        clock.replace(microsecond=0, tzinfo=None) if clock else None,
        view,
        has_study_date="Study" in days,
        names_the_chest=any(is_chest),
        signs_of_a_copy=anatomy.signs_of_a_copy(dataset),
        fault=fault,
    )


def _rejected(dataset: pydicom.Dataset) -> tuple[str, ...]:
    if not any(tag_text(title, "CodeValue") in REJECTIONS for title in dataset.get("ConceptNameCodeSequence") or ()):
        return ()
    return _referenced(dataset, "CurrentRequestedProcedureEvidenceSequence") + _referenced(dataset, "ContentSequence")


def _referenced(dataset: pydicom.Dataset, keyword: str) -> tuple[str, ...]:
    elements = (element for item in dataset.get(keyword) or () for element in item.iterall())
    return tuple(str(one.value) for one in elements if one.keyword == "ReferencedSOPInstanceUID" and one.value)


def _is_a_captured_film(dataset: pydicom.Dataset, view: str) -> bool:
    """A request form or a page of results gets its study's tags, but seldom a view."""
    is_described_otherwise = anatomy.names_the_chest(tag_text(dataset, "SeriesDescription")) is False
    return (bool(view) or tag_text(dataset, "ConversionType") == DIGITISED_FILM) and not is_described_otherwise


def _id(dataset: pydicom.Dataset, keyword: str) -> str:
    text = tidy_cell(tag_text(dataset, keyword))
    return "" if text.lower() in NO_ID else text


def _is_no_image(dataset: pydicom.Dataset) -> bool:
    """A film that is cut short has no pixels either, but its class says that it should."""
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    has_picture = any(keyword in dataset for keyword in ("Rows", *PIXEL_KEYWORDS))
    return bool(kind) and "Image Storage" not in uid.UID(kind).name and not has_picture


def _has_all_pixels(dataset: pydicom.Dataset, size: int) -> bool:
    """pydicom gives no element at all for compressed pixels that are cut short."""
    keyword = next((keyword for keyword in PIXEL_KEYWORDS if keyword in dataset), None)
    pixels = dataset.get_item(keyword, keep_deferred=True) if keyword else None
    if not isinstance(pixels, pydicom.dataelem.RawDataElement):
        return False
    is_deflated = dataset.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
    return is_deflated or pixels.length == UNDEFINED_LENGTH or 0 < pixels.length <= size - pixels.value_tell


def _views(dataset: pydicom.Dataset) -> tuple[str, str]:
    return tag_text(dataset, "ViewPosition"), coded(dataset, "ViewCodeSequence")


def _other_view(dataset: pydicom.Dataset) -> str:
    named = anatomy.NOT_FRONTAL.search(" ".join(_views(dataset)).upper())
    return named[0] if named else OTHER_VIEW


def _frontal_view(dataset: pydicom.Dataset) -> str:
    for text in (*_views(dataset), tag_text(dataset, "SeriesDescription")):
        if (view := _classify(text)) in FRONTAL_VIEWS:
            return view if view == FRONTAL else view.upper()
        if "LORDOTIC" in text.upper():
            return OTHER_VIEW
    is_seen_from_the_front = any(str(side)[:1] in ("L", "R") for side in dataset.get("PatientOrientation") or ())
    return FRONTAL if is_seen_from_the_front else ""


@lru_cache(maxsize=4096)
def _classify(text: str) -> str:
    return classify_views(pd.Series([text]))[0]
