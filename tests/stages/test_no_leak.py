"""Rewriting every validation and test report must change nothing that is made for training."""

import shutil

import pandas as pd
import pytest

from mrid.files import digest_contents
from mrid.project.settings import preset_params
from mrid.workspace import Workspace
from tests.projects import run_stages

PARAMS = preset_params("smoke", {"phantom.patients": 20, "runtime.workers": 1})


def run(*stages):
    run_stages(" ".join(stages), PARAMS)


@pytest.mark.parametrize(("rewritten", "same"), [(("val", "test"), True), (("train",), False)])
def test_only_training_text_reaches_the_encoder_the_tokenizer_the_masking_table_and_reversal(
    tmp_path, monkeypatch, rewritten, same
):
    monkeypatch.chdir(tmp_path)
    run(
        "phantom", "source", "parse_reports", "pack_images", "build_pairs", "reverse", "label_findings", "train_encoder"
    )
    made = (
        Workspace.heads,
        Workspace.image_encoder / "model.safetensors",
        Workspace.image_encoder / "heads.safetensors",
    )
    made += (
        Workspace.initial_model / "tokenizer.json",
        Workspace.masking,
        Workspace.reversed,
        Workspace.reversal_audit,
    )
    run("masking_table", "reverse", "initialise")
    before = [digest_contents([path]) for path in made]

    pairs, reports = pd.read_parquet(Workspace.pairs), pd.read_parquet(Workspace.reports)
    chosen = reports["study_id"].isin(pairs.loc[pairs["split"].isin(rewritten), "study_id"])
    assert chosen.any()
    reports.loc[chosen, "text"] = "The left effusion has increased. A zebra is seen."
    reports.to_parquet(Workspace.reports)
    shutil.rmtree(Workspace.initial_model)
    shutil.rmtree(".mrid/resume")
    run("masking_table", "reverse", "label_findings", "train_encoder", "initialise")
    assert [digest_contents([path]) == digest for path, digest in zip(made, before, strict=True)] == [same] * 7
