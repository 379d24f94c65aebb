"""`mrid ablate` under real DVC, on the smoke preset."""

import os
import re
import signal
import subprocess

import pandas as pd
import pytest

from mrid.ablation.rows import ROW_NAMES
from tests.projects import ENVIRONMENT, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ablate")
    run(folder, "mrid init . --preset smoke --set model.dual_layers=2 --set phantom.patients=120")  # 12 are scored
    with (folder / "params.yaml").open("a") as params:
        params.write("# not yet committed\n")
    (folder / "notes.txt").write_text("not tracked\n")
    return folder


def workspace(folder):
    return [run(folder, f"git {command}") for command in ("status --branch --short", "diff", "log", "stash list")]


def trained_stages(output, row):
    return re.findall(rf"^table\d-{row}-\S+: (train_encoder|stage\d)$", output, re.MULTILINE)


def test_a_killed_run_continues_and_leaves_the_workspace_as_it_was(project):
    before, command = workspace(project), "mrid ablate 6 --rows c,d"
    options = {"cwd": project, "env": ENVIRONMENT, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command.split(), **options) as ablate:
        next(line for line in ablate.stderr if line.endswith(": stage4\n"))
        os.killpg(ablate.pid, signal.SIGKILL)
    assert workspace(project) == before

    output = run(project, command)
    assert trained_stages(output, "c") == ["stage4"]
    assert trained_stages(output, "d") == ["stage3", "stage4"]
    assert workspace(project) == before and not (project / "models").exists()
    assert len(re.findall(r"table6-[cd]-seed0", run(project, "dvc exp list"))) == 2
    assert run(project, f"{command} --dry-run").count("finished") == 2

    # An experiment made from other parameters is not taken for the row, whatever it is called.
    c, d = run(project, "git for-each-ref --format=%(refname) refs/exps/??/**").split()
    kept = run(project, f"git rev-parse {d}")
    run(project, f"git update-ref {d} {c}")
    assert run(project, f"{command} --dry-run").count("to run") == 1
    run(project, f"git update-ref {d} {kept}")


@pytest.mark.parametrize("table", ROW_NAMES)
def test_every_row_runs(project, table):
    before = workspace(project)
    run(project, f"mrid ablate {table} --jobs 2")
    results = pd.read_csv(project / f"reports/ablations/table{table}.csv")
    assert tuple(results["row"].unique()) == ROW_NAMES[table] and set(results["steps"]) == {24}
    assert results[["bleu1", "rouge_l", "f1"]].notna().all(axis=None)
    assert table == 5 or results.query("task == 'lrrg'")["accuracy"].between(0, 1).all()
    assert workspace(project) == before


def test_a_failed_experiment_gives_its_cause(project):
    output = run(project, "mrid ablate 4 --set images.crop=50", succeeds=False)
    assert "images.crop (50) must be a multiple" in output and "Traceback" not in output


def test_a_change_is_run_against_the_project_over_seeds(project):
    before = workspace(project)
    output = run(project, "mrid ablate --set stage4.max_steps=2 --seeds 2")
    results = pd.read_csv(project / "reports/ablations/stage4.max_steps=2.csv").set_index(["task", "metric"])
    line = results.loc[("lrrg", "rouge_l")]
    assert line["seeds"] == 2 and line["patients"] > 1 and line["low"] < line["difference"] < line["high"]
    assert "cover both seeds and patients" in output and workspace(project) == before
