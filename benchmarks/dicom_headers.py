"""`mrid manifest` on 20,000 files: its time, and its peak memory with small films and with full-size ones.

The pixels are holes in sparse files, and the headers are in the page cache, so a slow disk's seeks are not measured.
"""

import io
import json
import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import openpyxl
import pydicom
from pydicom import uid

from mrid.tables.read import read_table

FILES = 20_000
SIDES = {"small": 64, "full_size": 3000}
STUDIES_PER_PATIENT = 4
PRIVATE_TAGS = 100  # A machine's own, which make up most of a real header
REPORT = "Findings: The left pleural effusion is larger. There is no pneumothorax. The heart is normal in size. " * 4
# The command's own process reports its peak: getrusage would count the memory of the process that started it.
COMMAND = "from mrid.cli.app import app; app(standalone_mode=False); print(open('/proc/self/status').read())"


def run(files: int = FILES) -> dict[str, float]:
    figures: dict[str, float] = {"dicom_headers_files": files}
    for name, side in SIDES.items():
        with tempfile.TemporaryDirectory() as folder:
            _write_export(Path(folder), files, side)
            figures |= {f"dicom_headers_{name}_{key}": value for key, value in _measure(Path(folder), files).items()}
    return figures


def _measure(folder: Path, files: int) -> dict[str, float]:
    options = ["--reports", folder / "reports.xlsx", "--key", "Accession", "--output", folder / "manifest.csv"]
    command = [sys.executable, "-c", COMMAND, "manifest", *map(str, [folder / "dicom", *options])]
    started, busy_before = time.perf_counter(), _childrens_cpu_seconds()
    status = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, busy = time.perf_counter() - started, _childrens_cpu_seconds() - busy_before
    if (read_table(folder / "manifest.csv", ["report"])["report"] != "").sum() != files:
        raise RuntimeError("Not every film was listed with its report.")
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return {"seconds": seconds, "cpu_seconds": busy, "peak_mb": peak}


def _childrens_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _write_export(folder: Path, files: int, side: int) -> None:
    """Each film is a study with a row of its own, which is the most work that so many files can make."""
    template, workbook = _header(side), openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(["Accession", "Report"])
    for number in range(files):
        patient, visit = divmod(number, STUDIES_PER_PATIENT)
        header = template.replace(b"99999999", b"%08d" % number).replace(b"PPPPPPPP", b"%08d" % patient)
        path = folder / f"dicom/{patient}/IM{visit}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header.replace(b"20240101", b"202401%02d" % (1 + visit)))
        os.truncate(path, len(header) + 2 * side**2)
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


if __name__ == "__main__":
    print(json.dumps(run(*map(int, sys.argv[1:])), indent=2))
