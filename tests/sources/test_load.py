from dataclasses import replace

import pytest

from mrid.errors import MridError
from mrid.params.schema import DataParams
from mrid.project.code import SCRIPTS, Code
from mrid.project.stages import STAGES
from mrid.sources import readers
from mrid.sources.load import inspect_source, load_dataset
from mrid.sources.manifest import read_manifest
from mrid.sources.reader import Reader
from tests.sources.datasets import load, refusal, write_manifest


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
    assert "holds no data that mrid knows. Set it to one of these:\n- " in refusal(tmp_path / "empty")


def test_the_phantom_can_be_chosen_before_it_is_drawn_but_not_read(tmp_path):
    assert inspect_source(DataParams(), tmp_path).kind == "phantom"
    with pytest.raises(MridError, match="dvc repro phantom"):
        load_dataset(DataParams(), tmp_path, tmp_path / "phantom")


def test_a_reader_added_to_the_list_is_chosen_by_what_the_path_holds(tmp_path, monkeypatch):
    def read(request):
        return replace(read_manifest(request.path / "ward.table", request.params), kind="ward")

    ward = Reader("a ward's folder", lambda path: (path / "ward.table").exists(), read, own_files=r"ward\.table")
    monkeypatch.setattr(readers, "READERS", [*readers.READERS, ward])
    table = write_manifest(tmp_path / "mine", name="ward.table")
    assert load(table).source.kind == load(table.parent).source.kind == "ward"
    assert "data.reports goes with MIMIC" in refusal(table, reports="somewhere")


def test_no_stage_that_makes_a_result_has_a_datasets_reader_in_its_fingerprint(tmp_path):
    code, names = Code(tmp_path, tmp_path / "memory.json"), list(STAGES)[1:]
    with_readers = [name for name in names if "mrid.sources.readers" in code.fingerprint([f"{SCRIPTS}.{name}.main"])]
    assert with_readers == ["source", "check_weights"]  # whose output never changes
