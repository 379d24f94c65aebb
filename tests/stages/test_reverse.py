import pandas as pd

from mrid.files import read_json
from mrid.project import paths
from stages import reverse
from tests.settings import all_params


def test_the_stage_writes_text_to_data_and_only_counts_to_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths.PAIRS.parent.mkdir()
    pd.DataFrame({"study_id": ["1", "2"], "prior_study_id": [None, "1"], "split": "train"}).to_parquet(paths.PAIRS)
    pd.DataFrame({"study_id": ["1", "2"], "text": ["Mild edema.", "The edema has resolved."]}).to_parquet(paths.REPORTS)
    reverse.main(all_params())
    assert pd.read_parquet(paths.REVERSED)["text"].tolist() == ["Mild edema. New edema."]
    assert pd.read_parquet(paths.REVERSAL_AUDIT)["inversion"].tolist() == ["New edema."]
    assert read_json(paths.REVERSAL_SUMMARY)["sentences"] == {"directional": 1, "accepted": 1, "rejected": {}}
    assert "edema" not in paths.REVERSAL_SUMMARY.read_text()


def test_reports_in_another_language_are_not_reversed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths.PAIRS.parent.mkdir()
    pd.DataFrame({"study_id": ["1", "2"], "prior_study_id": [None, "1"], "split": "train"}).to_parquet(paths.PAIRS)
    pd.DataFrame({"study_id": ["1", "2"], "text": ["Pas de nodule.", "Nodule stable du lobe."]}).to_parquet(
        paths.REPORTS
    )
    reverse.main(all_params())
    assert pd.read_parquet(paths.REVERSED).empty
    assert "not in English" in read_json(paths.REVERSAL_SUMMARY)["left_out"]
