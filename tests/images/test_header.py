from datetime import date, time

import pytest
from PIL import Image

from mrid.images.decode import UnreadableImageError
from mrid.images.header import DicomHeader, read_dicom_header

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")


@pytest.mark.parametrize(
    ("day", "clock", "study_date", "study_time"),
    [
        ("20200125", "093005.25", date(2020, 1, 25), time(9, 30, 5, 250_000)),
        ("2020.01.25", "09:30:05", date(2020, 1, 25), time(9, 30, 5)),
        ("20200125", "0930", date(2020, 1, 25), time(9, 30)),
        ("20200125", "", date(2020, 1, 25), None),
        ("00000000", "REMOVED", None, None),
    ],
)
def test_the_study_is_read_from_the_tags(write_dicom, raw, day, clock, study_date, study_time):
    path = write_dicom(raw, ViewPosition="ap", PatientID="007", StudyDate=day, StudyTime=clock)
    assert read_dicom_header(path) == DicomHeader("AP", "007", study_date, study_time)


def test_absent_and_blank_tags_are_none_and_no_pixels_are_needed(write_dicom, raw):
    assert read_dicom_header(write_dicom(raw, PatientID="", PixelData=None)) == DicomHeader(None, None, None, None)


def test_other_formats_have_no_header(tmp_path, picture):
    Image.fromarray(picture).save(tmp_path / "film.dcm", "PNG")
    assert read_dicom_header(tmp_path / "film.dcm") is None


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UnreadableImageError, match=r"absent\.dcm: the file does not exist"):
        read_dicom_header(tmp_path / "absent.dcm")


def test_a_real_header(real_data):
    header = read_dicom_header(real_data / "format-samples" / "RG1_J2KI.dcm")
    assert (header.view, header.study_date.year) == ("PA", 2004)
