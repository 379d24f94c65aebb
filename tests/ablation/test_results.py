"""The results of tables and of changes, from runs whose scores are known."""

import re
from dataclasses import replace
from functools import cache
from importlib.resources import files
from types import SimpleNamespace

import pandas as pd
import pytest

from mrid.ablation.finished import FinishedRuns
from mrid.ablation.results import ChangeResults, TableResults
from mrid.ablation.rows import ROW_NAMES, Row
from mrid.errors import MridError
from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.labelers import Labelers
from mrid.evaluation.results import ScoredReports
from mrid.evaluation.runs.macro_accuracy import ScoredDirections, progression_statistics
from mrid.evaluation.runs.statistics import RunStatistics
from mrid.evaluation.scorer import Scorer
from mrid.text.vocabulary import DIRECTIONS, OPPOSITE
from tests.evaluation.rules import shared_rules  # noqa: F401
from tests.latex import compile_latex

IDS = [f"{number:02}" for number in range(60)]
PATIENTS = [str(number // 2) for number in range(60)]


@cache
def scorer():
    return Scorer(Labelers())


@cache
def statistics(right):
    """Of a model that names the right finding, with its direction, in the first `right` of 60 studies."""
    answers = ["Edema is improving."] * right + ["Atelectasis. Atelectasis."] * (60 - right)
    reports = scorer().measure({"": [("Edema is improving.", answer) for answer in answers]})[""]
    truths = list(DIRECTIONS * 20)
    wrong = ["improving" if truth == "stable" else OPPOSITE[truth] for truth in truths]
    labels = {"patient_id": PATIENTS, "image_id": IDS, "prior_image_id": "p", "finding": "edema", "direction": truths}
    progression = progression_statistics(pd.DataFrame({**labels, "predicted": truths[:right] + wrong[right:]}))
    written = ScoredReports(IDS, PATIENTS, IDS, reports)
    return {
        "lrrg": written,
        "rrg": written,
        "progression.supervised": ScoredDirections(IDS, PATIENTS, IDS, progression),
    }


def finished(rights, split="test", description="Row"):
    """`rights` gives each row's number of right answers, seed by seed."""
    setting = {"split": split, "finding_labeler": "rules"}
    runs = [
        SimpleNamespace(
            row=Row(row, description),
            seed=seed,
            steps=5000,
            rg_steps=4900,
            additions=("state tokens and editing",) if row == "changed" else (),
            evaluation=lambda: {"left_out": {"meteor": "50% of Java is missing"}},
            finished_as=lambda name=f"{row}{seed}": name,
            scores=statistics(right),
        )
        for row, seeds in rights.items()
        for seed, right in enumerate(seeds)
    ]
    return FinishedRuns(runs, lambda run: RunStatistics(run.scores, setting, "phantom"), Bootstrap(200))


def test_a_table_has_the_mean_the_spread_and_the_difference_from_the_papers_own_row(tmp_path, capsys):
    results = TableResults(4, finished({"b": [48, 54, 51], "c": [57, 39, 45], "d": [12, 15, 18]}))
    summary, latex, runs = results.write(tmp_path)
    table = pd.read_csv(summary).set_index(["task", "row"])
    assert list(table.index) == [("rrg", "b"), ("lrrg", "b"), ("lrrg", "c"), ("lrrg", "d")]
    shown = ["seeds", "patients", "f1", "f1_sd", "f1_paper", "accuracy", "accuracy_paper"]
    assert table.loc[("lrrg", "b"), shown].tolist() == pytest.approx([3, 30, 0.85, 0.05, 0.519, 0.85, 0.658])
    assert {*table["split"], *pd.read_csv(runs)["split"]} == {"test"}
    assert table["meteor"].isna().all() and pd.isna(table.loc[("rrg", "b"), "accuracy"])
    noisy, worse = table.loc[("lrrg", "c")], table.loc[("lrrg", "d")]
    assert (worse["against"], worse["f1_difference"], worse["accuracy_difference"]) == ("b", -0.6, -0.6)
    assert noisy["f1_low"] < 0 < noisy["f1_high"] and worse["f1_low"] < -0.6 < worse["f1_high"] < 0
    assert pd.read_csv(runs).query("task == 'lrrg' and row == 'd'")[["experiment", "f1"]].to_numpy().tolist() == [
        ["d0", 0.2],
        ["d1", 0.25],
        ["d2", 0.3],
    ]
    assert r"50\% of Java" in latex.read_text()

    results.print()
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("0.850", "0.519", "5,000 (4,900)", "Left out meteor", "hantom"))
    assert re.findall(r"\((\w)\) Row .*\*", printed) == ["d"]
    assert "Patients: 30 for RRG, 30 for LRRG, 30 for Acc." in printed
    compile_latex(latex)


def test_validation_figures_never_stand_beside_the_papers(tmp_path, capsys):
    results = TableResults(4, finished({"b": [48]}, split="val"))
    results.print()
    shown = [capsys.readouterr().out, *(file.read_text() for file in results.write(tmp_path))]
    assert all("0.800" in text and "0.519" not in text for text in shown)


@pytest.mark.parametrize("results", [lambda runs: TableResults(6, runs), ChangeResults], ids=["table", "change"])
def test_one_seed_never_calls_a_difference_real(results, capsys):
    results(finished({"a": [12], "b": [57], "baseline": [12], "changed": [57]})).print()
    printed = capsys.readouterr().out
    assert "+0.750" in printed and "One seed cannot tell" in printed
    assert not re.search(r"\*|SD|better|worse", printed)


def test_a_change_gets_a_verdict_on_each_score(tmp_path, capsys):
    runs = finished({"baseline": [12, 15, 18], "changed": [48, 54, 51]}, description='model.text_encoder="../a/b"')
    results = ChangeResults(runs)
    summary, latex, each = results.write(tmp_path)
    assert summary == tmp_path / "model.text_encoder=_.._a_b.csv"
    table = pd.read_csv(summary).set_index(["task", "metric"])
    shown = ["patients", "baseline", "changed", "difference", "verdict"]
    assert table.loc[("lrrg", "ce_rules.f1"), shown].tolist() == [30, 0.25, 0.85, 0.6, "better"]
    assert table.loc[("lrrg", "repetition"), ["difference", "verdict"]].tolist() == [-0.6, "better"]
    assert table.loc[("lrrg", "change_precision"), "verdict"] == "same"
    assert pd.read_csv(each)["progression.supervised.mean"].tolist() == [0.2, 0.25, 0.3, 0.8, 0.9, 0.85]
    results.print()
    assert re.search(r"Macro-accuracy +30 +0.250 +0.850 +\+0.600 +\+0.\d+ to \+0.\d+ +better", capsys.readouterr().out)
    compile_latex(latex)


def test_a_gain_that_the_seeds_disagree_on_is_unclear(tmp_path):
    summary, *_ = ChangeResults(finished({"baseline": [12, 15, 18], "changed": [57, 12, 39]})).write(tmp_path)
    line = pd.read_csv(summary).set_index(["task", "metric"]).loc[("lrrg", "ce_rules.f1")]
    assert (line["difference"], line["verdict"]) == (0.35, "unclear")


def test_runs_on_different_studies_are_refused():
    runs = finished({"baseline": [12], "changed": [15]})
    groups = runs.groups["changed"]
    groups["lrrg"] = replace(groups["lrrg"], ids=[*IDS[1:], "x"])
    with pytest.raises(MridError, match="different lrrg cohorts"):
        ChangeResults(runs)


def test_every_row_has_the_papers_figures():
    paper = pd.read_csv(files("mrid.ablation") / "paper.csv")
    assert {table: tuple(rows["row"].unique()) for table, rows in paper.groupby("table")} == ROW_NAMES


def test_the_notes_say_which_rows_had_state_tokens():
    assert "Beyond the paper, every run has nothing. It has no state tokens." in finished({"a": [5], "b": [6]}).notes()
    assert "Beyond the paper, changed has state tokens and editing." in finished({"a": [5], "changed": [6]}).notes()
