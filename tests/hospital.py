"""An invented hospital's export, and `mrid manifest` on it."""

import csv
from itertools import count

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate

from mrid.cli.manifest import manifest
from mrid.params.schema import DataParams
from mrid.sources.manifest import read_manifest
from mrid.tables.read import read_table


class Hospital:
    def __init__(self, folder):
        self.dicom, self.sheet, self.output = folder / "dicom", folder / "reports.csv", folder / "out/manifest.csv"
        self.dicom.mkdir()
        self.numbers = count(1)

    def film(self, name, accession, patient="007", syntax=uid.ExplicitVRLittleEndian, side=8, **tags):
        """By default a study of its own, a day after the last. A tag given as None is left out."""
        number, dataset = next(self.numbers), pydicom.Dataset()
        dataset.set_pixel_data(np.zeros((side, side), np.uint8), "MONOCHROME2", 8, generate_instance_uid=False)
        usual = {
            "SOPClassUID": uid.ComputedRadiographyImageStorage,
            "Modality": "CR",
            "BodyPartExamined": "CHEST",
            "SOPInstanceUID": f"1.1.{number}",
            "StudyInstanceUID": f"1.2.{number}",
            "ViewPosition": "PA",
            "StudyDate": f"202403{number:02}",
            "StudyTime": "091500.5",
        }
        for keyword, value in {**usual, "AccessionNumber": accession, "PatientID": patient, **tags}.items():
            dataset.pop(keyword, None)
            if value is not None:
                setattr(dataset, keyword, value)
        dataset.file_meta.TransferSyntaxUID = syntax
        if syntax.is_compressed:
            dataset.PixelData = encapsulate([dataset.PixelData])
        (path := self.dicom / name).parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(path, enforce_file_format=True)
        return path

    def run(self, *rows, key="Accession", text=None):
        """The manifest's rows by file name. The product's own reader must take it as it is."""
        if rows:
            with self.sheet.open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        has_sheet = self.sheet.exists()
        manifest(self.dicom, self.output, self.sheet if has_sheet else None, key if has_sheet else None, text)
        source = read_manifest(self.output, DataParams(), need_reports=False)
        assert all((source.image_root / path).is_file() for path in source.images["path"])
        table = read_table(self.output, ["image"])
        return table.set_axis(table["image"].str.removeprefix("../dicom/"))

    def details(self):
        return read_table(self.output.with_suffix(".details.csv"), ["outcome"])

    def reasons(self, outcome):
        """By file name or row number."""
        table = self.details().query("outcome == @outcome")
        names = table["file"].str.removeprefix(f"{self.dicom}/") + table["row"]
        return dict(zip(names, table["reason"], strict=True))


def study(number, time="091500"):
    return {"StudyInstanceUID": f"1.3.{number}", "StudyDate": f"202405{number:02}", "StudyTime": time}


def items(**tags):
    """A sequence of one item."""
    item = pydicom.Dataset()
    item.update(tags)
    return [item]
