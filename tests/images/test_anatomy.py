import pydicom
import pytest

from mrid.images.decode import UnreadableImageError, read_image
from mrid.images.header import read_dicom_header


def coded(meaning, value="0"):
    item = pydicom.Dataset()
    item.CodeValue, item.CodeMeaning = value, meaning
    return [item]


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        *(("Modality", modality) for modality in ("CT", "MR", "MG", "US")),
        *(("BodyPartExamined", part) for part in ("KNEE", "ABDOMEN", "LSPINE", "LEFT_HAND", "RIB")),
        *(("BodyPartExamined", part) for part in ("RADIUSULNA", "COLON", "STERNUM", "WHOLEBODY", "KNIE")),
        ("PresentationIntentType", "FOR PROCESSING"),
        ("ConversionType", "SD"),
        ("QualityControlImage", "YES"),
        ("AnatomicRegionSequence", coded("Pelvis")),
        ("ViewPosition", "LL"),
        ("ViewCodeSequence", coded("left lateral")),
        ("ViewCodeSequence", coded("", "399173006")),
    ],
)
def test_what_is_no_frontal_chest_radiograph_is_refused_by_its_tag(write_dicom, raw, tag, value):
    path = write_dicom(raw, **{tag: value})
    with pytest.raises(UnreadableImageError, match=f"its tag {tag} "):
        read_image(path, 64)
    assert tag in read_dicom_header(path).misfit
    assert read_image(path, 64, chest_only=False).shape == (64, 64)


@pytest.mark.parametrize("part", ["CHEST", "PORT CHEST", "CHESTABDOMEN", "THORAX", "BROEST", "UNKNOWN", ""])
def test_a_chest_is_accepted_however_the_site_names_it(write_dicom, raw, part):
    path = write_dicom(raw, Modality="DX", BodyPartExamined=part, ViewCodeSequence=coded("postero-anterior"))
    header = read_dicom_header(path)
    assert (header.view, header.misfit) == ("POSTERO-ANTERIOR", None)
