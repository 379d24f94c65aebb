"""What the `doors` benchmark gives to mrid: phantom patients of seeds that no preset or test uses, and DICOM files."""

import io
import os
import struct
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import openpyxl
import pandas as pd
import pydicom
from PIL import Image
from pydicom import uid

from mrid.sources.phantom.patient import Patient, Visit, make_patient
from mrid.sources.phantom.report import write_report
from mrid.text.sections import mimic_sections
from mrid.text.sentences import split_sentences

SEED = 8128
SYSTEMS = ("first.csv", "second.csv", "third.csv")
SITES = 4
DICOM_SIDE = 3000
STUDIES_PER_PATIENT = 4
PRIVATE_TAGS = 100  # A machine's own, which make up most of a real header
REPORT = "Findings: The left pleural effusion is larger. There is no pneumothorax. The heart is normal in size. " * 4


def write_pair(folder: Path, pixels: int) -> None:
    """prior.jpg and current.jpg."""
    side = round(pixels**0.5)
    for name, (patient, visit, _) in zip(("prior.jpg", "current.jpg"), _studies(SEED), strict=False):
        _film(patient, visit).resize((side, side)).save(folder / name)


def write_cohort(folder: Path, studies: int) -> None:
    """cohort.csv and its films, and one_patient.csv, in which the same films are all of one patient."""
    rows = []
    for patient, visit, report in islice(_studies(SEED), studies):
        _film(patient, visit).save(folder / (image := f"{visit.study_id}.jpg"))
        rows.append({"patient_id": patient.patient_id, "image": image, "date": visit.time, "report": report})
    cohort = pd.DataFrame(rows)
    cohort.to_csv(folder / "cohort.csv", index=False)
    cohort[["image"]].assign(patient_id=1, day_offset=cohort.index).to_csv(folder / "one_patient.csv", index=False)


def write_reports(folder: Path, studies: int) -> None:
    """references.csv, and the `SYSTEMS`."""
    for seed, name in enumerate(("references.csv", *SYSTEMS), start=SEED):
        rows = ((patient.patient_id, report) for patient, _, report in islice(_studies(seed), studies))
        table = pd.DataFrame(rows, columns=["patient_id", "report"])
        table["site"] = table["patient_id"].factorize()[0] % SITES
        (table[["report"]] if name in SYSTEMS else table).to_csv(folder / name, index_label="study_id")


def _film(patient: Patient, visit: Visit) -> Image.Image:
    assert visit.frontal
    return patient.draw(visit, visit.frontal)


def _studies(seed: int) -> Iterator[tuple[Patient, Visit, str]]:
    """Each sentence of the reports is made unique, or the labeler's cache would flatter the time."""
    numbers = count(seed, step=len(SYSTEMS) + 1)
    for index in count():
        patient = make_patient(seed, index)
        for visit in patient.visits:
            if visit.frontal and (text := mimic_sections(write_report(patient, visit)).text):
                sentences = (f"{sentence.rstrip('.')} on film {next(numbers)}x." for sentence in split_sentences(text))
                yield patient, visit, " ".join(sentences)


def write_export(folder: Path, files: int) -> None:
    """dicom/ and reports.xlsx. Each film is a study with its own row, and its pixels are a hole in a sparse file."""
    template, workbook = _header(DICOM_SIDE), openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(["Accession", "Report"])
    for number in range(files):
        patient, visit = divmod(number, STUDIES_PER_PATIENT)
        header = template.replace(b"99999999", b"%08d" % number).replace(b"PPPPPPPP", b"%08d" % patient)
        path = folder / f"dicom/{patient}/IM{visit}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header.replace(b"20240101", b"202401%02d" % (1 + visit)))
        os.truncate(path, len(header) + 2 * DICOM_SIDE**2)
        sheet.append([number, f"{REPORT}Study {number}."])  # As a number, which has lost its zeros
    workbook.save(folder / "reports.xlsx")


def _header(side: int) -> bytes:
    """Up to the first pixel."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    dataset.SOPInstanceUID, dataset.StudyInstanceUID = "2.25.199999999", "2.25.299999999"
    dataset.AccessionNumber, dataset.PatientID = "99999999", "PPPPPPPP"
    dataset.StudyDate, dataset.StudyTime = "20240101", "093000"
    dataset.Modality, dataset.BodyPartExamined, dataset.ViewPosition = "DX", "CHEST", "PA"
    dataset.Rows = dataset.Columns = side
    dataset.BitsAllocated, dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 16, 1, "MONOCHROME2"
    block = dataset.private_block(0x0019, "A MACHINE", create=True)
    for offset in range(PRIVATE_TAGS):
        block.add_new(offset, "LO", f"Setting {offset}")
    dataset.file_meta, file = pydicom.FileMetaDataset(), io.BytesIO()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue() + struct.pack("<HH2sxxL", 0x7FE0, 0x0010, b"OW", 2 * side**2)
