"""A cohort whose reports the labeler cannot read, from its manifest to its metrics."""

from pathlib import Path

import pandas as pd
import pytest

import mrid
from mrid.errors import MridError
from mrid.files import read_json
from mrid.workspace import Workspace
from tests.cohorts import quick_params
from tests.projects import run_stages, stages_from
from tests.use import write_film

SPANISH = ("Sin hallazgos.", "Gran neumotórax derecho.", "El edema ha mejorado.")
DATA_STAGES, LATER_STAGES = stages_from("source", "masking_table"), stages_from("label_findings", "final_model")


def run(stages, settings):
    params = quick_params("manifest.csv", settings)
    run_stages(stages, params)


@pytest.mark.usefixtures("no_heat_maps")
def test_labels_are_refused_and_without_them_the_pipeline_runs_to_scores_of_wording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        (patient, write_film(Path(f"{patient}-{visit}.png")), visit, report, "val" if patient < 2 else "train")
        for patient in range(8)
        for visit, report in enumerate(SPANISH)
    ]
    pd.DataFrame(rows, columns=["patient_id", "image", "day_offset", "report", "split"]).to_csv("manifest.csv")
    run(DATA_STAGES, {})
    with pytest.raises(MridError, match=r"not in English.*`findings\.enabled: false`"):
        run("label_findings", {})

    run(LATER_STAGES, {"findings.enabled": False})
    assert pd.read_parquet(Workspace.labels).empty
    assert set(read_json(Workspace.metrics)["lrrg"]) == {"bleu1", "bleu4", "rouge_l"}
    assert "not in English" in read_json(Workspace.evaluation)["left_out"]["ce_rules"]
    rescored = mrid.score(Workspace.predictions, Workspace.predictions, meteor=False)
    assert rescored["cohort"]["count"] == 4 and "not in English" in rescored["left_out"]["ce_rules"]
