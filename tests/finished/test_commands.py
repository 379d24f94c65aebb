"""A small case of each command that takes long on a real project."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import mrid
from tests.projects import ENVIRONMENT, run

pytestmark = pytest.mark.xdist_group("finished")


def test_check_takes_steps_of_every_stage_and_leaves_the_project_as_it_was(project):
    run(project, "mrid use smoke --set stage0.epochs=1 --set stage0.max_steps=5 --set findings.state_tokens=true")
    before = {file: file.stat().st_mtime_ns for file in project.glob("[!.]*/**/*")}
    output = run(project, "mrid check")
    rows = {line.split()[0]: line for line in output.splitlines() if line}
    steps = {"stage0": 5, "train_encoder": 4, "stage1": 4, "stage2": 4, "stage3": 4, "stage4": 12, "finetune": 2}
    assert output.count("ok ") == 9 and all(f"+ {count} steps x" in rows[stage] for stage, count in steps.items())
    assert "reports x" in rows["generate"] and "GB" in rows["evaluate"] and "minutes" in rows["A"]
    assert {file: file.stat().st_mtime_ns for file in project.glob("[!.]*/**/*")} == before
    assert not (project / ".mrid/check").exists()


def test_ablate_sets_a_change_against_the_project_and_leaves_it_as_it_was(project):
    output = run(project, "mrid ablate --set finetune.max_steps=0")
    results = pd.read_csv(project / "reports/ablations/finetune.max_steps=0.csv").set_index(["task", "metric"])
    assert results.loc[("lrrg", "rouge_l"), "difference"] == 0 and ": finetune" in output and ": stage4" not in output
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
    run(project, "dvc repro stage2")
    assert weights.read_bytes() == recorded

    run(project, "rm -r models/stage1")
    with pytest.raises(mrid.MridError, match="stage2 needs models/stage1"):
        mrid.run_stage("stage2", project)
    with pytest.raises(mrid.MridError, match="no stage called stage9"):
        mrid.run_stage("stage9", project)
