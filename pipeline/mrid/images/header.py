"""What a DICOM file says about its study, so that a film or a pair that makes no sense can be refused."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time

from mrid.files import Readable
from mrid.images.reader import is_dicom, open_image_file


@dataclass(frozen=True)
class DicomHeader:
    """A field is None when its tag is absent, blank or malformed, as de-identification often leaves it."""

    view: str | None  # In capitals: PA, AP, LL, POSTERO-ANTERIOR and so on, from ViewPosition or ViewCodeSequence.
    patient_id: str | None
    study_date: date | None
    study_time: time | None
    misfit: str | None = None  # A phrase that names the tag by which this is no frontal chest radiograph.

    @property
    def patient_digest(self) -> str | None:
        """Stands in for the id in what is stored. Machines pad and punctuate one id in different ways."""
        plain = re.sub(r"[\W_]+", "", self.patient_id or "").upper().lstrip("0")
        return hashlib.sha256(plain.encode()).hexdigest()[:16] if plain else None

    def is_after(self, other: "DicomHeader") -> bool:
        """False unless the two headers show it."""
        if not (self.study_date and other.study_date):
            return False
        if self.study_date == other.study_date and self.study_time and other.study_time:
            return self.study_time.replace(tzinfo=None) > other.study_time.replace(tzinfo=None)
        return self.study_date > other.study_date


def read_dicom_header(path: Readable) -> DicomHeader | None:
    """None for a file that is not DICOM. No pixel is decoded."""
    with open_image_file(path) as file:
        if not is_dicom(file):
            return None
        from mrid.images.anatomy import coded_view, find_misfit, tag_text  # pydicom is slow to import.
        from mrid.images.dicom import open_dataset

        with open_dataset(file) as dataset:
            view, patient_id, day, clock = (
                tag_text(dataset, keyword) for keyword in ("ViewPosition", "PatientID", "StudyDate", "StudyTime")
            )
            view, misfit = view or coded_view(dataset), find_misfit(dataset)
    study_date = study_time = None
    # DICOM's 20200125 and 093000.5 are ISO 8601's compact forms. Old files have 2020.01.25 and 09:30:00.
    with suppress(ValueError):
        study_date = date.fromisoformat(day.replace(".", ""))
    with suppress(ValueError):
        study_time = time.fromisoformat(clock)
    return DicomHeader(view.upper() or None, patient_id or None, study_date, study_time, misfit)
