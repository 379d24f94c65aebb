"""Rewriting every validation and test report must change nothing that is made for training."""

import shutil
from importlib import import_module

import pandas as pd
import pytest

from mrid.files import digest_contents
from mrid.project import paths
from mrid.project.settings import preset_params

PARAMS = preset_params("smoke", {"phantom.patients": 20, "runtime.workers": 1})


def run(*stages):
    for stage in stages:
        import_module(f"stages.{stage}").main(PARAMS)


@pytest.mark.parametrize(("rewritten", "same"), [(("val", "test"), True), (("train",), False)])
def test_only_training_text_reaches_the_encoder_the_tokenizer_the_masking_table_and_reversal(
    tmp_path, monkeypatch, rewritten, same
):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(paths.TEMPLATE / paths.PIPELINE, paths.PIPELINE)
    run(
        "phantom", "source", "parse_reports", "pack_images", "build_pairs", "reverse", "label_findings", "train_encoder"
    )
    made = (paths.HEADS, paths.IMAGE_ENCODER / "model.safetensors", paths.IMAGE_ENCODER / "heads.safetensors")
    made += (paths.INITIAL_MODEL / "tokenizer.json", paths.MASKING, paths.REVERSED, paths.REVERSAL_AUDIT)
    run("masking_table", "reverse", "initialise")
    before = [digest_contents([path]) for path in made]

    pairs, reports = pd.read_parquet(paths.PAIRS), pd.read_parquet(paths.REPORTS)
    chosen = reports["study_id"].isin(pairs.loc[pairs["split"].isin(rewritten), "study_id"])
    assert chosen.any()
    reports.loc[chosen, "text"] = "The left effusion has increased. A zebra is seen."
    reports.to_parquet(paths.REPORTS)
    shutil.rmtree(paths.INITIAL_MODEL)
    shutil.rmtree(".mrid/resume")
    run("masking_table", "reverse", "label_findings", "train_encoder", "initialise")
    assert [digest_contents([path]) == digest for path, digest in zip(made, before, strict=True)] == [same] * 7
