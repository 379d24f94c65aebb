import shutil

import pandas as pd
import pytest
from PIL import Image

from mrid.errors import MridError
from mrid.sources.cohort.leaks import join_splits
from mrid.sources.phantom.patient import make_patient
from mrid.workspace import Workspace
from tests.sources.datasets import load, manifest_with, refusal, write_manifest
from tests.use import write_film


def with_ids(train, test):
    return manifest_with(*((row, "patient_id", train if row < 6 else test) for row in (2, 3, 4, 5, 8, 9)))


@pytest.mark.parametrize(
    "ids",
    [
        *(("P001", other) for other in ("p001", "P 001", "P\u200b001", "P-001", "\uff30001", "\u0420001")),
        *(("1001", other) for other in ("1001.0", "1001,00", "1,001", "'1001", "1.001e3", "\u0661\u0660\u0660\u0661")),
        ("José", "Jose"),
        ("123-45-678", "12345678"),
        ("2020/0451", "2020-0451"),
        ("AB_CD", "AB-CD"),
        ("Smith, John", "Smith John"),
        ("#1001", "1001"),
        ("12-34", "12\u201334"),
    ],
)
def test_one_id_in_two_spellings_is_refused_by_its_rows(tmp_path, ids):
    assert "patient_id in rows 2, 8 differs only in case" in refusal(write_manifest(tmp_path, with_ids(*ids)))


@pytest.mark.parametrize(
    "ids", [("01", "1"), ("1-23", "12-3"), ("1.1", "1.10"), ("1e2", "100"), ("1.2", "12"), ("-1", "1")]
)
def test_ids_that_really_differ_are_two_patients(tmp_path, ids):
    assert load(write_manifest(tmp_path, with_ids(*ids))).found.patients == 3


def test_one_file_by_a_relative_and_an_absolute_path_is_refused(tmp_path):
    rows = manifest_with((8, "image", str(tmp_path / "films/1.png")))
    assert "same image is listed with different details in rows 2, 8" in refusal(write_manifest(tmp_path, rows))


@pytest.mark.parametrize(
    "copy", [shutil.copy, lambda old, new: new.symlink_to(old), lambda old, new: new.hardlink_to(old)]
)
def test_a_copy_in_another_split_is_refused_even_after_a_run_that_passed(tmp_path, run, copy):
    manifest = write_manifest(tmp_path)
    run(manifest)
    (tmp_path / "films/7.png").unlink()
    copy(tmp_path / "films/1.png", tmp_path / "films/7.png")
    with pytest.raises(MridError, match=r"is in two splits \(\[rows 2, 8\]\)"):
        run(manifest)


def test_the_same_pixels_in_another_file_are_refused(tmp_path, run):
    manifest = write_manifest(tmp_path)
    with Image.open(tmp_path / "films/1.png") as film:
        film.save(tmp_path / "films/7.png", compress_level=0)
    with pytest.raises(MridError, match="2 images have the same pixels as one in another split"):
        run(manifest)


@pytest.mark.parametrize(("side", "quality"), [(256, 50), (128, 80), (600, 90)])
def test_a_copy_that_was_resized_or_compressed_again_is_refused_with_its_original(tmp_path, run, side, quality):
    manifest, patient = write_manifest(tmp_path), make_patient(0, 0)
    film = patient.draw(patient.visits[0], patient.visits[0].frontal)
    film.save(tmp_path / "films/1.png")
    film.resize((side, side)).save(tmp_path / "films/7.png", "JPEG", quality=quality)
    with pytest.raises(MridError, match="2 images have the same pixels as one in another split"):
        run(manifest)
    listed = pd.read_parquet(tmp_path / "project" / Workspace.contradicted)
    assert sorted(listed["image_id"]) == ["films/1.png", "films/7.png"] and listed["group"].nunique() == 1


def test_one_dicom_patient_under_two_ids_is_refused(tmp_path, run):
    for row in (2, 8):
        write_film(tmp_path / f"{row}.dcm", PatientID="Secret77")
    with pytest.raises(MridError, match="2 the same DICOM PatientID") as caught:
        run(write_manifest(tmp_path, manifest_with((2, "image", "2.dcm"), (8, "image", "8.dcm"))))
    assert "Secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("Cohort", ["Training set", "Validation set", "Test set"], "gives the split"),
        ("Group", ["train", "tune", "external"], "gives the split"),
        ("SeriesDescription", ["W Chest PA", "X Chest AP", "W Chest Lat"], "gives the view"),
        ("Orientation", ["F", "L", "F"], "gives the view"),
    ],
)
def test_a_column_that_plainly_holds_the_split_or_view_is_never_ignored(tmp_path, name, cells, message):
    rows = [f"p{n},{write_film(tmp_path / f'{n}.png').name},Clear.,{cell}" for n, cell in enumerate(cells)]
    (manifest := tmp_path / "manifest.csv").write_text("\n".join([f"patient_id,image,report,{name}", *rows]))
    assert message in refusal(manifest)


def test_films_of_one_size_and_failed_downloads_are_not_copies(tmp_path):
    manifest = write_manifest(tmp_path)
    for number in (1, 7):
        film = Image.linear_gradient("L")
        film.putpixel((0, 0), number)
        film.save(tmp_path / f"films/{number}.png", compress_level=0)
        (tmp_path / f"films/{number + 1}.png").write_text("<html>403</html>")
    assert load(manifest).found.images == 7


def test_a_chain_of_patients_who_share_films_ends_in_its_most_held_out_split():
    images = pd.DataFrame({"patient_id": list("abcdde"), "split": ["train", "val", "test", "train", "train", "val"]})
    copies = pd.DataFrame({"patient_id": list("abbc"), "group": list("xxyy")})
    assert join_splits(images, copies).tolist() == ["test", "test", "test", "train", "train", "val"]
