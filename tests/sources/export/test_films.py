"""Which of an export's images is the film that was read, and whose it is."""

import pytest
from pydicom import uid

from mrid.params.schema import DataParams
from mrid.sources.cohort.pairs import build_pairs
from mrid.sources.export import headers, studies
from mrid.sources.export.manifest import PRIOR_IS_LOST
from mrid.sources.manifest import read_manifest
from tests.hospital import items, study

ORIGINAL, DERIVED = {"ImageType": ["ORIGINAL", "PRIMARY"]}, {"ImageType": ["DERIVED", "PRIMARY"]}
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ConversionType": "WSD"}
UNTAGGED = {"Modality": "OT", "ViewPosition": None, "BodyPartExamined": None, "StudyDescription": "XR Chest"}
NEVER_FILMS = {
    "raw": {"PresentationIntentType": "FOR PROCESSING"},
    "raw by its class": {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing},
    "bone": DERIVED | {"SeriesDescription": "PA Bone"},
    "soft tissue": {"ImageType": ["DERIVED", "PRIMARY", "", "SOFT_TISSUE"]},
    "marked": CAPTURE | {"PhotometricInterpretation": "RGB", "BurnedInAnnotation": "YES"},
    "results": CAPTURE | {"SeriesDescription": "AI results"},
    "scanned form": CAPTURE | {"ConversionType": "SD"},
    "captured form": CAPTURE | UNTAGGED,
    "form with the study's tags": CAPTURE | {"ViewPosition": None},
    "test image": {"QualityControlImage": "YES"},
}
COPIES = {
    "derived": (DERIVED, ORIGINAL),
    "captured": (CAPTURE, {}),
    "annotated": ({"BurnedInAnnotation": "YES"}, {"BurnedInAnnotation": "NO"}),
    "enhanced": (DERIVED | {"SeriesDescription": "Chest tubes and lines"}, DERIVED | {"SeriesDescription": "Chest"}),
    "bone, as original": (ORIGINAL | {"SeriesDescription": "Bone"}, ORIGINAL),
}


@pytest.mark.parametrize(("copy", "film"), COPIES.values(), ids=COPIES)
def test_a_copy_gives_way_to_the_film_and_is_kept_only_if_alone(hospital, copy, film):
    hospital.film("1 copy", "A", **copy, **study(1))
    hospital.film("2 film", "A", **film, **study(1))
    hospital.film("3 lateral", "A", ViewPosition="LL", **ORIGINAL, **study(1))
    hospital.film("4 alone", "B", **copy, **study(2))
    hospital.film("5 lateral", "B", ViewPosition="LL", **ORIGINAL, **study(2))
    assert hospital.run().index.tolist() == ["2 film", "3 lateral", "4 alone", "5 lateral"]
    assert hospital.reasons("file left out") == {"1 copy": studies.NOT_THE_FILM}


@pytest.mark.parametrize("tags", NEVER_FILMS.values(), ids=NEVER_FILMS)
def test_what_no_radiologist_reads_is_left_out_and_no_pair_jumps_over_its_study(hospital, tags):
    hospital.film("1", "A", **study(1))
    hospital.film("2 beside", "B", **tags, **study(2))
    hospital.film("2 film", "B", **DERIVED, **study(2))
    hospital.film("3 alone", "C", **tags, **study(3))
    hospital.film("4", "D", **study(4))
    hospital.film("5 knee", "E", BodyPartExamined="KNEE", **study(5))
    hospital.film("6", "F", **study(6))
    table = hospital.run(["Accession", "Report"], *([accession, "Effusion."] for accession in "ABCDEF"))
    assert table.index.tolist() == ["1", "2 film", "4", "6"]
    assert hospital.reasons("file left out").keys() == {"2 beside", "3 alone", "5 knee"}
    assert hospital.reasons("film listed") == {"4": PRIOR_IS_LOST}
    images = read_manifest(hospital.output, DataParams()).images
    pairs = build_pairs(images, images["image_id"], images["study_id"])
    assert pairs["prior_study_id"].fillna("").tolist() == ["", "A", "", "D"]


