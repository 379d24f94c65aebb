"""A cohort whose reports the labeler cannot read, from its manifest to its metrics."""

import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import mrid
from mrid.errors import MridError
from mrid.files import read_json
from mrid.project import paths
from mrid.project.settings import preset_params
from tests.use import write_film

SPANISH = ("Sin hallazgos.", "Gran neumotórax derecho.", "El edema ha mejorado.")
DATA_STAGES = (
    "source parse_reports pack_images build_pairs build_timeline build_labels reverse masking_table published_cohorts"
)
LATER_STAGES = (
    "label_findings stage0 train_encoder encode_images initialise stage1 stage2 stage3 stage4 finetune generate "
    "classify evaluate explain report final_model"
)


def run(stages, settings):
    params = preset_params("smoke", {"data.path": "manifest.csv", "runtime.workers": 1} | settings)
    for stage in stages.split():
        import_module(f"stages.{stage}").main(params)


def test_labels_are_refused_and_without_them_the_pipeline_runs_to_scores_of_wording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(paths.TEMPLATE / paths.PIPELINE, paths.PIPELINE)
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
    assert pd.read_parquet(paths.LABELS).empty
    assert set(read_json(paths.METRICS)["lrrg"]) == {"bleu1", "bleu4", "rouge_l"}
    assert "not in English" in read_json(paths.EVALUATION)["left_out"]["ce_rules"]
    rescored = mrid.score(paths.PREDICTIONS, paths.PREDICTIONS, meteor=False)
    assert rescored["cohort"]["count"] == 4 and "not in English" in rescored["left_out"]["ce_rules"]
