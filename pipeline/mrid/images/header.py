"""What a DICOM file says about its study, so that a film or a pair that makes no sense can be refused."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time
from typing import TYPE_CHECKING, NamedTuple

from mrid.files import Readable
from mrid.images.decode import is_dicom, open_image_file

if TYPE_CHECKING:
    import pydicom

PATIENT_TAGS = "PatientID, its issuer, birth date, sex or age"
# Anonymisers write such dates for everyone.
LAST_PLACEHOLDER_YEAR = 1901
OLDEST_AGE = 120
AGE_UNITS_IN_A_YEAR = {"D": 365, "W": 52, "M": 12, "Y": 1, "": 1}
# Ages are rounded down, capped at 90, or given beside dates that were all set to one day.
FAR_APART_YEARS = 10


class Person(NamedTuple):
    """What tells apart two people who have one PatientID. The first two are digests, since these are stored."""

    issuer: str | None = None
    birth_date: str | None = None
    sex: str | None = None
    birth_year: int | None = None


def are_several(people: Iterable[Person]) -> bool:
    """A recorded sex may be corrected or change, so two count as one person only if the years of birth agree."""
    people = set(people)
    if len(people) < 2:
        return False
    issuers, birth_dates, sexes, years = (set(values) - {None} for values in zip(*people, strict=True))
    if len(issuers) > 1 or len(birth_dates) > 1:
        return True
    spread = max(years, default=0) - min(years, default=0)
    if len(sexes) > 1:
        return spread > 1 or sexes != {one.sex for one in people if one.sex and one.birth_year}
    return spread > FAR_APART_YEARS


@dataclass(frozen=True)
class DicomHeader:
    """A field is None when its tag is absent, blank or malformed, as de-identification often leaves it."""

    view: str | None  # In capitals: PA, AP, LL, POSTERO-ANTERIOR and so on, from ViewPosition or ViewCodeSequence.
    patient_id: str | None
    study_date: date | None
    study_time: time | None
    misfit: str | None = None  # A phrase that names the tag by which this is no frontal chest radiograph.
    signs_of_a_copy: int = 0
    person: Person = field(default_factory=Person)

    @property
    def patient_digest(self) -> str | None:
        """Stands in for the id in what is stored."""
        return _digest(self.patient_id or "")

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
        from mrid.images.anatomy import coded, find_misfit, signs_of_a_copy, tag_text  # pydicom is slow to import.
        from mrid.images.dicom import open_dataset

        with open_dataset(file) as dataset:
            day = parse_date(tag_text(dataset, "StudyDate"))
            return DicomHeader(
                tag_text(dataset, "ViewPosition").upper() or coded(dataset, "ViewCodeSequence") or None,
                tag_text(dataset, "PatientID") or None,
                day,
                parse_time(tag_text(dataset, "StudyTime")),
                find_misfit(dataset),
                signs_of_a_copy(dataset),
                read_person(dataset, day),
            )


def read_person(dataset: "pydicom.Dataset", day: date | None) -> Person:
    """`day` is the study's, on which the patient had the age that the header gives."""
    from mrid.images.anatomy import tag_text

    born = parse_date(tag_text(dataset, "PatientBirthDate"))
    born, day = (one if one and one.year > LAST_PLACEHOLDER_YEAR else None for one in (born, day))
    written = re.fullmatch(r"(\d{1,3})([DWMY]?)", tag_text(dataset, "PatientAge").upper())
    age = int(written[1]) / AGE_UNITS_IN_A_YEAR[written[2]] if written else 0
    year = born.year if born else day.year - int(age) if day and 0 < age <= OLDEST_AGE else None
    sex = tag_text(dataset, "PatientSex").upper()[:1]
    issuer = _digest(tag_text(dataset, "IssuerOfPatientID"))
    return Person(issuer, _digest(str(born or "")), sex if sex in ("F", "M") else None, year)


def parse_date(text: str) -> date | None:
    """DICOM's 20200125 and 093000.5 are ISO 8601's compact forms. Old files have 2020.01.25 and 09:30:00."""
    with suppress(ValueError):
        return date.fromisoformat(text.replace(".", ""))
    return None


def parse_time(text: str) -> time | None:
    with suppress(ValueError):
        return time.fromisoformat(text)
    return None


def _digest(text: str) -> str | None:
    """Machines pad and punctuate one value in different ways."""
    plain = re.sub(r"[\W_]+", "", text).upper().lstrip("0")
    return hashlib.sha256(plain.encode()).hexdigest()[:16] if plain else None
