import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from mrid.cli.experiments import compare
from mrid.errors import MridError
from mrid.evaluation.labelers import Labelers
from mrid.evaluation.results import ScoredReports
from mrid.evaluation.runs.macro_accuracy import ScoredDirections, progression_statistics
from mrid.evaluation.runs.statistics import RunStatistics
from mrid.evaluation.scorer import Scorer
from mrid.text.vocabulary import DIRECTIONS
from mrid.workspace import Workspace
from tests.evaluation.rules import shared_rules  # noqa: F401

IDS = [f"{number:02}" for number in range(20)]
SETTING = {"split": "val", "finding_labeler": "rules", "change_labeler": "rules"}


@pytest.fixture(scope="module")
def scores():
    """A run that gets `right` of 20 directions right."""
    scorer = Scorer(Labelers())

    def make(right):
        answers = ["improving"] * right + ["worsening"] * (20 - right)
        reports = scorer.measure({"": [("Edema is improving.", f"Edema is {answer}.") for answer in answers]})[""]
        truths = (DIRECTIONS * 7)[:20]
        labels = {"patient_id": IDS, "image_id": IDS, "prior_image_id": "p", "finding": "edema", "direction": truths}
        predicted = truths if right > 10 else "stable"
        progression = progression_statistics(pd.DataFrame({**labels, "predicted": predicted}))
        groups = {
            "lrrg": ScoredReports(IDS, IDS, IDS, reports),
            "progression.zero_shot": ScoredDirections(IDS, IDS, IDS, progression),
        }
        return RunStatistics(groups, SETTING, "phantom")

    return make


@pytest.fixture(autouse=True)
def _two_runs(scores, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores(8).save("a" / Workspace.scores)
    scores(16).save("b" / Workspace.scores)


def run(*arguments):
    app = typer.Typer()
    app.command()(compare)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_the_difference_is_b_minus_a_on_the_same_resamples():
    groups = json.loads(run("a", "b", "--json"))["groups"]
    for metric, a, b in ((groups["lrrg"]["change_f1"], 0.4, 0.8), (groups["progression.zero_shot"]["mean"], 1 / 3, 1)):
        assert [metric[key]["value"] for key in ("a", "b", "difference")] == pytest.approx([a, b, b - a])
        assert metric["difference"]["low"] > 0
    same = json.loads(run("a", "a", "--json"))["groups"]["lrrg"]["change_f1"]
    assert same["difference"] == {"value": 0, "low": 0, "high": 0}
    assert same["a"]["low"] < same["a"]["high"]


def test_two_single_runs_are_never_starred_and_the_patients_are_counted():
    output = run("a", "b")
    assert ["Change", "F1", "0.400", "0.800", "+0.400"] in [line.split()[:5] for line in output.splitlines()]
    assert "*" not in output and "cannot show that one setting is better" in output
    assert "20 cases of 20 patients" in output and "Phantom data" in output


@pytest.mark.parametrize(
    ("setting", "rows", "message"),
    [
        ({"split": "test"}, {}, "differ in split: val against test"),
        ({"finding_labeler": "CheXbert"}, {}, "differ in finding labeler"),
        ({}, {"ids": [*IDS[1:], "x"]}, "different lrrg cohorts"),
        ({}, {"truths": ["x", *IDS[1:]]}, "1 references differ"),
    ],
)
def test_runs_under_different_protocols_are_refused(scores, setting, rows, message):
    lrrg = replace(scores(8).groups["lrrg"], **rows)
    RunStatistics({"lrrg": lrrg}, SETTING | setting, "phantom").save("b" / Workspace.scores)
    with pytest.raises(MridError, match=message):
        run("a", "b")


def test_a_damaged_or_unfinished_run_is_named():
    file = "b" / Workspace.scores / "statistics.parquet"
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(MridError, match="of b is damaged"):
        run("a", "b")
    file.unlink()
    ("b" / Workspace.params).touch()
    with pytest.raises(MridError, match="Run `dvc repro`"):
        run("a", "b")


@pytest.mark.slow
def test_a_revision_is_read_from_dvcs_cache(scores, monkeypatch):
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    with pytest.raises(MridError, match="not a project folder, nor a git revision"):
        run("HEAD", "a")
    monkeypatch.chdir("a")
    dvc, git = [sys.executable, "-m", "dvc"], ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    steps = [
        [*git, "init"],
        [*dvc, "init"],
        [*dvc, "add", Workspace.scores],
        [*git, "add", "."],
        [*git, "commit", "-m."],
    ]
    for step in steps:
        subprocess.run(step, check=True, capture_output=True)
    scores(16).save(Path() / Workspace.scores)
    assert json.loads(run("HEAD", ".", "--json"))["groups"]["lrrg"]["change_f1"]["difference"]["value"] == 0.4
    with pytest.raises(MridError, match="not a project folder, nor a git revision"):
        run("no-such-experiment", ".")
