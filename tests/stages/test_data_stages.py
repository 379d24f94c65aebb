import re

import pytest
from PIL import Image

from mrid.errors import MridError
from mrid.params.schema import DataParams, EvaluateParams
from mrid.sources.phantom.writer import write_phantom
from mrid.workspace import Workspace
from tests import projects
from tests.settings import all_params
from tests.sources.datasets import manifest_with, run_stages, write_manifest, write_rows


def test_the_phantom_goes_through_mimics_readers_with_no_patient_in_two_splits(tmp_path):
    films = write_phantom(tmp_path / Workspace.phantom, patients=12, workers=1)
    outputs = run_stages(tmp_path, "phantom", labels=True)
    assert (outputs.cohort["source"], outputs.cohort["listed"]["images"]) == ("phantom", films)
    origins = {split: about["origin"] for split, about in outputs.label_summary["splits"].items()}
    assert origins == {"train": "chest_imagenome", "val": "chest_imagenome", "test": "ms_cxr_t"}
    assert not any(outputs.cohort["priors_withheld"].values())
    placed = {
        *outputs.label_rows("patient_id", "split"),
        *map(tuple, outputs.pairs[["patient_id", "split"]].to_numpy()),
    }
    assert len(placed) == len(dict(placed)) == 12

    committed = (tmp_path / Workspace.cohort).read_text() + (tmp_path / Workspace.labels_summary).read_text()
    assert not {*outputs.pairs["patient_id"], *outputs.pairs["study_id"]} & set(re.findall(r"\w+", committed))


def test_source_changes_only_the_part_of_its_snapshot_whose_data_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = write_manifest(tmp_path / "mine")
    snapshot = {}

    def changed_parts():
        projects.run_stages("source", all_params(data=DataParams(path=str(manifest))))
        files = {file: file.read_bytes() for file in Workspace.source.glob("*/*")}
        changed = {file.parent.name for file, content in files.items() if snapshot.get(file) != content}
        snapshot.update(files)
        return changed

    assert changed_parts() == {"reports", "images", "studies", "labels", "lexicon", "columns"}
    header, *rows = manifest_with()
    write_manifest(manifest.parent, [header, *rows[::-1]])
    assert changed_parts() == set()
    write_rows(manifest, manifest_with((2, "report", "Corrected.")))
    assert changed_parts() == {"reports"}
    write_rows(manifest, manifest_with((2, "report", "Corrected."), (2, "date", "2019-12-25")))
    assert changed_parts() == {"studies"}
    Image.linear_gradient("L").save(manifest.parent / "films/1.png")
    assert changed_parts() == {"images"}


def test_a_split_emptied_by_unusable_reports_stops_before_training(tmp_path):
    manifest = write_manifest(tmp_path, manifest_with((6, "report", "History: cough."), (7, "report", "Findings:")))
    with pytest.raises(MridError, match="No study in the val split has a readable frontal image and a report with"):
        run_stages(tmp_path / "project", manifest)


@pytest.mark.parametrize(
    ("stage", "column", "cell"), [("source", "split", "val"), ("build_pairs", "report", "Findings:")]
)
def test_an_empty_test_split_stops_a_run_that_would_score_it(tmp_path, monkeypatch, stage, column, cell):
    manifest = write_manifest(tmp_path, manifest_with((8, column, cell), (9, column, cell)))
    run_stages(tmp_path / "project", manifest)
    monkeypatch.chdir(tmp_path / "project")
    with pytest.raises(MridError, match=r"evaluate\.split is test, but no study in that split"):
        projects.run_stages(
            stage, all_params(data=DataParams(path=str(manifest)), evaluate=EvaluateParams(split="test"))
        )