@pytest.mark.parametrize(("code", "kept"), [("113001", 1), ("113037", 1), ("113038", 1), ("113000", 2)])
@pytest.mark.parametrize("place", ["CurrentRequestedProcedureEvidenceSequence", "ContentSequence"])
def test_a_note_rejects_a_film_and_what_was_made_from_it(hospital, code, kept, place):
    first = items(ReferencedSOPInstanceUID="1.9")
    hospital.film("first", "A", SOPInstanceUID="1.9", **study(1))
    hospital.film("made from it", "A", SourceImageSequence=first, **DERIVED, **study(1))
    hospital.film("retake", "A", **study(1))
    reference = items(ReferencedSOPSequence=first)
    note = {
        "SOPClassUID": uid.KeyObjectSelectionDocumentStorage,
        "ConceptNameCodeSequence": items(CodeValue=code, CodingSchemeDesignator="DCM"),
        place: reference if place == "ContentSequence" else items(ReferencedSeriesSequence=reference),
    }
    hospital.film("note", "A", Modality="KO", PixelData=None, Rows=None, **note, **study(1))
    assert hospital.run().index.tolist() == ["first", "retake"][-kept:]
    assert list(hospital.reasons("file left out").values()).count(studies.REJECTED) == (2 if kept == 1 else 0)


@pytest.mark.parametrize(
    ("one", "other", "are_two"),
    [
        ({"IssuerOfPatientID": "NORTH"}, {"IssuerOfPatientID": "SOUTH"}, True),
        ({"PatientSex": "F", "PatientAge": "031Y"}, {"PatientSex": "M", "PatientAge": "078Y"}, True),
        ({"PatientBirthDate": "19930101"}, {"PatientAge": "078Y"}, True),
        ({"PatientSex": "F"}, {"PatientSex": "M"}, True),
        ({"IssuerOfPatientID": "NORTH", "PatientSex": "F"}, {"PatientSex": "O"}, False),
        ({"PatientSex": "F", "PatientAge": "031Y"}, {"PatientSex": "M", "PatientAge": "031Y"}, False),
        ({"PatientAge": "018M", "StudyDate": "20050101"}, {"PatientAge": "020Y"}, False),
        ({"PatientBirthDate": "19000101", "PatientAge": "000Y"}, {"PatientBirthDate": "19600101"}, False),
    ],
)
def test_one_id_for_two_people_gives_no_pair(hospital, one, other, are_two):
    hospital.film("one", "A", **one)
    hospital.film("other", "B", **other)
    hospital.film("someone else", "C", patient="8")
    assert len(hospital.run()) == (1 if are_two else 3)
    assert list(hospital.reasons("file left out").values()) == [studies.TWO_PEOPLE] * 2 * are_two


def test_with_no_body_part_the_first_description_that_may_name_one_decides(hospital):
    chests = {
        "plain": {"SeriesDescription": "AP portable", "StudyDescription": "Rx tórax"},
        "coded": {"AnatomicRegionSequence": items(CodeValue="51185008", CodeMeaning="Rintakehä")},
        "unnamed": {"SeriesDescription": "PA 125 kV"},
    }
    others = {
        "foreign": {"StudyDescription": "Knie links"},
        "spine": {"StudyDescription": "XR thoracic spine"},
        "trauma": {"SeriesDescription": "Forearm AP", "StudyDescription": "XR chest and forearm"},
    }
    for name, tags in (chests | others).items():
        hospital.film(name, name, BodyPartExamined=None, SpecificCharacterSet="ISO_IR 192", **tags)
    assert set(hospital.run().index) == set(chests)
    assert hospital.reasons("file left out") == dict.fromkeys(others, headers.DESCRIBED_AS_OTHER)
    assert hospital.reasons("film listed") == {"unnamed": studies.ASSUMED_CHEST}


@pytest.mark.parametrize(
    "name", ["format-samples/RG1_J2KI", "format-samples/siim_mono2_jpeg8", "dicom-cases/reference"]
)
def test_real_films_are_listed(hospital, real_data, name):
    (hospital.dicom / "film").symlink_to(real_data / f"{name}.dcm")
    assert hospital.run()["view"].tolist() == ["PA"]
