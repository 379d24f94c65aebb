import shutil

import pytest
from PIL import Image

from mrid.errors import MridError
from tests.sources.datasets import load, manifest_with, refusal, write_manifest


def with_ids(train, test):
    return manifest_with(*((row, "patient_id", train if row < 6 else test) for row in (2, 3, 4, 5, 8, 9)))


@pytest.mark.parametrize(
    "ids",
    [
        *(("P001", other) for other in ("p001", "P 001", "P\u200b001", "P-001", "\uff30001", "\u0420001")),
        *(("1001", other) for other in ("1001.0", "1001,00", "1,001", "'1001", "1.001e3", "\u0661\u0660\u0660\u0661")),
        ("José", "Jose"),
        ("12-34", "12\u201334"),
    ],
)
def test_one_id_in_two_spellings_is_refused_by_its_rows(tmp_path, ids):
    assert "patient_id in rows 2, 8 differs only in case" in refusal(write_manifest(tmp_path, with_ids(*ids)))


@pytest.mark.parametrize("ids", [("01", "1"), ("1-23", "12-3"), ("1.1", "1.10"), ("1e2", "100"), ("1.2", "12")])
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


def test_films_of_one_size_and_failed_downloads_are_not_copies(tmp_path):
    manifest = write_manifest(tmp_path)
    for number in (1, 7):
        film = Image.linear_gradient("L")
        film.putpixel((0, 0), number)
        film.save(tmp_path / f"films/{number}.png", compress_level=0)
        (tmp_path / f"films/{number + 1}.png").write_text("<html>403</html>")
    assert load(manifest).found.images == 7
