import pandas as pd

from mrid.files import read_json
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.settings import all_params


def test_the_stage_writes_text_to_data_and_only_counts_to_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Workspace.pairs.parent.mkdir()
    pd.DataFrame({"study_id": ["1", "2"], "prior_study_id": [None, "1"], "split": "train"}).to_parquet(Workspace.pairs)
    pd.DataFrame({"study_id": ["1", "2"], "text": ["Mild edema.", "The edema has resolved."]}).to_parquet(
        Workspace.reports
    )
    run_stages("reverse", all_params())
    assert pd.read_parquet(Workspace.reversed)["text"].tolist() == ["Mild edema. New edema."]
    assert pd.read_parquet(Workspace.reversal_audit)["inversion"].tolist() == ["New edema."]
    assert read_json(Workspace.reversal_summary)["sentences"] == {"directional": 1, "accepted": 1, "rejected": {}}
    assert "edema" not in Workspace.reversal_summary.read_text()


def test_reports_in_another_language_are_not_reversed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Workspace.pairs.parent.mkdir()
    pd.DataFrame({"study_id": ["1", "2"], "prior_study_id": [None, "1"], "split": "train"}).to_parquet(Workspace.pairs)
    pd.DataFrame({"study_id": ["1", "2"], "text": ["Pas de nodule.", "Nodule stable du lobe."]}).to_parquet(
        Workspace.reports
    )
    run_stages("reverse", all_params())
    assert pd.read_parquet(Workspace.reversed).empty
    assert "not in English" in read_json(Workspace.reversal_summary)["left_out"]
