import pytest

from mrid.errors import MridError
from mrid.params.data import DataParams
from mrid.sources.load import inspect_source, load_dataset
from tests.sources.datasets import refusal, write_manifest


def test_inspecting_says_what_was_found(tmp_path):
    write_manifest(tmp_path / "mine")
    found = inspect_source(DataParams(path="mine"), tmp_path)
    assert found.description == "The manifest manifest.csv: 3 patients, 7 studies, 7 images to pack."


@pytest.mark.parametrize("path", ["nowhere", "", "a\0b"])
def test_a_wrong_path_names_its_parameter(tmp_path, path):
    with pytest.raises(MridError, match=r"^data\.path: "):
        inspect_source(DataParams(path=path), tmp_path)


def test_an_unknown_folder_is_told_what_can_be_read(tmp_path):
    (tmp_path / "empty").mkdir()
    assert "holds no data that mrid knows. Set it to a manifest" in refusal(tmp_path / "empty")


def test_the_phantom_can_be_chosen_before_it_is_drawn_but_not_read(tmp_path):
    assert inspect_source(DataParams(), tmp_path).kind == "phantom"
    with pytest.raises(MridError, match="dvc repro phantom"):
        load_dataset(DataParams(), tmp_path, tmp_path / "phantom")
