import pandas as pd
import pytest

from mrid.errors import MridError
from mrid.sources.cohort.headers import find_contradicted
from mrid.workspace import Workspace
from tests.sources.datasets import MANIFEST_PRIORS, counted, manifest_with, write_manifest
from tests.use import write_film


def dicom_manifest(folder, tags):
    """The first patient's frontal films, of the studies c, b and a, become DICOM files with these tags."""
    for row, own in zip((2, 3, 5), tags, strict=True):
        write_film(folder / f"Secret{row}.dcm", **{"PatientID": "Secret-1"} | own)
    return write_manifest(folder, manifest_with(*((row, "image", f"Secret{row}.dcm") for row in (2, 3, 5))))


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"PatientID": "Secret-2"}, "header_names_another_patient"),
        ({"ViewPosition": "LL"}, "header_not_a_frontal_chest"),
        ({"ViewPosition": "LLAT"}, "header_not_a_frontal_chest"),
        ({"SeriesDescription": "Chest Lateral"}, "header_not_a_frontal_chest"),
        ({"PatientOrientation": ["A", "F"]}, "header_not_a_frontal_chest"),
        ({"BodyPartExamined": "KNEE"}, "header_not_a_frontal_chest"),
    ],
)
def test_a_film_that_its_header_contradicts_is_left_out_and_too_many_stop_the_stage(tmp_path, run, tags, reason):
    manifest = dicom_manifest(tmp_path, [tags, {}, {}])
    with pytest.raises(MridError, match=rf"(?s)1 of 7 images contradict the manifest.*{next(iter(tags))}") as caught:
        run(manifest)
    assert "Secret" not in str(caught.value)
    assert pd.read_parquet(tmp_path / "project" / Workspace.contradicted)["image_id"].tolist() == ["Secret2.dcm"]

    outputs = run(manifest, labels=True, max_unreadable=0.2)
    assert ("c" in outputs.priors, outputs.priors["b"], outputs.priors["a"]) == (False, None, "b")
    assert "b" not in set(outputs.labels["study_id"])
    assert counted(outputs.cohort["excluded_images"]) == {reason: 1, "lateral_or_other_view": 1}
    assert counted(outputs.cohort["excluded_studies"]) == {"contradicted_by_header": 1}


@pytest.mark.parametrize(
    "tags",
    [
        [{"IssuerOfPatientID": "NORTH"}, {"IssuerOfPatientID": "SOUTH"}, {}],
        [{"StudyDate": "20240101", "PatientAge": age} for age in ("031Y", "078Y", "")],
    ],
)
def test_no_film_is_kept_of_a_patient_id_that_covers_two_people(tmp_path, run, tags):
    with pytest.raises(MridError, match=r"(?s)3 of 7 images contradict the manifest.*several people"):
        run(dicom_manifest(tmp_path, tags))


def test_of_a_studys_frontal_films_the_original_is_used_whatever_its_name(tmp_path, run):
    write_film(tmp_path / "1.dcm", ImageType=["DERIVED", "SECONDARY"])
    write_film(tmp_path / "2.dcm", ImageType=["ORIGINAL", "PRIMARY"])
    rows = manifest_with((2, "image", "1.dcm"))
    rows.append([cell.replace("1.dcm", "2.dcm") for cell in rows[1]])
    outputs = run(write_manifest(tmp_path, rows))
    assert outputs.pairs.set_index("study_id")["image_id"]["c"] == "2.dcm"
    assert counted(outputs.cohort["excluded_images"])["study_has_another_frontal"] == 1


def test_when_no_patient_has_most_of_an_ids_films_none_is_kept():
    films = pd.DataFrame({"patient_id": list("pppq"), "image_id": list("abcd")})
    headers = pd.DataFrame({"image_id": list("abd"), "header_patient": list("123"), "misfit": [None, None, "a retina"]})
    assert find_contradicted(films, headers, frontal_chest=False)["image_id"].tolist() == list("abc")


def test_a_blank_or_respelled_tag_contradicts_nothing(tmp_path, run):
    assert run(dicom_manifest(tmp_path, [{}, {"PatientID": "SECRET1"}, {"PatientID": ""}])).priors == MANIFEST_PRIORS
