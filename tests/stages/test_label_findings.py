import pandas as pd
import pytest

from mrid.workspace import Workspace
from tests.cohorts import DATA_STAGES, cohort_rows, run_project, write_cohort


@pytest.mark.parametrize(("from_labels", "direction"), [(False, "none"), (True, "worsening")])
def test_a_report_that_repeats_its_prior_teaches_its_findings_and_no_direction(
    tmp_path, monkeypatch, from_labels, direction
):
    monkeypatch.setattr("mrid.sources.stored.is_from_labels", lambda _: from_labels)
    rows = cohort_rows("p", ["edema"])
    rows.loc[rows["study_id"] == "p0v2", "report"] = "The edema has increased."
    run_project(tmp_path / "project", write_cohort(tmp_path / "films", rows), DATA_STAGES)
    states = (
        pd.read_parquet(tmp_path / "project" / Workspace.states).set_index("image_id").loc[["p0v1.png", "p0v2.png"]]
    )
    assert states["present"].all() and states["direction"].fillna("none").tolist() == ["worsening", direction]
