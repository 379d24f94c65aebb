"""A small case of each command that takes long on a real project."""

import os
import re
import signal
import subprocess
import sys

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import mrid
from mrid.files import read_json
from tests.projects import ALWAYS, ENVIRONMENT, run

pytestmark = pytest.mark.xdist_group("finished")


def test_ablate_runs_a_row_as_an_experiment_and_leaves_the_project_as_it_was(project):
    output = run(project, "mrid ablate 5 --rows mrid --set evaluate.resamples=50")
    assert re.findall(r"^table5-mrid-\S+: (\w+)$", output, re.MULTILINE) == [*ALWAYS, "evaluate"]
    results, metrics = (
        pd.read_csv(project / "reports/ablations/table5.csv"),
        read_json(project / "reports/metrics.json"),
    )
    assert results["rouge_l"].tolist() == [pytest.approx(metrics["rrg"]["rouge_l"], abs=1e-4)]
    assert not run(project, "git status --porcelain")


def test_a_stage_that_was_killed_resumes_to_the_same_bits(project):
    run(project, "mrid use smoke --set stage2.max_steps=24 --set runtime.checkpoint_seconds=0")
    mrid.run_stage("stage2", project)
    expected = load_file(weights := project / "models/stage2/model.safetensors")
    run(project, "rm -r .mrid/resume models/stage2")

    command = [sys.executable, "-m", "mrid.stage", "stage2"]
    with subprocess.Popen(command, cwd=project, env=ENVIRONMENT, start_new_session=True) as trainer:
        while not list(project.glob(".mrid/resume/*/checkpoint.pt")):
            with pytest.raises(subprocess.TimeoutExpired):
                trainer.wait(0.01)
        os.killpg(trainer.pid, signal.SIGKILL)
    assert not weights.exists()
    assert "continuing from step" in run(project, "dvc repro -s stage2")
    torch.testing.assert_close(load_file(weights), expected, atol=0, rtol=0)


def test_python_trains_a_stage_with_overrides_and_dvc_then_puts_the_recorded_one_back(project):
    recorded = (weights := project / "models/stage2/model.safetensors").read_bytes()
    mrid.run_stage("stage2", project, {"stage2.midm": 0.25})
    assert weights.read_bytes() != recorded
    run(project, "dvc repro -s stage2")
    assert weights.read_bytes() == recorded

    run(project, "rm -r models/stage1")
    with pytest.raises(mrid.MridError, match="stage2 needs models/stage1"):
        mrid.run_stage("stage2", project)
    with pytest.raises(mrid.MridError, match="no stage called stage9"):
        mrid.run_stage("stage9", project)
